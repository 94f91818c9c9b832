"""Lines that give another program the fit's rows, as the table `d`.

Other programs read a file as linstat does only if it is plain, so that is tried and not assumed. Any other
table goes to them as the fit's model frame.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from linstat.data.table import Column
from linstat.design.language.expression import parse_expression
from linstat.design.levels import LOGICAL
from linstat.design.rows.complete import ZERO_CAUSES
from linstat.models.absorbed.notes import ALL_ZERO, SEPARATED, SINGLETON
from linstat.models.fit import Fit
from linstat.reporting.code.dialects.dialect import are_numbers, literal
from linstat.reporting.code.dialects.patsy import Pandas
from linstat.reporting.code.dialects.r import R

LARGEST_TRIED = 5_000_000
"""In bytes. A larger file takes too long to read again."""
MOST_LISTED = 12
"""Of a factor with more levels, only the first is named, unless their order matters."""


@dataclass(frozen=True)
class TableSource:
    fit: Fit
    file: str
    is_original: bool
    """Whether the file is the one that was fitted. If not, it holds just the rows used."""
    columns: dict[str, tuple[str, ...] | None]
    """Each column that decides the rows or the model, with its levels if it is to be read as text."""

    @classmethod
    def of(cls, fit: Fit) -> "TableSource":
        assert fit.dataset is not None
        design, loaded, name = fit.design, fit.dataset.loaded, fit.account.origin.name
        chunk = loaded.chunks.first(lambda chunk: chunk)
        assert chunk is not None
        used = [*design.response.variables, *design.variables, *design.absorbed_levels]
        used += replace(design.roles, id=None).columns()
        read = {key: value for key, value in chunk.columns.items() if key in used or key != design.roles.id}
        columns = {
            key: tuple(value.categories) if isinstance(value, pd.Categorical) else None
            for key, value in read.items()
        }
        columns |= {key: variable.levels for key, variable in design.variables.items()}
        response = design.response
        if response.levels and not response.transformed:
            columns[response.variables[0]] = None if are_numbers(response.levels) else response.levels
        # Other programs have their own rules for which rows the fixed effects fit exactly.
        is_whole = not {ALL_ZERO, SINGLETON, SEPARATED} & fit.account.dropped.keys()
        if (
            is_whole
            and loaded.chunks.in_memory
            and len(loaded.paths) == 1
            and _is_plain(loaded.paths[0], read)
        ):
            return cls(fit, str(name), True, columns)
        return cls(fit, f"{Path(name or 'data').stem}-rows.csv", False, columns)

    @property
    def factors(self) -> dict[str, tuple[str, ...]]:
        """The columns of text. Both programs know false and true for themselves."""
        return {name: levels for name, levels in self.columns.items() if levels and not _is_logical(levels)}

    @property
    def truths(self) -> list[str]:
        return [name for name, levels in self.columns.items() if levels and _is_logical(levels)]

    def for_r(self) -> list[str]:
        r, account, roles = R(self.fit.design), self.fit.account, self.fit.design.roles
        arguments = [literal(self.file), "check.names = FALSE"]
        arguments.append('na.strings = c("", "NA")' if self.is_original else "na.strings = NULL")
        if self.factors:
            classes = (f'{r.name(name)} = "character"' for name in self.factors)
            arguments.append(f"colClasses = c({', '.join(classes)})")
        lines = [f"d <- read.csv({', '.join(arguments)})"]
        if self.is_original and account.origin.omitted:
            lines.append(f"d <- d[-c({', '.join(map(str, account.origin.omitted))}), ]")
        if self._has_gaps:
            lines.append(f"d <- na.omit(d[c({', '.join(map(literal, self.columns))})])")
        lines += [f"d <- d[with(d, {r.role(role)} > 0), ]" for role in self._positive]
        lines.append(f"stopifnot(nrow(d) == {account.used})")
        if roles.frequencies:
            lines.append(f"d <- d[rep(seq_len(nrow(d)), d${r.name(roles.frequencies)}), ]")
        conversions = dict.fromkeys(self.truths, "as.logical") | dict.fromkeys(self._multiplied, "as.double")
        lines += [f"d${r.name(name)} <- {kind}(d${r.name(name)})" for name, kind in conversions.items()]
        for name, levels in self._coded.items():
            column = f"d${r.name(name)}"
            if self._is_listed(name):
                lines.append(f"{column} <- factor({column}, c({', '.join(map(literal, levels))}))")
            else:
                lines.append(f"{column} <- relevel(factor({column}), {literal(levels[0])})")
        return lines

    def for_pandas(self) -> list[str]:
        account, roles = self.fit.account, self.fit.design.roles
        arguments = [literal(self.file), "keep_default_na=False"]
        if self.is_original:
            arguments.append('na_values=["", "NA"]')
        if types := dict.fromkeys(self.factors, "str") | dict.fromkeys(self._multiplied, "float"):
            arguments.append(
                f"dtype={{{', '.join(f'{literal(name)}: {kind}' for name, kind in types.items())}}}"
            )
        lines = [f"d = pd.read_csv({', '.join(arguments)})"]
        if self.is_original and account.origin.omitted:
            lines.append(f"d = d.reset_index(drop=True).drop({[row - 1 for row in account.origin.omitted]})")
        if self._has_gaps:
            lines.append(f"d = d.dropna(subset=[{', '.join(map(literal, self.columns))}])")
        lines += [f"d = d[{Pandas(self.fit.design).role(role)} > 0]" for role in self._positive]
        lines.append(f"assert len(d) == {account.used}")
        if roles.frequencies:
            lines.append(f"d = d.iloc[np.repeat(range(len(d)), d[{literal(roles.frequencies)}].astype(int))]")
        for name in self.truths:
            is_number = name not in self.fit.design.variables and self.fit.design.response.kind == "number"
            lines.append(f"d[{literal(name)}] = d[{literal(name)}].astype({'int' if is_number else 'bool'})")
        for name, levels in self._coded.items():
            column = f"d[{literal(name)}]"
            if self._is_listed(name):
                order = f"[{', '.join(map(literal, levels))}]"
            else:
                order = f"sorted(set({column}), key=lambda level: (level != {literal(levels[0])}, level))"
            lines.append(f"{column} = pd.Categorical({column}, {order})")
        return lines

    @property
    def _has_gaps(self) -> bool:
        explained = {"omitted", *ZERO_CAUSES.values()}
        return self.is_original and any(cause not in explained for cause in self.fit.account.dropped)

    @property
    def _positive(self) -> list[str]:
        """The roles whose zeros dropped a row."""
        dropped = self.fit.account.dropped
        return [role for role, cause in ZERO_CAUSES.items() if self.is_original and cause in dropped]

    @property
    def _multiplied(self) -> list[str]:
        """Numbers in products or powers, which would overflow if they were read as integers."""
        design = self.fit.design
        trees = [
            list(parse_expression(text).walk())
            for text in (*design.computed.values(), design.response.expression)
        ]
        names = [
            node.value
            for nodes in trees
            if any(node.is_operator("*", "^") for node in nodes)
            for node in nodes
            if node.kind == "name"
        ]
        return [name for name, levels in self.columns.items() if name in names and not levels]

    @property
    def _coded(self) -> dict[str, tuple[str, ...]]:
        """The factors whose order of levels the model depends on."""
        design = self.fit.design
        names = {*design.variables, design.roles.time}
        return {name: levels for name, levels in self.factors.items() if name in names}

    def _is_listed(self, name: str) -> bool:
        design = self.fit.design
        codings = [factor for term in design.layout.terms for factor in term if factor.key == name]
        summed = any(getattr(coding, "sum_to_zero", False) for coding in codings)
        return summed or name == design.roles.time or len(self.factors[name]) <= MOST_LISTED


def _is_logical(levels: tuple[str, ...]) -> bool:
    return set(levels) <= set(LOGICAL)


def _is_plain(path: Path, read: dict[str, Column]) -> bool:
    """Whether the file, taken as a CSV file with no allowances, holds the columns that linstat read."""
    try:
        if path.suffix.lower() != ".csv" or path.stat().st_size > LARGEST_TRIED:
            return False
        cells = pd.read_csv(path, header=None, dtype=str, keep_default_na=False, na_values=["", "NA"])
    except (OSError, ValueError):
        return False
    header = cells.iloc[0].tolist()
    return all(
        header.count(name) == 1 and _holds(cells.iloc[1:, header.index(name)], values)
        for name, values in read.items()
    )


def _holds(cells: pd.Series, values: Column) -> bool:
    missing = np.asarray(pd.isna(values))
    if not np.array_equal(cells.isna(), missing):
        return False
    cells, values = cells[~missing], values[~missing]
    if isinstance(values, pd.Categorical):
        if _is_logical(tuple(values.categories)):
            cells = cells.replace({"TRUE": "True", "true": "True", "FALSE": "False", "false": "False"})
        return np.array_equal(cells, values)
    return np.allclose(pd.to_numeric(cells, errors="coerce"), values, rtol=1e-14, atol=0)
