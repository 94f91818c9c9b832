"""What a lasso or elastic-net report adds: the path, cross-validation, selection and optimality."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from linstat.core.errors import listing
from linstat.diagnostics.evidence.examination import Unanswerable, sampling
from linstat.diagnostics.penalised.selection import STABLE, frequencies
from linstat.models.penalised.lasso_fit import LassoFit
from linstat.reporting.content import Cell, Column, Content, Facts, Figure, Panel, Paragraph, Section, Table
from linstat.reporting.figures import marks
from linstat.reporting.figures.estimates import Record, coefficient_table, full_names
from linstat.reporting.figures.style import BLUE, GREY
from linstat.reporting.models.penalised import (
    MOST_ROWS,
    PER_SD,
    by_size,
    calls_table,
    chosen_text,
    grey_lines,
    largest,
    mark_choices,
    path_of,
    penalty_axis,
    per_deviation,
    scaling_note,
    setting,
    traces,
)
from linstat.reporting.prose.numbers import brief, counted, percent, significant
from linstat.reporting.prose.wording import scale
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RULES = {"cv": "Minimum", "1se": "One SE"}
AXIS = "Penalty λ (weaker to the right)"
MOST_BARS = 20


def _shares(study: Study[LassoFit]) -> pd.Series | str:
    """Selection frequencies, or why there are none."""
    try:
        return frequencies(study.fit)
    except Unanswerable as reason:
        return str(reason)


def _entries(study: Study[LassoFit]) -> pd.Series:
    """The place at which each term first leaves zero as the penalty falls, in that order."""
    fit = study.fit
    lines = (fit.path["coef"].iloc[:, int(fit.design.layout.intercept) :] * fit.deviations).abs().to_numpy()
    ever = np.flatnonzero(lines.any(axis=0))
    first = (lines[:, ever] > 0).argmax(axis=0)
    order = ever[np.lexsort((-lines[first, ever], first))]
    return pd.Series(np.arange(1, len(order) + 1), fit.scale.index[order])


def estimates(study: Study[LassoFit]) -> Iterator[Content]:
    fit, frame, shares = study.fit, study.fit.coefficients(), study.once(_shares)
    terms, rest = len(fit.scale), ""
    yield Paragraph(
        f"At {chosen_text(fit, 'λ', fit.penalty)}, {len(fit.selected):,} of {counted(terms, 'term')} "
        f"{'is' if len(fit.selected) == 1 else 'are'} selected. The same rows chose the terms and estimated "
        "them, so there are no standard errors or p-values. The frequency of selection in resamples is given "
        "instead."
    )
    columns = {"estimate": Column("Estimate"), "standardized": Column("Per SD")}
    note = f"On the scale of {scale(study).units}. {PER_SD}"
    if len(fit.trace.grid) > 2:
        frame["entry"], columns["entry"] = study.once(_entries), Column("Order of entry", "count")
    if not isinstance(shares, str):
        frame["share"], columns["share"] = shares, Column("Selected in", "percent", decimals=0)
        note += f" The last column is the share of {shares.attrs['resamples']} random halves of the rows."
    if len(frame) > MOST_ROWS:
        frame, rest = largest(frame[frame["estimate"] != 0])
        if terms > len(fit.selected):
            rest += f" The {counted(terms - len(fit.selected), 'term')} at zero are left out."

    def cells(row: Record) -> list[Cell]:
        return [None if np.isnan(row[key]) else row[key] for key in columns]

    title = f"{fit.model.replace('_', '-').capitalize()} estimates"
    yield coefficient_table(
        study, "estimates", title, frame, list(columns.values()), cells, note + rest, bool(rest)
    ).explaining(
        "Cells are blank for the intercept, which is not penalised, and for a term that never enters."
    )


def _moving(study: Study[LassoFit]) -> slice:
    """The stretch of the path before it has all but reached its end, with every rule's choice in it."""
    lines, fit = study.once(per_deviation), study.fit
    left = np.abs(lines.to_numpy() - lines.to_numpy()[0]).max(axis=1)
    moving = lines.index[left > 0.005 * left.max()]
    if len(moving) < 10:
        return slice(None)
    return slice(min(moving[0], *(size / 3 for size in (fit.penalty, *fit.choices.values()))), None)


def path(study: Study[LassoFit]) -> Iterator[Content]:
    fit, entries = study.fit, study.once(_entries)
    if len(study.once(path_of)) < 3 or not len(entries):
        return
    lines = study.once(per_deviation).loc[_moving(study)]
    first = listing([study.term(name) for name in entries.index[:5]])
    caption = (
        "Each line is a coefficient, per standard deviation of its term. All start at zero, and enter one by "
        f"one as the penalty weakens: first {first}."
    ) + grey_lines(len(entries))
    order = by_size(lines)
    yield Figure(
        "path",
        "The path of the coefficients",
        caption,
        [traces(study, lines, order, fit.penalty, (AXIS, "Coefficient per SD"))],
    )


def selection(study: Study[LassoFit]) -> Iterator[Content]:
    fit, shares = study.fit, study.once(_shares)
    if isinstance(shares, str):
        yield Paragraph(f"There are no selection frequencies, because {shares}.", "aside")
        return
    if not shares.any():
        return
    top = shares.sort_values(ascending=False, kind="stable").iloc[:MOST_BARS]
    chosen, labels = top.index.isin(fit.selected), [study.once(full_names)[name] for name in top.index]

    def draw(axes: "Axes") -> None:
        for rows, name, shade in (
            (chosen, "Selected in this fit", BLUE),
            (~chosen, "Zero in this fit", GREY),
        ):
            if rows.any():
                heights, ends = np.flatnonzero(rows), 100 * top.to_numpy()[rows]
                marks.segments(axes, (0, ends), (heights, heights), shade, 1.0)
                axes.plot(
                    ends, heights, "o" if shade == BLUE else "s", ms=5, color=shade, label=name, clip_on=False
                )
        marks.rule(axes, x=100 * STABLE)
        marks.name_rows(axes, labels, 2.1)
        axes.set_xlim(0, 102)
        axes.set_xlabel("Half-samples that select the term (%)")

    caption = (
        f"The model was fitted again, at the same penalty, to {shares.attrs['resamples']} random halves of "
        f"the rows. A term to the left of {percent(STABLE, 0)} could well be absent from another sample's."
    )
    if len(shares) > MOST_BARS:
        caption += f" Shown are the {MOST_BARS} most frequent of {len(shares):,}."
    panel = Panel(
        draw, f"Selection frequencies, highest for {labels[0]}.", 5.2, marks.rows_height(len(top)) + 0.2
    )
    yield Figure(
        "selection",
        "How often each term is selected",
        " ".join([caption, *shares.attrs["notes"]]) + sampling(fit),
        [panel],
    )


def choice(study: Study[LassoFit]) -> Iterator[Content]:
    yield Section("penalty", "The choice of penalty", [*_validation(study), _elsewhere(study.fit)])
    yield Section("optimality", "Is it the minimum?", list(_optimality(study)))


def _validation(study: Study[LassoFit]) -> Iterator[Content]:
    fit = study.fit
    if not fit.choices:
        yield Paragraph(
            "No fold could be fitted, so BIC chose the penalty."
            if fit.rule
            else "The penalty was given, so nothing here shows that it predicts best. Leave it out, and "
            "cross-validation chooses one."
        )
        return
    error = "Mean squared error" if fit.family.is_least_squares else "Mean deviance"
    if len(study.once(path_of)) > 2:
        yield _validation_curve(study, error)
    along = fit.path
    rows: list[list[Cell]] = []
    for rule, name in RULES.items():
        size, mark = fit.choices[rule], "used" if rule == fit.rule else ""
        rows.append([name, size, *(along[key][size] for key in ("nonzero", "cv", "cv_se")), mark])
    columns = [
        Column("Rule", "text"),
        Column("λ", digits=3),
        Column("Terms", "count"),
        Column(error),
        Column("SE", digits=3),
    ]
    note = (
        "The one-SE rule takes the strongest penalty whose error is within one standard error of the minimum."
    )
    yield Table("rules", "What each rule would choose", [*columns, Column("In this fit", "text")], rows, note)


def _validation_curve(study: Study[LassoFit], error: str) -> Figure:
    fit, along = study.fit, study.once(path_of).loc[_moving(study)]
    x, mean, se = along.index.to_numpy(), along["cv"], along["cv_se"].fillna(0)
    best = fit.path.loc[fit.choices["cv"]]
    # At the full height of the curve, the band and the minimum would be lost in the line's own width.
    reach = max(8 * best["cv_se"].item(), 1.5 * (np.interp(fit.penalty, x, mean) - best["cv"].item()))
    ceiling = best["cv"].item() + reach if reach > 0 else np.inf

    def curve(axes: "Axes") -> None:
        penalty_axis(axes, x, fit.penalty, "")
        marks.band(axes, x, mean - se, mean + se, alpha=0.25)
        axes.plot(x, mean, color=BLUE)
        marks.rule(axes, y=best["cv"].item() + np.nan_to_num(best["cv_se"].item()))
        mark_choices(axes, {RULES[rule]: (size, mean) for rule, size in fit.choices.items()})
        if ceiling < (mean + se).max():
            floor = (mean - se).min()
            axes.set_ylim(floor - 0.06 * (ceiling - floor), ceiling)
        marks.name_axes(axes, AXIS, error)

    def count(axes: "Axes") -> None:
        penalty_axis(axes, x, fit.penalty, "")
        axes.step(x, along["nonzero"], where="mid", color=BLUE)
        if along["nonzero"].max() < 8:
            axes.set_yticks(range(int(along["nonzero"].max()) + 1))
        marks.name_axes(axes, AXIS, "Terms selected")

    even = ", stratified by outcome" if fit.family.is_binary and not fit.account.clusters else ""
    caption = (
        f"The error in predicting each of {fit.folds} folds from the others{even}, with a band of one "
        "standard error. The columns were scaled afresh without each fold. The horizontal line is the "
        "minimum plus one standard error, and the vertical one is this fit's λ."
    )
    if ceiling < mean.max():
        caption += " Far from its minimum the curve runs off the top."
    panels = [
        Panel(curve, "Cross-validated error against the penalty."),
        Panel(count, "Terms selected against the penalty."),
    ]
    return Figure("cross-validation", "Cross-validation across penalties", caption, panels)


def _elsewhere(fit: LassoFit) -> Table:
    size, ratio = fit.penalty, fit.l1_ratio
    l1, l2 = size * ratio, size * (1 - ratio) / fit.response_scale
    calls = {}
    if fit.family.is_least_squares:
        mix = f"ElasticNet(alpha={setting(l1 + l2)}, l1_ratio={setting(l1 / (l1 + l2 or 1))})"
        calls["scikit-learn"] = mix if l2 else f"Lasso(alpha={setting(l1)})"
    elif fit.family.is_binary and size:
        calls["scikit-learn"] = (
            f'LogisticRegression(C={setting(1 / (fit.nobs * size))}, l1_ratio={ratio:g}, solver="saga")'
        )
    calls["glmnet"] = f"alpha = {ratio:g}, lambda = {setting(size)}"
    return calls_table(f"λ = {brief(size, 3)} on other packages' scales", calls, scaling_note(fit))


def _optimality(study: Study[LassoFit]) -> Iterator[Content]:
    fit, table = study.fit, study.fit.optimality()
    yield Paragraph(
        "The objective is convex, so the estimates are its minimum if two conditions hold: each selected "
        "term's gradient equals the penalty's slope, and no other term's exceeds it."
    )
    chosen, bound = table.index.isin(fit.selected), table["bound"].iloc[0]
    pulls = table["gradient"].abs()[~chosen]
    facts = [("Objective", significant(fit.objective, 8)), ("Penalty's slope", significant(bound, 4))]
    if chosen.any():
        facts.append(
            (
                "Selected terms",
                f"each gradient is within {significant(table['violation'][chosen].max(), 2)} of it",
            )
        )
    if len(pulls):
        facts.append(
            (
                "Other terms",
                f"the largest gradient is {significant(pulls.max(), 4)}, for {study.term(pulls.idxmax())}",
            )
        )
    if fit.penalty:
        facts.append(
            ("Duality gap", f"{significant(fit.gap, 2)}, which bounds any further fall in the objective")
        )
    yield Facts(facts)
    if not bound:
        return
    x, y = fit.coefficients()["standardized"][table.index].to_numpy(), table["gradient"].to_numpy() / bound

    def draw(axes: "Axes") -> None:
        reach = 1.1 * np.abs(x).max() or 1.0
        axes.plot([-reach, 0, 0, reach], [-1, -1, 1, 1], color=GREY, lw=0.8, zorder=1.6)
        idle = np.unique(y[~chosen].round(2))
        for across, up, name, shade in (
            (x[chosen], y[chosen], "Selected", BLUE),
            (0 * idle, idle, "Zero", GREY),
        ):
            if len(up):
                marks.points(axes, across[:1000], up[:1000], shade, "o" if shade == BLUE else "s", name)
        marks.name_axes(axes, "Coefficient per SD", "Gradient ÷ penalty's slope")

    caption = (
        "At the minimum every term lies on the step. Those near a corner are about to enter or to leave."
    )
    yield Figure(
        "optimality",
        "The optimality conditions",
        caption,
        [Panel(draw, "Each term's gradient against its coefficient.", 4.6)],
    )
