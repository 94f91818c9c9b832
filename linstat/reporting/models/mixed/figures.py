"""A mixed model's figures. Groups are never named unless `id` asks, since their labels are often people's."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from linstat.core.layout import Numbers
from linstat.core.types import Array
from linstat.diagnostics.evidence import views
from linstat.diagnostics.evidence.examination import Unanswerable, has_outcomes, numeric_columns
from linstat.diagnostics.finding import Finding
from linstat.diagnostics.mixed.examination import examined
from linstat.inference.distributions import critical_value
from linstat.models.mixed.fit import MixedFit
from linstat.reporting.content import Content, Figure, Panel, Table
from linstat.reporting.figures import marks
from linstat.reporting.figures.residuals import qq_panel, scatter
from linstat.reporting.figures.style import BLUE, FAINT, GREY, RED
from linstat.reporting.models.mixed.variances import effect_name, grouping_name
from linstat.reporting.predictions import Input, predictor
from linstat.reporting.sections.diagnostics import refit_table
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_PANELS = 6
MOST_GROUPS = 120
MOST_LINES = 60
MOST_NAMED = 24


def caterpillar(study: Study[MixedFit]) -> Iterator[Content]:
    fit, cutoff, panels, thinned = study.fit, critical_value(study.level, np.inf), [], False

    def draw(modes: Array, sd: Array, labels: list[str], effect: str, group: str, axes: "Axes") -> None:
        places = np.arange(len(modes))
        marks.rule(axes, x=0)
        marks.segments(
            axes,
            [modes - cutoff * sd, modes + cutoff * sd],
            [places] * 2,
            FAINT,
            1.2 if len(modes) < 50 else 0.6,
        )
        axes.plot(modes, places, "o", color=BLUE, ms=4 if len(modes) < 50 else 2)
        axes.set_yticks([])
        if labels:
            marks.name_rows(axes, labels, 0.9)
        axes.set_ylim(-1, len(modes))
        marks.name_axes(axes, f"Departure in the {effect}", f"Groups of {group}, in order")

    for component, rank in zip(fit.components, fit.solution.ranks, strict=True):
        effects, group = fit.random_effects(component.grouping), grouping_name(study, component.grouping)
        for name in component.names if rank else ():
            table = effects.loc[name].sort_values("estimate", kind="stable")
            thinned |= len(table) > MOST_GROUPS
            table = table.iloc[np.unique(np.linspace(0, len(table) - 1, MOST_GROUPS).round().astype(int))]
            labels = list(table.index) if fit.design.roles.id and len(table) <= MOST_NAMED else []
            effect = effect_name(study, name)
            alt = f"Each group of {group}: its departure in the {effect}, with an interval."
            panels.append(
                Panel(
                    partial(
                        draw, table["estimate"].to_numpy(), table["sd"].to_numpy(), labels, effect, group
                    ),
                    alt,
                    height=3.6 if labels else 2.8,
                )
            )
    if not panels:
        return
    caption = (
        "Each point is a group's predicted departure from the fixed effect, and each line its "
        f"{study.confidence} interval. The less data a group has, the more it is shrunk towards zero."
    )
    if thinned:
        caption += f" Of more groups, {MOST_GROUPS} evenly spaced in rank are shown, the extremes among them."
    if len(panels) > MOST_PANELS:
        caption += f" Shown are the first {MOST_PANELS} of {len(panels)} effects."
    yield Figure("caterpillar", "The groups' effects", caption, panels[:MOST_PANELS])


def lines(study: Study[MixedFit]) -> Iterator[Content]:
    """Along a number that has a random slope, or else along the first in the fixed part."""
    fit, source, sample = study.fit, study.once(predictor), study.sample
    numbers = [name for name in numeric_columns(fit, sample) if name in fit.design.variables]
    varying = [(each, name) for each in fit.components for term in each.term.terms for name in term.variables]
    varying += [(each, name) for each in fit.components for name in numbers]
    chosen = [
        (each.grouping, name)
        for each, name in varying
        if name in numbers and not source.is_discrete(Input(name))
    ]
    if not chosen:
        return
    (group, name), solution = chosen[0], fit.solution
    x, codes = sample.columns[name], sample.groups[group]
    present = np.unique(codes)
    shown = np.sort(np.random.default_rng(study.seed).permutation(present)[:MOST_LINES])

    def along(path: Array, code: int) -> Array:
        block = source.block({Input(name): path})
        block.groups.update({key: np.full(len(path), code if key == group else -1) for key in fit.groups})
        with np.errstate(all="ignore"):
            return source.on_own_scale(fit.family.mean(solution.predictor(block)))

    is_straight = fit.link == "identity" and {f for t in fit.design.layout.terms for f in t} <= {
        Numbers(name)
    }
    steps, paths = 2 if is_straight and not fit.design.response.transformed else 25, []
    for code in shown:
        own = x[codes == code]
        own = own if np.ptp(own) else x
        paths.append((path := np.linspace(own.min(), own.max(), steps), along(path, code)))
    whole = np.linspace(x.min(), x.max(), 60)

    def draw(axes: "Axes") -> None:
        across, up = (np.concatenate([np.append(each[j], np.nan) for each in paths]) for j in (0, 1))
        axes.plot(
            across,
            up,
            color=BLUE,
            alpha=0.45,
            lw=0.8,
            label=marks.series(f"Each group of {grouping_name(study, group)}"),
        )
        axes.plot(whole, along(whole, -1), color=RED, lw=2.2, label="Pooled: random effects of zero")
        if name in fit.account.origin.dates:
            marks.date_axis(axes)
        marks.name_axes(axes, study.term(name), source.outcome)

    caption = (
        "Each thin line is one group's prediction over its own range, and the thick one is the fixed part's."
    )
    if len(source.inputs) > 1:
        caption += " Other variables stay at their median or commonest level."
    if len(shown) < (count := fit.group_counts[group]):
        caption += f" Shown are a random {len(shown)} of the {count:,} groups."
    alt = f"Each group's predicted {source.outcome} against {study.term(name)}, with the pooled line."
    yield Figure(
        "group-lines", "Each group's line against the pooled one", caption, [Panel(draw, alt, 5.2, 3.2)]
    )


def residuals(study: Study[MixedFit], _: Finding) -> Iterator[Content]:
    fit = study.fit
    try:
        found = examined(fit).residuals
    except Unanswerable:
        return
    fixed = fit.family.mean(examined(fit).fit.solution.predictor(found.block, conditional=False))

    def draw(axes: "Axes") -> None:
        marks.rule(axes, y=0)
        if has_outcomes(fit):
            bins = views.binned(fixed, found.standardized, np.ones(len(fixed)), np.ones(len(fixed)))
            marks.band(axes, bins.x, -1.96 * bins.se, 1.96 * bins.se, FAINT, 0.25)
            marks.points(axes, bins.x, bins.y)
        else:
            scatter(axes, fixed, found.standardized)
        marks.name_axes(axes, "Prediction from the fixed terms", "Standardised residual")

    caption = (
        "Residuals from each group's own line should scatter about zero, with no pattern and an even spread."
    )
    if has_outcomes(fit):
        caption = (
            "Each point is the mean residual of rows with similar predictions. Most should fall in the band."
        )
    panel = Panel(draw, "Residuals against the prediction from the fixed terms.")
    yield Figure("residuals", "Residuals against fitted values", caption + examined(fit).scope, [panel])


def residual_quantiles(study: Study[MixedFit], _: Finding) -> Iterator[Content]:
    found = examined(study.fit)
    caption = "Normal errors follow the line, and stay mostly within the pointwise 95% envelope."
    panel = qq_panel(found.residuals.standardized, "Standardised residual")
    yield Figure("qq", "Normal Q-Q plot", caption + found.scope, [panel])


def effect_quantiles(study: Study[MixedFit], finding: Finding) -> Iterator[Content]:
    caption = (
        f"The effects that depart most from normality, those on {finding.plot['name']}, each divided by its "
        "standard deviation. Normal ones follow the line, mostly within the pointwise 95% envelope."
    )
    panel = qq_panel(finding.plot["scores"], "Standardised effect")
    yield Figure("effects-qq", "Normal Q-Q plot of the groups' effects", caption, [panel])


def group_influence(study: Study[MixedFit], finding: Finding) -> Iterator[Content]:
    shifts, group = (
        np.sort(finding.plot["shifts"])[::-1][:MOST_GROUPS],
        grouping_name(study, finding.plot["grouping"]),
    )

    def draw(axes: "Axes") -> None:
        ranks = np.arange(1, len(shifts) + 1)
        marks.segments(axes, [ranks] * 2, [0 * shifts, shifts], GREY, 0.7)
        marks.points(axes, ranks, shifts)
        axes.set_ylim(bottom=0)
        marks.name_axes(axes, f"Groups of {group}, by rank", "Largest move, in SEs")

    caption = (
        "Roughly how far leaving out each group moves any coefficient, with the variances fixed. Look for "
        "one that stands apart from the rest."
    )
    yield Figure(
        "group-influence",
        "The influence of each group",
        caption,
        [Panel(draw, f"The influence of each group of {group}.")],
    )


def without_group(study: Study[MixedFit], finding: Finding) -> Iterator[Content]:
    for table in refit_table(study, finding):
        assert isinstance(table, Table)
        yield replace(table, name="without-influential-group", title="The fit with and without that group")
