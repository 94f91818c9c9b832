"""Do a few rows drive the estimates?"""

from contextlib import suppress

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import LinstatError, SeparationError, listing
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import Unanswerable, refit_without, require_residuals, rows_of
from linstat.diagnostics.evidence.groups import (
    MATERIAL_CHANGE,
    MATERIAL_INFLATION,
    MATERIAL_SHIFT,
    Group,
    Pool,
    extreme_rows,
    widening,
)
from linstat.diagnostics.finding import NO_REMEDY, Finding, Remedy, Severity, severity
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import Move, crosses_threshold, p_change, row_names, rows_named, slopes
from linstat.inference.influence import FULL_LEVERAGE, Deletion
from linstat.models.abilities import has_glm_residuals
from linstat.models.fit import Fit
from linstat.models.parametric import ParametricFit
from linstat.models.regression.fit import RegressionFit
from linstat.solvers.linear import lengths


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
    """Cheap approximations choose the groups to delete, and all that is said comes from their refits."""
    fit, groups = pool.fit, []
    for gone in _worth_refitting(pool):
        try:
            groups.append(pool.group(gone))
        except SeparationError:
            return _separating(fit, pool.block[gone])
        except LinstatError as error:
            rows = rows_named(fit, pool.block[gone])
            raise Unanswerable(f"the refit without {rows} failed: {error}") from None
        if groups[-1].consequence >= 1:
            break
    return judged(fit, groups)


def judged(fit: ParametricFit, groups: list[Group]) -> Finding:
    """The finding that these refits support."""
    if not groups:
        return Finding("ok", "Every row stands for too many observations to be an outlier.")
    worst = max(groups, key=lambda group: group.consequence)
    if worst.consequence >= 0.7 or (worst.outlying and worst.shifts.max() >= MATERIAL_SHIFT):
        return _notable(fit, worst)
    return _slight(fit, max(groups, key=lambda group: _slope_shifts(fit, group).max()))


def _worth_refitting(pool: Pool) -> list[Array]:
    """The groups that seem to move an estimate far, or else the one that seems to move it most."""
    suspects, promising, others = pool.suspects(), [], []
    if suspects.any():
        shift = np.abs(pool.shifts(without := pool.without(suspects))).max()
        if shift >= 0.5 * MATERIAL_SHIFT or pool.inflation(without) >= MATERIAL_INFLATION:
            promising.append(suspects)
    for gone, without in pool.strongest():
        others.append((shift := np.abs(pool.shifts(without)).max(), gone))
        if shift >= 1.2 * MATERIAL_SHIFT:
            promising.append(gone)
    if others:
        shift, gone = max(others, key=lambda pair: pair[0])
        if shift < 1.2 * MATERIAL_SHIFT and not any(np.array_equal(gone, known) for known in promising):
            promising.append(gone)
    return promising


def _shifts(fit: ParametricFit, group: Group) -> Array:
    """In the fit's standard errors, or the refit's where it has none."""
    before, after = fit.estimate, group.refit.estimate
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.abs(after.coef - before.coef) / np.where(before.se > 0, before.se, after.se)


def _slope_shifts(fit: ParametricFit, group: Group) -> Array:
    return np.nan_to_num(_shifts(fit, group)) * slopes(fit)


def _comparison(fit: ParametricFit, group: Group) -> pd.DataFrame:
    """The two fits side by side."""
    columns: dict[str, Array] = {}
    for suffix, each in (("", fit), ("_without", group.refit)):
        table = each.coefficients()
        columns |= {key + suffix: table[key].to_numpy() for key in ("estimate", "se", "p")}
    return pd.DataFrame(columns | {"shift": _shifts(fit, group)}, fit.estimate.index)


def _crossing(table: pd.DataFrame) -> Array:
    return crosses_threshold(table["p"].to_numpy(), table["p_without"].to_numpy())


def _quoted(fit: ParametricFit, table: pd.DataFrame, quoted: list[int]) -> tuple[Move, ...]:
    after = table["estimate_without"].to_numpy()
    return tuple(Move.of(fit.estimate, j, after[j], "goes" if j == quoted[0] else "") for j in quoted)


def _moves(fit: ParametricFit, table: pd.DataFrame, quoted: list[int]) -> str:
    """These rows of the comparison, in words."""
    labels, rows, crossing = fit.estimate.labels, {j: table.iloc[j] for j in quoted}, _crossing(table)
    moves = map(str, _quoted(fit, table, quoted))
    shift = np.nan_to_num([row["shift"] for row in rows.values()]).max()
    size = f"{shift:,.2f}" if len(quoted) == 1 else f"up to {shift:,.2f}"
    sentence = f"{listing(moves)}: a shift of {size} standard errors."
    tests = [p_change(labels[j], rows[j]["p"], rows[j]["p_without"]) for j in quoted if crossing[j]]
    return " ".join([sentence, *tests])


def _slight(fit: ParametricFit, group: Group) -> Finding:
    """Any small table has rows that move an estimate a little. It is a note if they overturn a test."""
    table = _comparison(fit, group)
    if table["shift"][slopes(fit)].isna().all():
        raise Unanswerable("the slopes have no standard errors to measure a shift by")
    shifts = _slope_shifts(fit, group)
    overturned = shifts * (_crossing(table) & (shifts >= MATERIAL_SHIFT / 2))
    quoted = [int(np.where(slopes(fit), shifts, -1).argmax())]
    if overturned.any() and overturned.argmax() not in quoted:
        quoted.append(int(overturned.argmax()))
    count = len(group.rows)
    rows = f"the {count} most influential rows" if count > 1 else "the most influential row"
    message = f"Without {rows}, {_moves(fit, table, quoted)}"
    if not overturned.any():
        return _finding(fit, "ok", message, NO_REMEDY, 0, group, table, quoted)
    remedy = Remedy("Treat that test as inconclusive. Nothing here is a reason to leave the rows out.")
    return _finding(fit, "note", message, remedy, group.consequence, group, table, quoted)


def _notable(fit: ParametricFit, group: Group) -> Finding:
    table, rows = _comparison(fit, group), group.rows
    sizes = np.where(slopes(fit), np.minimum(group.shifts, group.changes / MATERIAL_CHANGE), -1)
    quoted = [int(j) for j in np.argsort(-sizes)[:3] if sizes[j] >= 0.7 * sizes.max()]
    sentences = [f"Without {rows_named(fit, rows)}, {_moves(fit, table, quoted)}"]
    if group.outlying and fit.covariance.is_robust:
        sentences.append("Such rows widen the robust standard errors too, so the verdict uses the refit's.")
    if has_glm_residuals(group.refit) and (factor := widening(group.refit, group.refit.solution)) > 1.1:
        sentences.append(f"The verdict allows for overdispersion, which widens them {factor:,.1f} times.")
    if group.noise >= 1:
        fall = f"{group.inflation:,.1f}" if group.inflation < 1000 else "over 1,000"
        spread = (
            "residuals' standard deviation" if has_glm_residuals(group.refit) else "typical standard error"
        )
        sentences.append(f"The {spread} falls by a factor of {fall}.")
    if group.consequence < 1 and group.changes.max() < MATERIAL_CHANGE:
        sentences.append(f"That is under {MATERIAL_CHANGE:.0%} of the estimate.")
    elif group.outlying:
        sentences.append(f"The fit to the other rows does not predict {'them' if len(rows) > 1 else 'it'}.")
    remedy = omitting(fit, rows)
    if _is_constant(group.refit):
        sentences.append("The response is the same in all other rows.")
        remedy = Remedy("Check these rows for errors. If there are none, model whether a row is like them.")
    message, size = " ".join(sentences), group.consequence
    return _finding(fit, severity(size), message, remedy, size, group, table, quoted)


def _is_constant(fit: ParametricFit) -> bool:
    rows = rows_of(fit)
    first = rows.glimpse(1).y[0]
    return not rows.sum(lambda block: np.count_nonzero(block.y != first))


def _finding(
    fit: ParametricFit,
    verdict: Severity,
    message: str,
    remedy: Remedy,
    consequence: float,
    group: Group,
    table: pd.DataFrame,
    quoted: list[int],
) -> Finding:
    table = table.assign(quoted=np.isin(np.arange(len(table)), quoted))
    plot, moves = {"positions": group.rows.position}, _quoted(fit, table, quoted)
    return Finding(
        verdict, message, remedy, consequence, table=table, plot=plot, refit=group.refit, moves=moves
    )


def omitting(fit: Fit, rows: Block) -> Remedy:
    """The same fit without these rows."""
    numbers, several = (rows.position + 1).tolist(), len(rows) > 1
    advice = (
        f"Check {'these rows' if several else 'this row'} for errors. If there are none, report both fits."
    )
    if row_names(fit, rows) != list(map(str, numbers)):
        advice += (
            f" The call gives {'their places' if several else 'its place'} in the table, counted from 1."
        )
    return Remedy(advice, Call.of(fit).changed(omit=tuple(numbers)))


def _separating(fit: RegressionFit, rows: Block) -> Finding:
    message = (
        f"The estimates are finite only because of {rows_named(fit, rows)}: in the other rows some "
        "outcomes are predicted perfectly."
    )
    remedy = Remedy("Firth's penalty stabilises such estimates.", Call.of(fit).changed({"firth": True}))
    return Finding("note", message, remedy, 0.9, plot={"positions": rows.position})


def _alone(fit: RegressionFit, rows: Block) -> Finding:
    """Rows of leverage 1. A level with one row is to be expected; a slope that rests on one row is not."""
    design, solution = fit.design, fit.solution
    model, factor = solution.model, solution.root
    unit = model.to_design[: len(design.names)] @ factor
    pulls = model.basis.design_matrix(rows).array() @ factor[: model.basis.rank]
    shares = np.abs(pulls @ unit.T) / np.outer(*(lengths(each).clip(1e-300) for each in (pulls, unit)))
    terms = [term for term in design.terms if shares[:, term.span].max() > 0.1] or design.terms
    numeric = [
        term.label
        for term in terms
        if term.label in design.variables
        and design.variables[term.label].levels is None
        and term.label not in design.references
        and not np.isin(rows.columns[term.label], (0, 1)).all()
    ]
    names, extent = (numeric, "rests") if numeric else ([term.label for term in terms], "rests in part")
    message = (
        f"The estimate for {listing(names)} {extent} on {rows_named(fit, rows)} alone (leverage 1): "
        f"the fit passes through {'them' if len(rows) > 1 else 'it'} whatever the response, and no other "
        "row can confirm it."
    )
    advice = "Collect more rows like these, or merge rare levels. Without them the estimate does not exist."
    plot = {"positions": rows.position}
    refit = None
    with suppress(LinstatError):  # the other rows may be too few to fit
        refit = refit_without(fit, rows.position)
    if not numeric:
        return Finding("note", message, Remedy(advice), 0.5, plot=plot, refit=refit)
    call = Call.of(fit).changed(omit=tuple((rows.position + 1).tolist())) if refit else None
    return Finding("concern", message, Remedy(advice, call), 10.0, plot=plot, refit=refit)
