"""Do a few rows decide the estimates?"""

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import LinstatError, SeparationError, listing
from linstat.diagnostics.evidence.examination import Unanswerable, require_residuals
from linstat.diagnostics.evidence.groups import (
    MATERIAL_CHANGE,
    MATERIAL_INFLATION,
    MATERIAL_SHIFT,
    Group,
    Pool,
    extreme_rows,
    widening,
)
from linstat.diagnostics.finding import Finding, Remedy
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import change, rows_named
from linstat.inference.influence import FULL_LEVERAGE, Deletion
from linstat.models.fit import Fit
from linstat.models.regression.fit import RegressionFit


def ask(fit: RegressionFit) -> Finding:
    require_residuals(fit, 4)
    block = extreme_rows(fit)
    lone = Deletion.of(fit.solution, block).leverage > FULL_LEVERAGE * fit.family.predictors
    alone = _alone(fit, block[lone]) if lone.any() else None
    if lone.all():
        assert alone
        return alone
    block = block[~lone] if alone else block
    found = _together(Pool(fit, block, Deletion.of(fit.solution, block)))
    return max(
        [found, alone or found], key=lambda f: (f.severity == "concern", f.severity == "note", f.consequence)
    )


def _together(pool: Pool) -> Finding:
    fit, groups, largest = pool.fit, [], (0.0, np.zeros(len(pool.block), dtype=bool), 0)
    suspects = pool.suspects()
    for gone in [suspects] * bool(suspects.any()) + list(pool.strongest()):
        shifts = np.abs(pool.shifts(gone))
        largest = max(largest, (shifts.max(), gone, int(shifts.argmax())), key=lambda entry: entry[0])
        noisy = gone is suspects and pool.inflation(pool.without(gone)) >= MATERIAL_INFLATION
        if shifts.max() < MATERIAL_SHIFT * (0.5 if gone is suspects else 1.2) and not noisy:
            continue
        try:
            groups.append(pool.group(gone))
        except SeparationError:
            return _separating(fit, pool.block[gone])
        except LinstatError as error:
            rows = rows_named(fit, pool.block.label[gone])
            raise Unanswerable(f"the refit without {rows} failed: {error}") from None
        if groups[-1].consequence >= 1:
            break
    worst = max(groups, key=lambda group: group.consequence, default=None)
    if worst and (worst.consequence >= 0.7 or (worst.outlying and worst.shifts.max() >= MATERIAL_SHIFT)):
        return _refitted(fit, worst)
    size, gone, which = largest
    if not gone.any():
        return Finding("ok", "Every row stands for too many observations to be a stray case.")
    if same := [group for group in groups if np.array_equal(group.rows.position, pool.block.position[gone])]:
        size, which = same[0].shifts.max(), int(same[0].shifts.argmax())
    count = np.count_nonzero(gone)
    most = f"the {count} most influential rows together" if count > 1 else "the most influential row"
    message = (
        f"Leaving out {most} moves no estimate by more than {'' if fit.family.is_least_squares else 'about '}"
        f"{size:.2f} {_unit(fit)} ({fit.estimate.labels[which]})."
    )
    return Finding("ok", message, plot={"positions": pool.block.position[gone]})


def _refitted(fit: RegressionFit, group: Group) -> Finding:
    before, after, rows = fit.estimate, group.refit.estimate, group.rows
    sizes = np.minimum(group.shifts, group.changes / MATERIAL_CHANGE)
    order = [j for j in np.argsort(-sizes)[:3] if sizes[j] >= 0.7 * sizes.max()]
    shift = group.shifts[order].max()
    moves = [
        f"{before.labels[j]} {'goes ' if j == order[0] else ''}{change(before.coef[j], after.coef[j])}"
        for j in order
    ]
    size = f"{'up to ' * (len(order) > 1)}{shift:.1f}" if shift < 100 else "over 100"
    message = f"Without {rows_named(fit, rows.label)}, {listing(moves)}: a shift of {size} {_unit(fit)}."
    if group.noise >= 1:
        factor = f"{group.inflation:,.1f}" if group.inflation < 1000 else "over 1,000"
        message += f" The residuals' standard deviation falls by a factor of {factor}."
    if group.consequence < 1 and group.changes.max() < MATERIAL_CHANGE:
        message += f" That is under {MATERIAL_CHANGE:.0%} of the estimate."
    elif group.outlying:
        message += f" The other rows cannot account for {'them' if len(rows) > 1 else 'it'}."
    columns = {
        "estimate": before.coef,
        "se": before.se,
        "estimate_without": after.coef,
        "se_without": after.se,
    }
    remedy = omitting(fit, rows)
    return Finding(
        "concern" if group.consequence >= 1 else "note",
        message,
        remedy,
        group.consequence,
        table=pd.DataFrame(columns | {"shift": group.shifts}, before.index),
        plot={"positions": rows.position},
        refit=group.refit,
    )


def omitting(fit: Fit, rows: Block) -> Remedy:
    """The same fit without these rows."""
    numbers, several = (rows.position + 1).tolist(), len(rows) > 1
    advice = (
        f"Check {'these rows' if several else 'this row'} for errors. If there are none, report both fits."
    )
    if rows_named(fit, rows.label[:1]) != f"row {numbers[0]}":
        advice += (
            f" The call gives {'their places' if several else 'its place'} in the table, counted from 1."
        )
    return Remedy(advice, Call.of(fit).changed(omit=tuple(numbers)))


def _unit(fit: RegressionFit) -> str:
    return (
        "overdispersion-adjusted standard errors" if widening(fit, fit.solution) > 1.1 else "standard errors"
    )


def _separating(fit: RegressionFit, rows: Block) -> Finding:
    message = (
        f"The estimates are finite only because of {rows_named(fit, rows.label)}: in the other rows some "
        "outcomes are predicted perfectly."
    )
    remedy = Remedy("Firth's penalty steadies such estimates.", Call.of(fit).changed({"firth": True}))
    return Finding("note", message, remedy, 0.9, plot={"positions": rows.position})


def _alone(fit: RegressionFit, rows: Block) -> Finding:
    """Rows of leverage 1. A level with one row is to be expected; a slope that rests on one row is not."""
    design, solution = fit.design, fit.solution
    unit = solution.model.to_design[: len(design.names)] @ solution.root
    pulls = solution.model.basis.panel(rows).array() @ solution.root[: solution.model.basis.rank]
    shares = np.abs(pulls @ unit.T) / np.outer(
        *(np.linalg.norm(v, axis=1).clip(1e-300) for v in (pulls, unit))
    )
    terms = [term for term in design.terms if shares[:, term.span].max() > 0.1] or design.terms
    numeric = [
        term.label
        for term in terms
        if term.label in design.variables
        and design.variables[term.label].levels is None
        and term.label not in design.references
        and not np.isin(rows.columns[term.label], (0, 1)).all()
    ]
    several = len(rows) > 1
    message = (
        f"The estimate for {listing(numeric or [term.label for term in terms])} rests "
        f"{'' if numeric else 'in part '}on {rows_named(fit, rows.label)} alone (leverage 1): the fit "
        f"passes through {'them' if several else 'it'} whatever the response, and no other row can confirm "
        "it."
    )
    advice = "Collect more rows like these, or merge rare levels. Without them the estimate does not exist."
    omit = tuple(int(position) + 1 for position in rows.position)
    call = Call.of(fit).changed(omit=omit) if numeric else None
    plot = {"positions": rows.position}
    return Finding(
        "concern" if numeric else "note", message, Remedy(advice, call), 10.0 if numeric else 0.5, plot=plot
    )
