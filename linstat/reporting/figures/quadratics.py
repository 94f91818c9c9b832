"""Profile likelihoods against the parabolas that their standard errors assume."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy.interpolate import PchipInterpolator

from linstat.core.errors import LinstatError
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.distributions import critical_value
from linstat.inference.profile import Profile
from linstat.models.parametric import ParametricFit
from linstat.reporting.content import Content, Figure, Panel, Paragraph, Section
from linstat.reporting.figures import marks
from linstat.reporting.figures.style import BLUE, RED
from linstat.reporting.sections.coefficients import work_of_fit
from linstat.reporting.sections.likelihood import coefficient_name
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 6
DISTANCES = np.linspace(-3, 3, 9)
"""From the estimate, in standard errors."""


def profiles(study: Study[ParametricFit]) -> Iterator[Content]:
    fit, sampled = study.fit, ""
    if fit.covariance.is_robust:
        return  # its standard errors do not come from the curves
    columns = _chosen(fit)
    try:
        if not study.affords(work_of_fit(study), 3 * len(columns) * len(DISTANCES)):
            if len(study.sample) == fit.rows.size:
                raise LinstatError("They take many refits, and are left out at this size.")
            fit, sampled = fit.refit(Rows.of(study.sample)), study.sampling
    except LinstatError as error:
        yield Paragraph(f"No profile curves are drawn. {error}", "aside")
        return
    cutoff, is_whole = critical_value(study.level, np.inf) ** 2 / 2, True
    panels: list[Panel] = []
    for column in (column for column in columns if fit.estimate.se[column] > 0):
        name, roots = coefficient_name(study, column), _roots(fit, column)
        values = fit.estimate.coef[column] + fit.estimate.se[column] * DISTANCES
        alt = f"The profile log-likelihood of {name}, with its parabola."
        panels.append(Panel(partial(_draw, name, values, roots, cutoff, not panels), alt, 3.6, 2.4))
        is_whole &= bool(np.isfinite(roots).all())
    caption = (
        "Each solid curve is the profile log-likelihood of one coefficient, and each dashed one the parabola "
        f"that its standard error assumes. The {study.confidence} intervals end where they cross the "
        "horizontal line. Where the two differ, prefer the profile interval."
    )
    if len(panels) < fit.estimate.known.sum():
        caption += f" Shown are {len(panels)} of the coefficients, from each parameter in turn."
    if not is_whole:
        caption += " A curve stops where no maximum could be found."
    figure = Figure("quadratics", "Profile likelihoods against their parabolas", caption + sampled, panels)
    yield Section("profile-curves", "Profile curves", [figure])


def _chosen(fit: ParametricFit) -> list[int]:
    """Each part's first slope, then its second, and so on. An intercept comes last, unless it is alone."""
    turns: dict[int, int] = {}
    for span in fit.solution.model.design_spans:
        own = [column for column in range(span.start, span.stop) if fit.estimate.se[column] > 0]
        own.sort(key=lambda column: fit.estimate.labels[column].endswith("Intercept"))
        turns |= {column: turn for turn, column in enumerate(own)}
    return sorted(sorted(turns, key=turns.__getitem__)[:MOST_PANELS])


def _roots(fit: ParametricFit, column: int) -> Array:
    """The signed root of the likelihood-ratio statistic at each distance, as far as it can be followed."""
    roots = np.where(DISTANCES == 0, 0.0, np.nan)
    for side in (np.flatnonzero(DISTANCES > 0), np.flatnonzero(DISTANCES < 0)[::-1]):
        profile = Profile(fit.solution, fit.rows, column)
        with suppress(LinstatError):
            for k in side:
                roots[k] = profile.root(fit.estimate.coef[column] + fit.estimate.se[column] * DISTANCES[k])
    return roots


def _draw(name: str, values: Array, roots: Array, cutoff: float, labelled: bool, axes: "Axes") -> None:
    labels = ("Profile", "Parabola") if labelled else (None, None)
    if (known := np.isfinite(roots)).sum() > 1:  # the root is nearly straight, so it interpolates well
        along = np.linspace(values[known][0], values[known][-1], 80)
        drops = PchipInterpolator(values[known], roots[known])(along) ** 2 / 2
        axes.plot(along, -drops, color=BLUE, lw=2, label=labels[0])
    drops = np.linspace(DISTANCES[0], DISTANCES[-1], 80) ** 2 / 2
    axes.plot(
        np.linspace(values[0], values[-1], 80), -drops, color=RED, lw=1.2, ls=(0, (4, 2)), label=labels[1]
    )
    marks.rule(axes, y=-cutoff)
    axes.set_ylim(-max(4.5, 1.2 * cutoff), 0.3)
    marks.name_axes(axes, name, "Fall in log-likelihood")
