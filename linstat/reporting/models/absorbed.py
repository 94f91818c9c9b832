"""The pieces of a report that absorbed fixed effects add."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from linstat.core.errors import listing
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import pearson, precision_of, sample_of, sampling
from linstat.models.absorbed.fit import AbsorbedFit
from linstat.reporting.content import Cell, Column, Content, Figure, Panel, Paragraph, Section, Table
from linstat.reporting.figures import marks
from linstat.reporting.figures.residuals import scatter
from linstat.reporting.figures.style import BLUE
from linstat.reporting.prose.wording import maximum_likelihood, scale
from linstat.reporting.sections import effects as sections
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FEWEST_DRAWN, MOST_PANELS = 20, 4


def estimation(study: Study[AbsorbedFit]) -> str:
    groupings = study.fit.groupings[: len(study.fit.design.absorbed)]
    factors = listing((f"{study.phrase(each.column)} ({each.size:,} levels)" for each in groupings), most=40)
    return (
        f"{maximum_likelihood(study)} The fixed effects of {factors} are absorbed, which gives the same "
        "slopes as a dummy for each level."
    )


def fixed_effects(study: Study[AbsorbedFit]) -> Iterator[Content]:
    fit, units = study.fit, scale(study).units
    values = {
        study.term(each.label): fit.fixed_effects(each.label).to_numpy() for each in fit.design.absorbed
    }
    for name, own in values.items():  # a reference level's is zero, but for rounding
        values[name] = np.where(np.abs(own) < 1e-13 * np.abs(own).max(), 0, own)
    rows: list[list[Cell]] = [
        [name, len(own), fit.nobs / len(own), own.std(), own.min(), np.median(own), own.max()]
        for name, own in values.items()
    ]
    columns = [
        Column("Factor", "text"),
        Column("Levels", "count"),
        Column("Observations a level", decimals=1),
    ]
    columns += [Column(name, digits=3, group="Effects") for name in ("SD", "Lowest", "Median", "Highest")]
    note = (
        f"Effects are on the scale of {units}. Each has its own noise, so their SD overstates the real "
        "differences, the more so with few observations a level."
    )
    if len(values) > 1:
        note += " The first factor carries the constant, and each other has a level at zero."
    yield Table("fixed-effects", "The absorbed fixed effects", columns, rows, note)
    if fit.redundant_effects:
        yield Paragraph(fit.overlap_note, "aside")
    drawn = [(name, own) for name, own in values.items() if len(own) >= FEWEST_DRAWN and np.ptp(own) > 1e-9]
    panels = [
        Panel(partial(_histogram, name, own), f"A histogram of the effects of {name}.")
        for name, own in drawn[:MOST_PANELS]
    ]
    if panels:
        caption = f"Each level counts once, whatever its size. Effects are on the scale of {units}."
        yield Figure("fixed-effects", "The spread of the fixed effects", caption, panels)


def _histogram(name: str, values: Array, axes: "Axes") -> None:
    axes.hist(values, bins=min(int(len(values) ** 0.5) + 3, 50), color=BLUE, edgecolor="white", linewidth=0.5)
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    marks.name_axes(axes, f"Effect of {name}", "Levels")


def residuals(study: Study[AbsorbedFit]) -> Iterator[Content]:
    """The effects dominate the fitted values, so a missed curve shows only against the terms' own part."""
    fit, solution = study.fit, study.fit.solution
    if solution.is_exact:
        return
    block = sample_of(fit)
    matrix, eta = solution.model.predictor(block, solution.gamma)
    values = pearson(fit, block, eta)
    is_plain = fit.family.is_least_squares and precision_of(fit, block) is None
    name = "Residual" if is_plain else "Pearson residual"
    fitted = "Fitted" if fit.family.is_least_squares else "Log of fitted"
    against = {f"{fitted} {study.response}": eta}
    if len(solution.gamma):
        against["Within fit"] = matrix.times(solution.gamma)

    def draw(label: str, axes: "Axes") -> None:
        marks.rule(axes, y=0)
        scatter(axes, against[label], values)
        marks.name_axes(axes, label, name)

    panels = [Panel(partial(draw, label), f"{name}s against: {label}.") for label in against]
    caption = (
        "The fitted values include the fixed effects, and the within fit is what the terms add to those. The "
        "residuals should scatter about zero along both: a bend suggests a missing curve, and a fan unequal "
        "variance."
    )
    figure = Figure("residuals", "Residuals against fitted values", caption + sampling(fit), panels)
    yield Section("residual-plots", "Residuals", [figure])


def marginal(study: Study[AbsorbedFit]) -> Iterator[Content]:
    """Only where the coefficients are not themselves the effects, which for counts the ratios are."""
    design = study.fit.design
    additive = all(len(term.factors) == 1 and term.label in design.variables for term in design.terms)
    if study.fit.family.is_least_squares and not additive:
        yield from sections.marginal(study)
