"""A model's derivation as a page of its own, checked on simulated data."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from linstat.models.abilities import has_estimate
from linstat.models.catalogue import is_logdensity
from linstat.reporting.content import (
    Cell,
    Column,
    Content,
    Figure,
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
from linstat.reporting.prose.numbers import brief, counted, percent
from linstat.reporting.reports import Report
from linstat.reporting.sections.checks import cross_check
from linstat.reporting.sections.likelihood import derivation, solver_path, with_math
from linstat.reporting.sections.summary import banner
from linstat.reporting.study import Study, verified
from linstat.verification.derivation.simulation import ROWS, Simulation, experiment_for, simulate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN_INTERVALS = 60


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
        family: For "glm" (Poisson by default) and the penalised models.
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
    experiment, estimates, count = found.experiment, found.estimates, len(found.estimates)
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

    def share(label: str, expected: float, seen: float) -> list[Cell]:
        values = expected, seen, np.sqrt(seen * (1 - seen) / count)
        return [label, *(Number(value, percent(value)) for value in values)]

    spread = estimates.std(ddof=1)
    rows: list[list[Cell]] = [
        ["Mean of the estimates", predicted.mean(), estimates.mean(), spread / np.sqrt(count)],
        ["Their standard deviation", predicted.std(), spread, spread / np.sqrt(2 * count)],
    ]
    if theory.threshold:
        rows.append(
            share("Estimates that are exactly zero", np.mean(predicted == 0), np.mean(estimates == 0))
        )
    if has_intervals:
        rows.append(
            ["Mean standard error", predicted.std(), found.errors.mean(), found.errors.std() / np.sqrt(count)]
        )
        ends = theory.cdf(truth + 1.959964 * predicted.std() * np.array([-1, 1]))
        rows.append(share("95% intervals that hold the truth", ends[1] - ends[0], found.coverage(truth)))
    if has_intervals and biased:
        rows.append(share("Those that hold the estimates' own mean", 0.95, found.coverage(predicted.mean())))
    columns = [
        Column("Quantity", "text"),
        Column("Theory", decimals=4),
        Column("Simulated", decimals=4),
        Column("Monte Carlo error", decimals=4),
    ]
    note = (
        "A gap of up to two Monte Carlo errors is chance. Where the theory is for large samples, a little "
        "more remains, such as a bias that fades as the rows grow."
    )
    yield Table("simulation", "The theory against the simulation", columns, rows, note)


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
