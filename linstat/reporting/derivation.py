"""A model's derivation as a page of its own, checked on simulated data."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from linstat.core.errors import listing
from linstat.core.types import Array
from linstat.models.abilities import has_estimate, has_family, has_random_effects
from linstat.models.catalogue import is_logdensity
from linstat.reporting.content import (
    Cell,
    Column,
    Content,
    Figure,
    Notice,
    Number,
    Page,
    Panel,
    Paragraph,
    Section,
    Table,
)
from linstat.reporting.exports.document import Location
from linstat.reporting.figures import marks
from linstat.reporting.figures.profile import three_tests
from linstat.reporting.figures.style import BLUE, INK, RED
from linstat.reporting.prose.numbers import brief, counted, fixed, percent
from linstat.reporting.reports import Report
from linstat.reporting.sections.checks import cross_check
from linstat.reporting.sections.likelihood import derivation, solver_path, with_math
from linstat.reporting.sections.summary import banner
from linstat.reporting.study import Study, verified
from linstat.verification.derivation.simulation import ROWS, Simulation, experiment_for, simulate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN_INTERVALS = 60
CHANCE = 2.5
"""In Monte Carlo errors. Chance takes one of a table's four rows past it about one time in twenty."""


def derive(
    model: str = "mle",
    path: Location | None = None,
    *,
    family: str | None = None,
    link: str | None = None,
    logdensity: str | None = None,
    wrt: str | None = None,
    where: str | None = None,
    seed: int = 0,
) -> Report:
    """Write a model's derivation, checked step by step, with a simulation of its estimates. It needs no data.

    Args:
        model: The name of any model, as in "logistic" or "elastic_net"; or a log-density.
        path: Where to write the page; with none, it is only returned.
        family: For "glm" (Poisson by default), the penalised models, "zero_inflated" and "hurdle".
        link: For "glm".
        logdensity: For "mle": one row's, as in "y*log(mu) - mu".
        wrt: Its parameters, with any links, as in "mu, log(sigma)". By default, all but the response.
        where: Its definitions and constants, as in "n = 10".
        seed: For the simulated data.

    >>> page = derive("ols")
    >>> list(page.figures), len(page.disagreeing)
    (['profile', 'sampling'], 0)
    """
    if is_logdensity(model) and logdensity is None:
        model, logdensity = "mle", model
    experiment = experiment_for(model, family, link, seed, logdensity=logdensity, wrt=wrt, where=where)
    fit, study = experiment.fit, Study(experiment.fit, seed=seed, verify=True)
    checks = study.once(verified)
    opening = (
        f"The steps are checked on a simulated table of {ROWS} rows. {experiment.setting} {checks.verdict}"
    )
    steps = [Paragraph(with_math(opening), "lead"), *derivation(study)]
    if has_estimate(fit) and not fit.estimate.wald_only:
        steps += [*three_tests(study), *solver_path(study)]
    sections = [
        Section("likelihood", "Derivation", steps),
        Section("simulation", "Simulation", list(_simulation(simulate(experiment)))),
        Section("cross-check", "Cross-check", list(cross_check(study))),
    ]
    page = Page(
        fit.title,
        sections,
        f"Its derivation, checked, and a simulation with seed {seed}",
        banner=banner(checks),
    )
    made = Report(page, checks=checks)
    if path is not None:
        made.save(path)
    return made


def _simulation(found: Simulation) -> Iterator[Content]:
    experiment, count = found.experiment, len(found.estimates)
    theory, truth = experiment.theory, experiment.truth
    predicted = theory.quantiles((np.arange(20_000) + 0.5) / 20_000)
    biased, has_intervals = bool(abs(predicted.mean() - truth) > 1e-6), bool(np.isfinite(found.margins).all())
    failed = f" {counted(found.failed, 'other')} had no fit." if found.failed else ""
    yield Paragraph(
        f"{count:,} more tables were drawn from the same truth, and linstat fitted each.{failed} The "
        "theory says how "
        f"the estimate of {experiment.quantity}, which is truly {brief(truth)}, should vary among them."
    )
    panels = [
        Panel(lambda axes: _histogram(axes, found), "A histogram of the estimates, with the theory's curve.")
    ]
    caption = "The bars are the estimates, and the curve is the theory."
    if theory.threshold:
        caption += " The bar at zero holds the estimates that are exactly zero."
    if has_intervals:
        panels.append(
            Panel(lambda axes: _intervals(axes, found), "Intervals, with those that miss the truth marked.")
        )
        caption += (
            f" Beside them are the first {SHOWN_INTERVALS} "
            f"intervals{'' if biased else '; about one in twenty should miss'}."
        )
    if biased:
        caption += " The estimates centre away from the truth: that is the bias accepted for less variance."
    yield Figure("sampling", "The sampling distribution", caption, panels)

    yield from _judged(found, predicted, biased, has_intervals)


class _Line(NamedTuple):
    label: str
    theory: float
    simulated: float
    chance: float
    """Its Monte Carlo error."""
    slack: float
    """What a theory for large samples may miss by."""
    is_share: bool = False

    @property
    def verdict(self) -> str:
        gap = abs(self.simulated - self.theory) - CHANCE * self.chance
        return "chance" if gap <= 0 else "finite sample" if gap <= self.slack else "unexplained"


def _judged(found: Simulation, predicted: Array, biased: bool, has_intervals: bool) -> Iterator[Content]:
    experiment, estimates, count = found.experiment, found.estimates, len(found.estimates)
    fit, theory, truth = experiment.fit, experiment.theory, experiment.truth
    is_exact = has_family(fit) and fit.family.is_least_squares and not has_random_effects(fit)
    order = 0 if is_exact else 2 * fit.parameters / fit.nobs
    spread, sd, mean = estimates.std(ddof=1), predicted.std(), predicted.mean() + (experiment.bias or 0)

    def share(label: str, expected: float, seen: float) -> _Line:
        chance = np.sqrt(expected * (1 - expected) / count)
        return _Line(label, expected, seen, chance, order * np.sqrt(expected * (1 - expected)), is_share=True)

    slack = order * abs(mean) if experiment.bias is None else 0
    lines = [
        _Line("Mean of the estimates", mean, estimates.mean(), spread / np.sqrt(count), slack),
        _Line("Their standard deviation", sd, spread, spread / np.sqrt(2 * count), order * sd),
    ]
    if theory.threshold:
        lines.append(
            share("Estimates that are exactly zero", np.mean(predicted == 0), np.mean(estimates == 0))
        )
    if has_intervals:
        chance = found.errors.std() / np.sqrt(count)
        lines.append(
            _Line("Mean standard error", sd, found.errors.mean(), chance, max(order, 1 / fit.nobs) * sd)
        )
        ends = theory.cdf(truth + 1.959964 * sd * np.array([-1, 1]))
        lines.append(
            share("95% intervals that cover the true value", ends[1] - ends[0], found.coverage(truth))
        )
    if has_intervals and biased:
        lines.append(share("Those that cover the estimates' mean", 0.95, found.coverage(predicted.mean())))
    rows: list[list[Cell]] = [
        [
            line.label,
            *(Number(v, percent(v) if line.is_share else fixed(v, 4)) for v in line[1:5]),
            line.verdict,
        ]
        for line in lines
    ]
    columns = [Column(name) for name in ("Theory", "Simulated", "Monte Carlo error", "Finite-sample error")]
    note = f"A gap of up to {CHANCE} Monte Carlo errors is chance. "
    if is_exact:
        note += "The theory is exact, except that the estimated σ is too small on average, by under 1/n."
    else:
        note += (
            f"The theory is for large samples. With p parameters and n = {fit.nobs:,} it may miss by a "
            "further share of the order of p/n, for which 2p/n is allowed."
        )
    if abs(experiment.bias or 0) >= 5e-5:
        note += (
            f" The theory's mean includes the estimate's bias to order 1/n, {fixed(experiment.bias or 0, 4)}."
        )
    yield Table(
        "simulation",
        "The theory against the simulation",
        [Column("Quantity", "text"), *columns, Column("The gap is", "text")],
        rows,
        note,
    )
    if odd := [line.label.lower() for line in lines if line.verdict == "unexplained"]:
        text = f"Neither chance nor the number of rows accounts for {listing(f'“{each}”' for each in odd)}."
        yield Notice("note", "A gap remains.", f"{text} Try another seed to see whether it persists.")


def _histogram(axes: "Axes", found: Simulation) -> None:
    theory, estimates = found.experiment.theory, found.estimates
    width = theory.sd / theory.shrinkage / 3
    edges = (
        np.arange(np.floor(estimates.min() / width) - 1, np.ceil(estimates.max() / width) + 2) + 0.5
    ) * width
    counts, _ = np.histogram(estimates, edges)
    axes.stairs(counts, edges, fill=True, color=BLUE, alpha=0.3, label="Simulated")
    middles = (edges[1:] + edges[:-1]) / 2
    axes.plot(middles, np.diff(theory.cdf(edges)) * len(estimates), color=INK, lw=1.2, label="Theory")
    marks.rule(axes, x=found.experiment.truth, label="truth")
    marks.name_axes(axes, "Estimate", "Tables")


def _intervals(axes: "Axes", found: Simulation) -> None:
    centres, margins = found.estimates[:SHOWN_INTERVALS], found.margins[:SHOWN_INTERVALS]
    missed = np.abs(centres - found.experiment.truth) > margins
    for chosen, shade, width, label in (
        (~missed, BLUE, 0.9, "Holds the truth"),
        (missed, RED, 1.8, "Misses"),
    ):
        tables = 1 + np.flatnonzero(chosen)
        marks.segments(
            axes, [tables, tables], [(centres - margins)[chosen], (centres + margins)[chosen]], shade, width
        )
        axes.lines[-1].set_label(label)
    marks.rule(axes, y=found.experiment.truth)
    marks.name_axes(axes, "Table", "95% interval")
