"""Wald's test, the score test and the likelihood-ratio test, drawn on one profile curve."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial import Polynomial

from linstat.core.errors import LinstatError
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.profile import Profile
from linstat.inference.testing import restriction
from linstat.models.parametric import ParametricFit
from linstat.reporting.content import Column, Content, Figure, Panel, Paragraph, Section, Table
from linstat.reporting.figures import marks
from linstat.reporting.figures.style import BLUE, GREEN, RED
from linstat.reporting.prose.numbers import brief
from linstat.reporting.sections.coefficients import work_of_fit
from linstat.reporting.sections.likelihood import coefficient_name
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

REFITS = 7
LEGIBLE = (1.0, 6.0)
"""The distances from the estimate, in standard errors, at which a hypothesis draws well."""
TESTS = {"lr": "Likelihood ratio", "wald": "Wald", "score": "Score"}


@dataclass(frozen=True, eq=False)
class Curve:
    """One coefficient's profile, with distances from the estimate in standard errors."""

    column: int
    estimate: float
    se: float
    null: float
    """The value that is tested."""
    distances: Array
    drops: Array
    """Of the log-likelihood from its maximum."""
    slope: float
    """Of the log-likelihood at the null, per standard error."""
    tests: dict[str, restriction.Test]

    @classmethod
    def of(cls, fit: ParametricFit) -> "Curve":
        """For the coefficient whose test against zero is the most telling to look at."""
        estimate, solution, rows = fit.estimate, fit.solution, fit.rows
        with np.errstate(divide="ignore", invalid="ignore"):
            awkward = np.nan_to_num(
                np.abs(np.log(np.abs(estimate.coef / estimate.se) / 2.5)), nan=np.inf, posinf=1e3
            )
        awkward[estimate.index.get_level_values(-1) == "Intercept"] += 1e4
        awkward[len(fit.design.names) * fit.family.parts[0].predictors :] += (
            1e3  # the first part matters most
        )
        column = int(np.where(estimate.known, awkward, np.inf).argmin())
        value, se = estimate.coef[column], estimate.se[column]
        null = 0.0
        if not LEGIBLE[0] <= abs(value) / se <= LEGIBLE[1]:
            null = round(value - np.copysign(2.5 * se, value), -int(np.floor(np.log10(se))))
        at = (null - value) / se
        profile = Profile(solution, rows, estimate.places.start + column)
        knots = np.sign(at) * np.append([-2, -1.3, -0.6], abs(at) * np.array([0.4, 0.75, 1, 1.25]))
        roots = np.array([profile.root(value + se * knot) for knot in knots])
        # The signed root is nearly straight, so a few refits give a smooth curve.
        root = Polynomial.fit(np.append(knots, 0), np.append(roots, 0), REFITS)
        distances, slope = np.linspace(knots[0], knots[-1], 120), -root(at) * root.deriv()(at)
        held = restriction.Restriction.of(solution, estimate.contrasts[[column]], null)
        tests = {method: restriction.test(estimate, held, None, rows, method) for method in TESTS}
        if reason := tests["score"].note:
            raise LinstatError(f"The score test has no value, since {reason}.")
        return cls(column, value, se, null, distances, root(distances) ** 2 / 2, slope, tests)

    def draw(self, axes: "Axes", name: str) -> None:
        values, at = self.estimate + self.se * self.distances, (self.null - self.estimate) / self.se
        ratio, wald, score = (self.tests[method].statistic / 2 for method in TESTS)
        # The score test's parabola touches the curve at the null, and peaks half its statistic higher.
        reach = 2 * score / self.slope
        along = np.linspace(-0.15, 1.25, 60)
        axes.plot(values, -self.drops, color=BLUE, lw=2, label="Profile (likelihood ratio)")
        axes.plot(values, -(self.distances**2) / 2, color=RED, lw=1.2, ls=(0, (4, 2)), label="Wald")
        rising = -ratio + score * (1 - (1 - along) ** 2)
        axes.plot(
            self.null + self.se * reach * along, rising, color=GREEN, lw=1.4, ls=(0, (1, 1.6)), label="Score"
        )
        marks.rule(axes, x=self.null)
        marks.rule(axes, y=0)
        places = self.null + self.se * np.sign(-at) * np.ptp(self.distances) * np.array([0, -0.02, 0.02])
        ends = [(0, -ratio), (0, -wald), (-ratio, score - ratio)]
        for place, (start, stop), shade in zip(places, ends, (BLUE, RED, GREEN), strict=True):
            marks.segments(axes, [place, place], [start, stop], shade, 2.6)
        axes.set_ylim(-1.45 * max(ratio, wald, 1.4), max(score - ratio, 0) + 0.12 * max(ratio, 1))
        marks.name_axes(axes, f"Coefficient of {name}", "Log-likelihood less its maximum")


def three_tests(study: Study[ParametricFit]) -> Iterator[Content]:
    """The profile curve against its quadratic approximations."""
    fit, sampled = study.fit, ""
    if fit.solution.is_exact or not fit.estimate.known.any():
        return
    if fit.covariance.is_robust:
        yield Paragraph(
            "No profile curve is drawn: its tests need the model-based variance, and this fit's is robust.",
            "aside",
        )
        return
    try:
        if not fit.family.is_least_squares and not study.affords(work_of_fit(study), 4 * (REFITS + 2)):
            if len(study.sample) == fit.rows.size:
                raise LinstatError("It takes many refits, and is left out at this size.")
            fit, sampled = fit.refit(Rows.of(study.sample)), study.sampling
        curve = Curve.of(fit)
    except LinstatError as error:
        yield Paragraph(f"No profile curve is drawn. {error}", "aside")
        return
    name = coefficient_name(study, curve.column)
    hypothesis = f"the coefficient of {name} is {brief(curve.null, 12)}"
    alike = "For least squares the curve is a parabola, so the three are one test."
    caption = (
        "The curve is the profile log-likelihood of the coefficient. Each bar is half a test's statistic: "
        "the likelihood ratio takes the true fall to the hypothesis, Wald the fall of a parabola fitted at "
        "the top, and the score test the rise of a parabola fitted at the hypothesis. "
        + (alike if fit.family.is_least_squares else "Where they differ, prefer the likelihood ratio.")
        + sampled
    )
    panel = Panel(
        lambda axes: curve.draw(axes, name),
        f"The profile log-likelihood of {name}, with two parabolas.",
        5.0,
        3.2,
    )
    columns = [
        Column("Test", "text"),
        Column("χ²" if fit.covariance.df == np.inf else "F", decimals=3),
        Column("p", "p"),
    ]
    rows = [(TESTS[method], test.statistic, test.p) for method, test in curve.tests.items()]
    note = (
        "This value is chosen for illustration, since zero is too near the estimate or too far from it."
        if curve.null
        else ""
    )
    table = Table("three-tests", f"Three tests that {hypothesis}", columns, rows, (note + sampled).strip())
    yield Section(
        "three-tests",
        "Three tests on one curve",
        [Figure("profile", "The profile likelihood", caption, [panel]), table],
    )
