"""What one fit gives to a table of several: its estimates, under keys that other fits share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from linstat.core.errors import DataError, FormulaError
from linstat.core.layout import Levels
from linstat.design.design import Design
from linstat.design.formula import unwrapped
from linstat.design.language.expression import parse_expression
from linstat.inference.clusters.wild import describe_wild
from linstat.likelihood.row import Part
from linstat.models.abilities import has_coefficients, has_estimate, has_intervals, has_typed_density
from linstat.models.fit import Fit
from linstat.models.parametric import RESAMPLES
from linstat.models.steps import column_steps
from linstat.reporting.prose.naming import ColumnFactor, parts_of, readable_names

INTERCEPT = "Intercept"


class TermLine(NamedTuple):
    """A coefficient, or a factor's reference level."""

    section: str
    """Its class or its part; empty for the main part."""
    term: frozenset[str]
    key: frozenset[tuple[str, str | None]]
    """Its factors with their levels, so that a:b meets b:a, and C(g) meets g."""
    heading: str
    """Its term's label, if it is one of several lines under that; else empty."""
    label: str
    names: tuple[str, ...]
    """What a user may call it: its own name first, if it has one, and then its term's."""
    variables: tuple[str, ...]
    place: Any
    """Its label in the fit's coefficients; None for a reference level."""
    step: str = ""
    """What follows its label, as in ", per 10"."""


@dataclass(frozen=True, eq=False)
class FitColumn:
    fit: Fit
    frame: pd.DataFrame
    """Its coefficients, or its ratios."""
    ratio_kind: str | None
    lines: list[TermLine]
    bootstrap: str = ""
    """What gave its p-values and intervals, unless they are Wald's."""

    @classmethod
    def of(
        cls, fit: Fit, level: float, ratios: bool, labels: Mapping[str, str], method: str, seed: int
    ) -> "FitColumn":
        kind = fit.ratio_kind if ratios else None
        frame, bootstrap = pd.DataFrame(), ""
        if method == "wild":
            if not has_estimate(fit) or not fit.covariance.clusters:
                raise DataError(f"The wild bootstrap needs cluster in every fit, and {fit.formula} has none.")
            frame = (fit.ratios if kind else fit.coefficients)(level, method, seed=seed)  # type: ignore[attr-defined]
            bootstrap = describe_wild(fit.covariance, RESAMPLES[method])
        elif kind:
            frame = fit.ratios(level)  # type: ignore[attr-defined]
        elif has_coefficients(fit):
            frame = fit.coefficients(level) if has_intervals(fit) else fit.coefficients()
        frame = frame.reindex(columns=["estimate", "se", "statistic", "p", "lower", "upper"])
        lines = list(_lines(fit, frame.index, fit.account.origin.labels | dict(labels)))
        return cls(fit, frame, kind, lines, bootstrap)

    def per(self, steps: Mapping[str, float]) -> "FitColumn":
        """With the estimates of these numbers, and of its interactions, for a step of that size."""
        frame, ends, lines = self.frame.copy(), ["estimate", "lower", "upper"], []
        sizes = column_steps(self.fit.design, steps)
        for line in self.lines:
            step = sizes.get(line.names[0], 1)
            if line.place is not None and step != 1:
                before = self.frame.loc[line.place]
                frame.loc[line.place, ends] = before[ends] ** step if self.ratio_kind else before[ends] * step
                growth = before["estimate"] ** (step - 1) if self.ratio_kind else 1
                frame.loc[line.place, "se"] = before["se"] * step * growth
                line = line._replace(step=f", per {step:,.12g}")
            lines.append(line)
        return replace(self, frame=frame, lines=lines)


def _lines(fit: Fit, index: pd.Index, labels: Mapping[str, str]) -> Iterator[TermLine]:
    design, placed = fit.design, set()
    sections: list[Any] = list(index.unique(0)) if index.nlevels > 1 else [None]
    if index.names[0] == "part":
        parts = [part for part in design.parts if part.formula]
        designs = [replace(design, layout=own.layout, names=own.names, terms=own.terms) for own in parts]
        own_parts = {part.name: part for part in fit.family.parts} if has_estimate(fit) else {}
        titles = ["", *(_part_title(own_parts[name], bool(fit.ratio_kind)) for name in sections[1:])]
    else:
        designs, classes = [design] * len(sections), design.response.levels or ("",)
        titles = ["" if name is None else f"{name} against {classes[0]}" for name in sections]
    if has_typed_density(fit) and len(index) == 1:
        labels = {INTERCEPT: fit.family.parts[0].linked, **labels}
    for section, title, own in zip(sections, titles, designs, strict=False) if len(index) else ():
        for line in _design_lines(own, title, labels):
            place = line.place if section is None or line.place is None else (section, line.place)
            if place is None or place in index:
                placed.add(place)
                yield line._replace(place=place)
    for place in (place for place in index if place not in placed):
        name = ":".join(place) if isinstance(place, tuple) else place
        yield _lone("", name, labels)._replace(place=place)


def _part_title(part: Part, has_ratios: bool) -> str:
    title = f"{part.name[0].upper()}{part.name[1:]} part"
    if part.event:
        return f"{title}: {part.event}"
    return title if has_ratios or part.link == "identity" else f"{title}, on the {part.link} scale"


def _lone(section: str, name: str, labels: Mapping[str, str]) -> TermLine:
    return TermLine(
        section, frozenset([name]), frozenset([(name, None)]), "", labels.get(name, name), (name,), (), name
    )


def _design_lines(design: Design, section: str, labels: Mapping[str, str]) -> Iterator[TermLine]:
    readable = readable_names(design, lambda name: labels.get(name, name))
    if design.layout.intercept:
        yield _lone(section, INTERCEPT, labels)
    for place, term in enumerate(design.terms):
        names, columns = design.names[term.span], list(parts_of(design, place))
        factors = [_bare(part) for part in columns[0]]
        (coding, *others), whole = design.layout.terms[place], (term.label, ":".join(factors))
        spelt = [
            readable[bare] if bare == part.factor else labels.get(part.factor) or labels.get(bare, bare)
            for bare, part in zip(factors, columns[0], strict=True)
        ]
        headed = len(names) > 1 or (not others and isinstance(coding, Levels))
        if not headed:  # an interaction with one column says its levels in its label
            pairs = zip(spelt, columns[0], strict=True)
            spelt = [name if part.suffix is None else f"{name} ({part.suffix})" for name, part in pairs]
        label = labels.get(term.label) or " × ".join(spelt)
        line = TermLine(
            section,
            frozenset(factors),
            frozenset(),
            label if headed else "",
            label,
            whole,
            term.variables,
            None,
        )
        if not others and isinstance(coding, Levels) and coding.omit is not None and not coding.sum_to_zero:
            reference = design.references[term.label]
            own = labels.get(f"{term.label}[{reference}]", reference)
            yield line._replace(key=frozenset([(factors[0], reference)]), label=own)
        for name, parts in zip(names, columns, strict=True):
            levels = " × ".join(part.suffix for part in parts if part.suffix is not None)
            key = frozenset(zip(factors, (part.suffix for part in parts), strict=True))
            own = labels.get(name) or (levels if headed else label)
            yield line._replace(key=key, label=own, names=(name, *whole), place=name)


def _bare(part: ColumnFactor) -> str:
    """A factor without its C(), unless that changes what its coefficients mean."""
    if not isinstance(part.coding, Levels) or part.coding.sum_to_zero:
        return part.factor
    try:
        inner = unwrapped(parse_expression(part.factor))
    except FormulaError:
        return part.factor
    return inner.value if inner.kind == "name" else part.factor
