"""A fit written down as the command line and the Python call that make it, with or without changes."""

import json
import re
import zlib
from dataclasses import dataclass, field, replace
from inspect import signature
from typing import Any

import linstat
from linstat.core.system.shell import command_line
from linstat.core.types import Array
from linstat.data.omitted import omit
from linstat.data.table import DataTable
from linstat.design.rows.shared import LoadedTable, SharedTable
from linstat.diagnostics.remedies.formulas import replacing
from linstat.models.abilities import has_fixed_effects, has_glm_residuals, has_penalty
from linstat.models.fit import Fit

UNNAMED_FILE = "data.csv"
"""Stands in a command for a table that was never a file. In Python such a table is called `data`."""
_OF_FIT = ("level", "test", "seed")
"""The options of a report that `linstat fit` takes too."""

MOST_OMITTED = 60


@dataclass(frozen=True)
class Call:
    """What it takes to fit a model. It knows the data file's name, and never its folder.

    >>> import linstat
    >>> fit = linstat.ols("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 4]})
    >>> call = Call.of(fit).changed({"cov": "HC3"})
    >>> print(call.command())
    linstat report data.csv "y ~ x" --model ols --cov HC3
    >>> print(call.python())
    linstat.ols("y ~ x", data, cov="HC3")
    """

    model: str
    formula: str
    options: dict[str, Any] = field(default_factory=dict)
    file: str | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    """The options with which the file is read."""
    omit: tuple[int, ...] = ()
    """Rows to leave out, counted from one."""
    method: str | None = None
    """How the coefficients' intervals are to be found, if not by Wald's method."""
    page: dict[str, Any] = field(default_factory=dict)
    """The options of `report`, such as its labels."""
    purpose: str | None = None
    """The finding that it is the remedy of, after which its report is named."""

    @classmethod
    def of(cls, fit: Fit) -> "Call":
        """The call that makes this fit again."""
        origin, parameters = fit.account.origin, signature(getattr(linstat, fit.model)).parameters
        defaults = {name: parameter.default for name, parameter in parameters.items()}
        # Where the link can be chosen too, the family is always worth saying.
        defaults["family"] = None if "link" in parameters else "gaussian"
        options = {name: v for name, v in fit.options.items() if name in parameters and v != defaults[name]}
        return cls(fit.model, fit.formula, options, origin.name, dict(origin.options), tuple(origin.omitted))

    def takes(self, option: str) -> bool:
        """Whether the model has this option."""
        return option in signature(getattr(linstat, self.model)).parameters

    def mentions(self, name: str) -> bool:
        """Whether a column, or a level of one as in "g[b]", may have a part in the model."""
        column = name.partition("[")[0]
        written = re.search(rf"(?<![\w.])({re.escape(column)}|\.)(?![\w.])", self.formula)
        return bool(written) or column in self.options.values()

    def changed(
        self,
        options: dict[str, Any] | None = None,
        *,
        model: str | None = None,
        formula: str | None = None,
        omit: tuple[int, ...] = (),
        method: str | None = None,
    ) -> "Call":
        """The same call with other options (None removes one), model or formula, or without more rows."""
        if formula and self.takes("logdensity"):  # it is the first parameter's, with the response on its left
            first, *others = self.formula.split("; ")
            formula = "; ".join([f"{first.partition('~')[0]}~{formula.partition('~')[2]}", *others])
        merged = self.options | (options or {})
        return replace(
            self,
            model=model or self.model,
            formula=formula or self.formula,
            options={name: value for name, value in merged.items() if value is not None},
            omit=tuple(sorted({*self.omit, *omit})),
            method=method or self.method,
        )

    def without_group(self, positions: Array) -> "Call | None":
        """The same call without these rows, unless they are too many to type."""
        return self.changed(omit=tuple((positions + 1).tolist())) if len(positions) <= MOST_OMITTED else None

    def run(self, like: Fit, same_rows: bool = False) -> Fit:
        """Its fit to the table that another fit has read, or to just the rows which that one used."""
        dataset = like.dataset_of(like.rows)
        table: DataTable = LoadedTable(dataset.loaded, dataset.formula.columns)
        if self.omit:
            table = omit(table, self.omit)
        if same_rows:
            table = SharedTable(table, needed=dataset.formula.needed)
        fit: Fit = getattr(linstat, self.model)(self.formula, table, **self.options)
        return fit

    def command(self, verb: str | None = None, *further: str) -> str:
        """A line for a shell, with any `further` words after the formula.

        A report can only show Wald's intervals, so another `method` takes `fit`.
        """
        file, verb = self.file or UNNAMED_FILE, verb or ("fit" if self.method else "report")
        words = ["linstat", verb, f"./{file}" if file.startswith("-") and file != "-" else file]
        words.append(f" {self.formula}" if self.formula.startswith("-") else self.formula)
        words += further
        options = {"model": self.model.replace("_", "-")} | self.options | self.reading
        options |= {"omit": self.omit or None, "method": self.method}
        has_page = verb in ("report", "compare")
        options |= {name: value for name, value in self.page.items() if has_page or name in _OF_FIT}
        for name, value in options.items():
            words += _flags(name, value)
        if self.purpose and verb == "report":
            words += ["-o", self._output()]
        return command_line(words)

    def _output(self) -> str:
        """A name with a digest of the call in it, so that no other model's report is ever overwritten."""
        stem = re.sub(r"\W+", "-", (self.file or UNNAMED_FILE).split(".")[0]).strip("-") or "data"
        digest = zlib.crc32(self.python().encode(errors="replace"))
        return f"{stem}-{self.purpose}-{digest:08x}.html".replace("_", "-")

    def read(self) -> str:
        """An expression that gives the table as a frame."""
        return f"linstat.read({', '.join([self._source, *_keywords(self.reading)])})"

    @property
    def _source(self) -> str:
        return "data" if self.file is None else _literal(self.file)

    def python(self) -> str:
        """An expression that gives the fit (or its table, for a `method`), after `import linstat`."""
        data = self.read() if self.reading else self._source
        if self.omit:
            data = f"linstat.omit({data}, {list(self.omit)})"
        fit = f"linstat.{self.model}({', '.join([_literal(self.formula), data, *_keywords(self.options)])})"
        return f"{fit}.coefficients(method={_literal(self.method)})" if self.method else fit


def as_ridge(fit: Fit) -> Call | None:
    """The same model with a ridge penalty, or None if ridge cannot honour the fit's options."""
    if not (has_glm_residuals(fit) or has_penalty(fit)) or has_fixed_effects(fit):
        return None
    family = fit.family
    if family.has_classes or not (family.is_least_squares or family.is_canonical):
        return None
    if {"weights", "sampling_weights", "frequencies", "trials", "cluster"} & fit.options.keys():
        return None
    options = {name: v for name, v in fit.options.items() if name in ("event", "offset", "exposure", "id")}
    options |= {} if family.is_least_squares else {"family": family.name}
    # A dot would take in the time column, once that has no role.
    formula = replacing(fit.design, ()) if "time" in fit.options else fit.formula
    return replace(Call.of(fit), model="ridge", formula=formula, options=options)


def _flags(name: str, value: Any) -> list[str]:
    flag = name.replace("_", "-")
    if value is None:
        return []
    if isinstance(value, bool) and name not in ("event", "reference"):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if name == "labels":
        return [word for column, label in value.items() for word in _flags("label", f"{column}={label}")]
    if isinstance(value, dict):
        value = ",".join(f"{key}={item}" for key, item in value.items())
    elif isinstance(value, list | tuple):
        if name == "na" or (name == "order" and "," in "".join(value)):  # an item may hold a comma
            return [word for item in value for word in _flags(name, item)]
        value = ",".join(map(str, value))
    return [f"--{flag}={value}"] if str(value).startswith("-") else [f"--{flag}", str(value)]


def _keywords(options: dict[str, Any]) -> list[str]:
    return [f"{name}={_literal(value)}" for name, value in options.items()]


def _literal(value: Any) -> str:
    if isinstance(value, str) and value.isprintable() and '"' not in value:
        return json.dumps(value, ensure_ascii=False)
    return repr(value)
