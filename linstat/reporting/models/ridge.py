"""What a ridge report adds: estimates beside the unpenalised ones, the traces, and the choice of k."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from linstat.core.errors import LinstatError
from linstat.models.penalised.ridge import RidgeFit
from linstat.models.regression.solving import estimate_on
from linstat.reporting.content import Cell, Column, Content, Figure, Panel, Paragraph, Section, Table
from linstat.reporting.figures import marks
from linstat.reporting.figures.estimates import Record, coefficient_table, precise
from linstat.reporting.figures.style import PALETTE, colour
from linstat.reporting.models.penalised import (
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
from linstat.reporting.prose.numbers import brief, fixed
from linstat.reporting.prose.wording import scale
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

RULES = {
    "gcv": ("GCV", "Generalised cross-validation"),
    "loo": ("LOO", "Leave-one-out"),
    "hkb": ("HKB", "Hoerl, Kennard and Baldwin"),
    "lw": ("LW", "Lawless and Wang"),
}
K_AXIS = "k (more shrinkage to the right)"


def estimates(study: Study[RidgeFit]) -> Iterator[Content]:
    fit, frame = study.fit, study.fit.coefficients()
    yield Paragraph(
        f"Ridge accepts some bias in return for lower variance. At {chosen_text(fit, 'k', fit.k)}, the "
        f"{len(frame):,} coefficients amount to {fixed(fit.effective_df, 1)} degrees of freedom."
    )
    plain = "OLS" if fit.family.is_least_squares else "Unpenalised"
    columns = [Column(name, group="Ridge") for name in ("Estimate", "SE", "Per SD")]
    columns.append(Column("VIF", digits=3, group="Ridge"))
    note = (
        f"On the scale of {scale(study).units}. Ridge's standard errors measure spread and ignore bias, "
        f"so no interval or p-value follows from them. {PER_SD}"
    )
    if beside := _unpenalised(study):
        frame["plain_estimate"], frame["plain_se"] = beside
        columns += [Column(name, group=plain) for name in ("Estimate", "SE")]
    elif fit.k:
        note += " There is no unpenalised fit to set beside it: that is undefined here, or too large to add."

    def cells(row: Record) -> list[Cell]:
        ours: list[Cell] = [
            *precise(row, "estimate", "se"),
            *(None if np.isnan(row[key]) else row[key] for key in ("standardized", "vif")),
        ]
        if beside:
            ours += precise({"estimate": row["plain_estimate"], "se": row["plain_se"]}, "estimate", "se")
        return ours

    frame, rest = largest(frame)
    yield coefficient_table(
        study, "estimates", "Ridge estimates", frame, columns, cells, note + rest, bool(rest)
    ).explaining("Cells are blank for a column that does not vary, such as the intercept.")


def _unpenalised(study: Study[RidgeFit]) -> tuple[np.ndarray, np.ndarray] | None:
    fit, width = study.fit, len(study.fit.beta)
    if not fit.k or fit.dataset is None or width >= fit.nobs or not study.affords(width**2 / 40, 1):
        return None
    try:
        estimate = estimate_on(fit.dataset, fit.family)
    except LinstatError:
        return None
    return (estimate.coef, estimate.se) if estimate.known.all() else None


def _moving(study: Study[RidgeFit]) -> slice:
    """The stretch of the path in which anything happens, with every rule's choice in it."""
    path, fit = study.once(path_of), study.fit
    if len(path) < 10:
        return slice(None)
    df, ks = path["effective_df"].to_numpy(), path.index.to_numpy()
    moving = ks[(df < df[0] - 0.01) & (df > df[-1] + 0.05)]
    marked = [k for k in (fit.k, *fit.choices.values()) if k]
    if len(moving) < 10:
        return slice(None)
    return slice(
        min(moving[0], *(k / 3 for k in marked), np.inf), max(moving[-1], *(k * 3 for k in marked), 0)
    )


def trace(study: Study[RidgeFit]) -> Iterator[Content]:
    fit, shown = study.fit, _moving(study)
    lines = study.once(per_deviation).loc[shown]
    if len(lines) < 3 or not lines.to_numpy().any():
        return
    order = by_size(lines)
    grey = grey_lines(len(order))
    caption = (
        "Each line is a coefficient, per standard deviation of its term. Lines that swing or change sign as "
        f"the penalty grows belong to collinear terms.{grey}"
    )
    yield Figure(
        "ridge-trace",
        "The ridge trace",
        caption,
        [traces(study, lines, order, fit.k, (K_AXIS, "Coefficient per SD"), rising=True)],
    )
    inflation = study.once(path_of)["vif"].loc[shown].iloc[:, int(fit.design.layout.intercept) :]
    caption = (
        "Each coefficient's variance, as a multiple of what it would be with no penalty and no correlation "
        "between terms. Above 10 an estimate is unstable; below 1 its stability comes with bias."
    )
    if not fit.family.is_least_squares:
        caption += " The rows' weights are held at this fit's."
    panel = traces(
        study,
        inflation.clip(lower=1e-300),
        order,
        fit.k,
        (K_AXIS, "Variance inflation factor"),
        log=True,
        rising=True,
    )

    def draw(axes: "Axes") -> None:
        highest = np.nanmax(inflation.to_numpy()[:, order])
        axes.set_yscale("log")
        axes.set_ylim(min(highest / 1e3, 0.03), highest * 2)
        for height in (1, 10)[: 1 + (highest > 5)]:
            marks.rule(axes, y=height)
        panel.draw(axes)

    yield Figure("vif-trace", "The VIF trace", caption, [Panel(draw, panel.alt, panel.width, panel.height)])


def choice(study: Study[RidgeFit]) -> Iterator[Content]:
    yield Section("penalty", "The choice of k", [*_figures(study), *_rules(study), _elsewhere(study.fit)])


def _figures(study: Study[RidgeFit]) -> Iterator[Figure]:
    path = study.once(path_of).loc[_moving(study)]
    if len(path) >= 3:
        yield _criteria(study.fit, path)
        yield _shrinkage(study.fit, path)


def _criteria(fit: RidgeFit, path: pd.DataFrame) -> Figure:
    choices = {short: fit.choices[rule] for rule, (short, _) in RULES.items() if rule in fit.choices}
    close = _near_minimum(path, [fit.k, *choices.values()])
    curves, name = {"LOO": close["loo"]}, "Mean deviance"
    caption = (
        "The error in predicting a row from the others; lower is better. "
        "Markers show each rule's k, as the table below names them."
    )
    if fit.family.is_least_squares:
        curves["GCV"], name = close["gcv"], "Mean squared error"
    else:
        caption += " Each row's own fit is approximated by one Newton step."

    def draw(axes: "Axes") -> None:
        penalty_axis(axes, close.index.to_numpy(), fit.k, rising=True)
        for place, curve in enumerate(curves.values()):
            axes.plot(curve.index, curve, color=colour(place))
        mark_choices(axes, {rule: (k, curves.get(rule, curves["LOO"])) for rule, k in choices.items()})
        if len(curves) > 1:
            marks.label_ends(axes, [curve.iloc[-1] for curve in curves.values()], list(curves), PALETTE[:2])
        marks.name_axes(axes, K_AXIS, name)

    return Figure(
        "criteria", "Cross-validation across k", caption, [Panel(draw, f"{name} against k.", 5.2, 2.9)]
    )


def _near_minimum(path: pd.DataFrame, marked: list[float]) -> pd.DataFrame:
    """Far from its minimum a criterion climbs so high that the minimum would be lost to view."""
    errors = path["loo"]
    rise = max(errors.iloc[0] - errors.min(), 0.02 * errors.min())
    last_near = errors.index[errors <= errors.min() + 3 * rise].max()
    return path.loc[: max(last_near, 2 * max(marked), path.index[2])]


def _shrinkage(fit: RidgeFit, path: pd.DataFrame) -> Figure:
    def panel(key: str, name: str) -> Panel:
        def draw(axes: "Axes") -> None:
            penalty_axis(axes, path.index.to_numpy(), fit.k, "", rising=True)
            axes.plot(path.index, path[key], color=colour(0))
            marks.name_axes(axes, K_AXIS, name)

        return Panel(draw, f"{name} against k.")

    caption = (
        "A stronger penalty always fits these rows worse, and spends fewer degrees of freedom. "
        "The dashed line is this fit's k."
    )
    panels = [panel("loglik", "Log-likelihood"), panel("effective_df", "Effective df")]
    return Figure("shrinkage", "Fit and complexity across k", caption, panels)


def _rules(study: Study[RidgeFit]) -> Iterator[Content]:
    fit, path = study.fit, study.fit.path
    if len(path) < 2:
        return
    ks = path.index.to_numpy()
    errors = {"gcv": "GCV", "loo": "Leave-one-out MSE"}
    if not fit.family.is_least_squares:
        errors = {"loo": "Leave-one-out deviance"}
    rows: list[list[Cell]] = []
    for rule, (short, name) in RULES.items():
        if (k := fit.choices.get(rule)) is not None:
            along = [np.interp(k, ks, path[key], np.nan, np.nan) for key in ("effective_df", *errors)]
            along = [fit.effective_df, *(fit.criteria[key] for key in errors)] if k == fit.k else along
            rows.append([f"{name} ({short})", k, *along, "used" if rule == fit.rule else ""])
    columns = [
        Column("Rule", "text"),
        Column("k", digits=3),
        Column("Effective df", decimals=1),
        *(Column(name, digits=5) for name in errors.values()),
    ]
    note = "Values between the grid's are interpolated. " if "hkb" in fit.choices else ""
    note += f"The grid has {len(ks):,} values, from {brief(ks[0], 2)} to {brief(ks[-1], 2)}."
    table = Table(
        "rules", "What each rule would choose", [*columns, Column("In this fit", "text")], rows, note
    )
    yield table.explaining("A dash marks a k that lies beyond the grid.")


def _elsewhere(fit: RidgeFit) -> Table:
    k, n = fit.k, fit.nobs
    theirs = {
        "gaussian": f"Ridge(alpha={setting(n * k)})",
        "binomial": f"LogisticRegression(C={setting(1 / (n * k)) if k else 'np.inf'})",
        "poisson": f"PoissonRegressor(alpha={setting(k)})",
    }[fit.family.name]
    spread = np.sqrt(fit.null.deviance / n) if fit.family.is_least_squares else 1.0
    calls = {"scikit-learn": theirs, "glmnet": f"alpha = 0, lambda = {setting(k * spread)}"}
    return calls_table(f"k = {brief(k, 3)} on other packages' scales", calls, scaling_note(fit))
