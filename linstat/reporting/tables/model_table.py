"""The cells, the footing and the note of a table of fits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from linstat.core.errors import DataError, is_number, listing, require_choice
from linstat.models.abilities import has_coefficients, has_estimate, has_penalty
from linstat.models.comparison import grouped
from linstat.models.fit import Fit
from linstat.models.text import p_value
from linstat.reporting.content import Cell, Column, Number, Row, Table, emphasis
from linstat.reporting.prose.naming import expression_name, lowered
from linstat.reporting.prose.numbers import brief, fixed, p_clause, ratio, significant, to_precision
from linstat.reporting.sections.goodness import STATISTICS, UNCENTRED, statistic
from linstat.reporting.tables.fit_column import FitColumn, TermLine

STARS = (0.05, 0.01, 0.001)
USUAL = ("nobs", "r2", "adj_r2", "within_r2", "pseudo_r2", "sigma", "alpha", "aic")

Record = Mapping[str, float]


@dataclass(frozen=True, eq=False)
class ModelTable:
    columns: dict[str, FitColumn]
    shown: list[TermLine]
    """The lines of every fit, in the order that their terms are to have."""
    hidden: list[TermLine]
    indicators: dict[str, list[bool]]
    """For each row of Yes and No, whether each fit has its terms."""
    labels: Mapping[str, str]
    intervals: bool
    p: bool
    thresholds: tuple[float, ...]
    level: float
    digits: int | None
    stacks_intervals: bool = False
    """Whether intervals go below their estimates, as errors do."""

    def table(
        self, title: str | None, statistics: list[str] | None, own: Mapping[str, Sequence[Any]]
    ) -> Table:
        footing = self._footing(statistics, own)
        rows = list(self._body())
        for place, (label, cells) in enumerate(footing):
            spread = [each for cell in cells for each in [cell, *[None] * (self._width - 1)]]
            rows.append(Row([label, *spread], "" if place else "total"))
        responses = set(self._each(self._outcome).values())
        default = f"Models of {responses.pop()}" if len(responses) == 1 else "Models side by side"
        if len(self.columns) == 1:
            (fit,) = self._fits.values()
            default = f"{fit.title} of {self._outcome(fit)}"
        return Table("models", title or default, list(self._headers()), rows, " ".join(self._notes()))

    @property
    def _fits(self) -> dict[str, Fit]:
        return {name: column.fit for name, column in self.columns.items()}

    @property
    def _width(self) -> int:
        """The columns that each fit has."""
        return 2 + self.p if self.intervals and not self.stacks_intervals else 1

    def _each(self, describe: Any) -> dict[str, Any]:
        return {name: describe(fit) for name, fit in self._fits.items()}

    def _headers(self) -> Iterator[Column]:
        yield Column("Term", "text")
        any_ratios = any(column.ratio_kind for column in self.columns.values())
        for name, column in self.columns.items():
            measure = (column.ratio_kind or "estimate").capitalize()
            if self._width > 1:
                group = name if len(self.columns) > 1 or name != "(1)" else ""
                yield Column(measure, group=group)
                yield Column(f"{brief(100 * self.level, 6)}% CI", group=group)
                yield from [Column("p", "p", group=group)] if self.p else []
            else:
                yield Column(measure, group=name) if any_ratios else Column(name)

    @cached_property
    def _records(self) -> list[dict[Any, Record | None]]:
        """For each fit, the numbers of each of its lines; None for a reference level."""
        found = []
        for column in self.columns.values():
            numbers = column.frame.to_dict("index")
            found.append({(line.section, line.key): numbers.get(line.place) for line in column.lines})
        return found

    def _body(self) -> Iterator[Row]:
        sections: dict[str, dict[Any, dict[Any, TermLine]]] = {"": {}}
        for line in self.shown:
            sections.setdefault(line.section, {}).setdefault(line.term, {}).setdefault(line.key, line)
        order: dict[Any, int] = {}
        for line in (line for column in self.columns.values() for line in column.lines):
            order.setdefault(line.key, len(order))
        for section, terms in sections.items():
            if section:
                yield Row([section], "part")
            for members in terms.values():
                lines = sorted(members.values(), key=lambda line: order[line.key])
                if lines[0].heading:
                    yield Row([lines[0].heading], "heading")
                for line in lines:
                    yield from self._rows(line)

    def _rows(self, line: TermLine) -> Iterator[Row]:
        key, style = (line.section, line.key), "member" if line.heading else ""
        stacks: list[list[Cell]] = []
        for column, records in zip(self.columns.values(), self._records, strict=True):
            if (record := records.get(key)) is None:
                cells: list[Cell] = [emphasis("reference")] if key in records else []
            elif math.isnan(record["estimate"]):
                cells = [emphasis("aliased")]
            else:
                cells = self._cells(record, bool(column.ratio_kind))
            stacks.append([*cells, None, None, None][: 2 + self.p])
        if self._width > 1:
            yield Row([line.label + line.step, *(cell for stack in stacks for cell in stack)], style)  # type: ignore[arg-type]
            return
        estimates, *below = zip(*stacks, strict=True)
        yield Row([line.label + line.step, *estimates], style)  # type: ignore[arg-type]
        yield from (Row([None, *cells], "continued") for cells in below if any(cells))

    def _cells(self, record: Record, is_ratio: bool) -> list[Cell]:
        """The estimate, its interval or its error, and its p-value."""
        estimate, se, p = record["estimate"], record["se"], record["p"]

        def spelt(value: float) -> str:
            if self.digits is not None:
                return fixed(value, self.digits)
            if is_ratio and self.intervals and 0 < value < math.inf and estimate:
                return ratio(math.log(value), se / estimate).text
            return to_precision(value, se, 2 if self.intervals else 3).text if value or se > 0 else "0"

        stars = "*" * sum(p < threshold for threshold in self.thresholds)
        cells: list[Cell] = [
            spelt(estimate) + stars if self.thresholds else Number(estimate, spelt(estimate))
        ]
        if self.intervals:
            ends = f"{spelt(record['lower'])} to {spelt(record['upper'])}"
            cells.append(None if math.isnan(record["lower"]) else ends if self._width > 1 else f"({ends})")
        else:
            cells.append(None if math.isnan(se) else Number(se, f"({spelt(se)})"))
        return [*cells, None if math.isnan(p) else Number(p, p_value(p) if self._width > 1 else p_clause(p))]

    def _footing(
        self, statistics: list[str] | None, own: Mapping[str, Sequence[Any]]
    ) -> list[tuple[str, list[Cell]]]:
        fits, rows = list(self._fits.values()), []
        if len(set(responses := list(self._each(self._response).values()))) > 1:
            rows.append(("Response", responses))
        ancillary = [fit.ancillary for fit in fits]
        for label in dict.fromkeys(label for each in ancillary for label in each):
            rows.append((label, [self._amount(each[label]) if label in each else None for each in ancillary]))
        rows += self._grouping_rows()
        if not isinstance(own, Mapping):
            raise DataError('rows gives each row its cells, as in {"Sample": ["All", "Women"]}.')
        for label, cells in own.items():
            if not isinstance(cells, list | tuple) or len(cells) != len(fits):
                raise DataError(
                    f"The row {label!r} needs a list with a cell for each of the {len(fits)} fits."
                )
            rows.append((str(label), [self._own(cell) for cell in cells]))
        named = dict(rows)
        for label, found in self._statistic_rows(statistics):
            if label in named:  # one fit's residual SD is ancillary, and another's a statistic
                named[label][:] = [first or second for first, second in zip(named[label], found, strict=True)]
            else:
                rows.append((label, found))
        return rows

    def _grouping_rows(self) -> list[tuple[str, list[Cell]]]:
        fits = list(self._fits.values())
        sizes = [{(each.role, each.column): each.size for each in fit.groupings} for fit in fits]
        indicators, counts = dict(self.indicators), []
        for key in dict.fromkeys(key for own in sizes for key in own):
            role, column = key
            if role == "fixed effects":  # absorbed in one fit, it may be a factor in another
                as_factor = indicators.get(column, [False] * len(fits))
                indicators[column] = [has or key in own for has, own in zip(as_factor, sizes, strict=True)]
            else:
                cells: list[Cell] = [
                    Number(own[key], f"{own[key]:,}") if key in own else None for own in sizes
                ]
                counts.append((f"{role.capitalize()}: {self._label(column)}", cells))
        factors = {line.names[-1] for own in self.columns.values() for line in own.lines if line.heading}
        factors |= {column for own in sizes for role, column in own if role == "fixed effects"}
        rows: list[tuple[str, list[Cell]]] = [
            (
                f"Fixed effects: {self._label(name)}" if name in factors else self._label(name),
                ["Yes" if has else "No" for has in present],
            )
            for name, present in indicators.items()
        ]
        return [*rows, *counts]

    def _statistic_rows(self, wanted: list[str] | None) -> list[tuple[str, list[Cell]]]:
        fits = list(self._fits.values())
        values = [fit.statistics().dropna().to_dict() for fit in fits]
        known = dict.fromkeys(key for own in values for key in own)
        if wanted is None:
            # Side by side, AICs invite a comparison that only likelihoods of the same rows and response bear.
            compare = len({(fit.account.signature, fit.likelihood_kind) for fit in fits}) == 1
            compare &= not any(fit.has_sampling_weights for fit in fits)
            wanted = [key for key in USUAL if key in known and (compare or key != "aic")]
        rows: dict[str, list[Cell]] = {}
        for key in wanted:
            require_choice("A name in statistics", key, known)
            for place, (fit, own) in enumerate(zip(fits, values, strict=True)):
                if key in own:
                    label = (STATISTICS if fit.spans_constant else STATISTICS | UNCENTRED).get(key, (key,))[0]
                    rows.setdefault(label, [None] * len(fits))[place] = statistic(key, own[key])
        return list(rows.items())

    def _notes(self) -> Iterator[str]:
        fits = self._fits
        if len(fits) > 1:
            titles = self._each(lambda fit: fit.title)
            for title in dict.fromkeys(titles.values()):
                own = [name for name in titles if titles[name] == title]
                yield f"{title}." if len(own) == len(fits) else f"{listing(own)}: {title}."
        yield from grouped(
            {
                name: f"The event is {self._response(fit)} = {fit.design.response.event}"
                for name, fit in fits.items()
                if fit.design.response.event
            }
        )
        for name, column in self.columns.items():
            if column.frame.index.names[0] == "part":
                yield f"The first rows of {name} are its {column.frame.index[0][0]} part."
        if self.stacks_intervals:
            yield f"In brackets are {brief(100 * self.level, 6)}% confidence intervals."
        yield from self._errors()
        yield from self._tests()
        if not self.intervals and any(column.ratio_kind for column in self.columns.values()):
            yield "A ratio's error is by the delta method, and its test is against 1."
        if shrunk := [name for name, fit in fits.items() if has_penalty(fit)]:
            yield f"The estimates of {listing(shrunk)} are shrunk by a penalty, and have no tests."
        if without := [name for name, fit in fits.items() if not has_coefficients(fit)]:
            yield f"There are no coefficients in {listing(without)}."
        for name, fit in fits.items():
            if fit.roles_used:
                yield (
                    f"{name}: {fit.roles_used[0].lower()}{fit.roles_used[1:]}"
                    if len(fits) > 1
                    else fit.roles_used
                )
        yield from self._not_shown()
        if any(record and math.isnan(record["estimate"]) for own in self._records for record in own.values()):
            yield "An aliased term is determined by the others, and has no estimate."
        if self.thresholds:
            marks = (f"{'*' * count} p < {limit:g}" for count, limit in enumerate(self.thresholds, 1))
            yield f"{', '.join(marks)}."

    def _tests(self) -> Iterator[str]:
        """What gave the p-values, stars and intervals that are shown, where the errors alone do not."""
        shown = {"p-values": self.p, "stars": self.thresholds, "intervals": self.intervals}
        subject, methods = listing(name for name in shown if shown[name]).capitalize(), {}
        for name, column in self.columns.items() if subject else ():
            if column.bootstrap:
                methods[name] = f"{subject} are by {column.bootstrap}"
            elif has_estimate(column.fit) and column.fit.covariance.small_sample is not None:
                methods[name] = f"{subject} are on Satterthwaite's df"
        if len(methods) == len(self.columns):
            yield from grouped(methods)
            return
        for text in dict.fromkeys(methods.values()):
            yield f"{text} in {listing(name for name in methods if methods[name] == text)}."

    def _errors(self) -> Iterator[str]:
        tested = {name: fit for name, fit in self._fits.items() if has_estimate(fit)}
        kinds: dict[str, list[str]] = {}
        for name, fit in tested.items():
            kinds.setdefault(fit.covariance.description, []).append(name)
        lead = (
            "The standard errors behind the intervals are"
            if self.intervals
            else "Standard errors, in brackets, are"
        )
        if kinds and not (self.intervals and any(column.bootstrap for column in self.columns.values())):
            each = (
                kind if len(own) == len(self.columns) else f"{kind} in {listing(own)}"
                for kind, own in kinds.items()
            )
            yield f"{lead} {'; '.join(each)}."
        elif not self.intervals and any(column.frame["se"].notna().any() for column in self.columns.values()):
            yield "Standard errors are in brackets."
        for name, fit in tested.items():
            if (
                fit.covariance.is_robust
                and self.columns[name].frame.dropna(subset="estimate")["se"].isna().any()
            ):
                yield f"In {name}, an estimate has no standard error where {fit.covariance.blind_cause}."

    def _not_shown(self) -> Iterator[str]:
        hidden, partly = set(self.hidden), {line.term for line in self.shown}
        left = {
            name: listing(
                dict.fromkeys(
                    f"{line.heading}: {line.label}"
                    if line.heading and line.term in partly
                    else line.heading or line.label
                    for line in column.lines
                    if line in hidden and line.variables and line.place is not None
                ),
                most=20,
            )
            for name, column in self.columns.items()
        }
        for terms in filter(None, dict.fromkeys(left.values())):
            own = [name for name in left if left[name] == terms]
            yield f"Fitted{'' if len(own) == len(left) else f' in {listing(own)}'} but not shown: {terms}."

    def _label(self, name: str) -> str:
        given = (fit.account.origin.labels.get(name) for fit in self._fits.values())
        return self.labels.get(name) or next(filter(None, given), name)

    def _response(self, fit: Fit) -> str:
        return expression_name(fit.design, fit.design.response.label, self._label)

    def _outcome(self, fit: Fit) -> str:
        """The response within a sentence."""
        name = self._response(fit)
        return name if name == fit.design.response.label else lowered(name)

    def _amount(self, value: float) -> Number:
        return Number(value, significant(value) if self.digits is None else fixed(value, self.digits))

    def _own(self, cell: Any) -> Cell:
        if is_number(cell):
            return Number(cell, fixed(cell, 0)) if float(cell).is_integer() else self._amount(cell)
        return None if cell is None else str(cell)
