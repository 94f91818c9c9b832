"""Do a few rows decide the estimates?

Rows that pull the same way hide one another from measures of one row at a time. So groups are deleted
together: first the rows that the rest of the data cannot explain, then simply the most influential few.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.block import Block, scaled
from linstat.core.errors import LinstatError, SeparationError, listing
from linstat.core.types import Array
from linstat.diagnostics.commands import Call
from linstat.diagnostics.examination import EVIDENCE, Unanswerable, once, require_residuals
from linstat.diagnostics.finding import Finding, Remedy
from linstat.diagnostics.totals import EXTREME, totals_of
from linstat.diagnostics.wording import change, rows_named, slopes
from linstat.inference.influence import FULL_LEVERAGE, Deletion
from linstat.models.regression import RegressionFit
from linstat.solvers.solution import Solution

MATERIAL_SHIFT = 1.0
"""Standard errors by which outlying rows must move an estimate. Other rows must move it twice as far,
and three of them further still."""
MATERIAL_CHANGE = 0.05
"""The share of itself by which it must move too, since a large table's standard errors are next to nothing."""
SURPRISE = 3.5
"""Standard deviations by which that shift must exceed what deleting such rows does by chance."""


@dataclass(frozen=True, eq=False)
class Group:
    """Rows deleted together, and the fit without them."""

    rows: Block
    refit: RegressionFit
    shifts: Array
    """Of each coefficient that readers care about, in the larger of its two standard errors."""
    changes: Array
    """The same, as shares of the estimates."""
    outlying: bool
    """Whether they lie further from the refit than chance allows."""
    surprise: float

    @property
    def consequence(self) -> float:
        sizes = self.shifts / MATERIAL_SHIFT / (1 if self.outlying else max(2, 0.85 * len(self.rows)))
        size = np.minimum(sizes, self.changes / MATERIAL_CHANGE).max()
        return float(size if self.outlying else min(size, self.surprise / SURPRISE))


@dataclass(frozen=True, eq=False)
class Pool:
    """The most extreme rows, and cheap fits without any of them."""

    fit: RegressionFit
    block: Block
    deletion: Deletion

    @property
    def counts(self) -> Array:
        return scaled(np.ones(len(self.block)), self.block.count)

    def without(self, gone: Array) -> Solution:
        """Exact for least squares, and one Newton step otherwise."""
        solution, family, block = self.fit.solution, self.fit.family, self.block
        panel, eta, mass = self.deletion.panel, self.deletion.eta, scaled(1.0 * gone, block.mass)
        # A trace of the rows stays, in case they alone determine a coefficient.
        information = solution.information - panel.gram(scaled(family.information(eta), mass)) * (1 - 1e-9)
        score = panel.back(scaled(family.expand(block.y, eta).score, mass)).ravel("F")
        left = replace(solution, information=information, nobs=solution.nobs - int(self.counts @ gone))
        step = left.root @ (score @ left.root)
        square = solution.pearson - mass @ family.pearson(block.y, eta) ** 2 - score @ step
        result = replace(left, gamma=solution.gamma - step, pearson=max(square, 1e-12 * solution.pearson))
        vars(result)["root"] = left.root  # the cached factor, which a wide model is slow to find again
        return result

    def misfit(self, solution: Solution) -> Array:
        """The p-value of each row under a fit without it, allowing for that fit's own error."""
        model, block = solution.model, self.block
        family, m = model.family, model.family.predictors
        with np.errstate(all="ignore"):  # a prediction far outside the family's range is a misfit too
            panel, eta = model.predictor(block, solution.gamma)
            variance = model.variance(panel, solution.bread).reshape(-1, m, m)
            doubts = [
                np.einsum("nab,nba->n", family.information(at).reshape(-1, m, m), variance)
                for at in (eta, self.deletion.eta)
            ]
            square = scaled(family.deviance(block.y, eta), block.precision)
            square /= 1 + scaled(np.fmax(*doubts), block.precision)
        if self.fit.design.response.levels:
            return special.chdtrc(m, np.nan_to_num(square))
        statistic = np.nan_to_num(square, nan=np.inf).clip(max=1e30 * (scale := self.dispersion(solution)))
        return special.fdtrc(1, max(solution.residual_df, 1), statistic / scale)

    def dispersion(self, solution: Solution) -> float:
        """Counts that all vary too much are another question's, and make no row an outlier."""
        if self.fit.design.response.levels:
            return 1.0
        least = 1e-20 * self.fit.solution.dispersion if self.fit.family.has_dispersion else 1
        return max(solution.pearson / max(solution.residual_df, 1), least)

    def suspects(self) -> Array:
        """Delete them all, then take back the rows that the rest explains, until none is left to take."""
        gone = self.counts <= self.fit.nobs / 10
        while gone.any():
            p = self.misfit(self.without(gone))
            still = gone & (
                p < 10 * EVIDENCE / self.fit.nobs ** (1 if self.fit.family.is_least_squares else 0.8)
            )
            if (still == gone).all():
                break
            gone = still
        return gone if self.counts @ gone <= self.fit.nobs / 4 else np.zeros_like(gone)

    def strongest(self) -> Iterator[Array]:
        """The most influential row; then it and the most influential of the rest; up to three."""
        gone, solution = np.zeros(len(self.block), dtype=bool), self.fit.solution
        most = min(max(self.fit.nobs // 15, 1), 3)
        for _ in range(most):
            with np.errstate(all="ignore"):
                moved = np.nan_to_num(Deletion.of(solution, self.block).moved) * self.counts**2
            moved[gone | (self.counts + self.counts @ gone > most)] = 0
            if not moved.any():
                return
            gone = gone | (np.arange(len(gone)) == moved.argmax())
            yield gone
            solution = self.without(gone)

    def shifts(self, gone: Array) -> Array:
        """Roughly how many standard errors each coefficient moves."""
        estimate, to_design = self.fit.estimate, self.fit.solution.model.to_design
        without = self.without(gone)
        moves = to_design @ (without.gamma - estimate.solution.gamma)
        return np.nan_to_num(moves / estimate.se) * slopes(self.fit) / _widening(self.fit, without)

    def group(self, gone: Array) -> Group:
        """Refit without these rows. Raises what the fit raises."""
        fit, rows = self.fit, self.block[gone]
        position = rows.position
        refit = fit.refit(fit.rows.where(lambda part: ~np.isin(part.position, position)))
        before, after = fit.estimate, refit.estimate
        moves = np.nan_to_num(np.abs(after.coef - before.coef)) * slopes(fit)
        shifts = np.nan_to_num(moves / np.fmax(before.se, after.se))
        dispersion = self.dispersion(refit.solution)
        shifts /= _widening(fit, refit.solution)
        worst = shifts.argmax()
        variances = [np.sum((s.model.to_design[worst] @ s.root) ** 2) for s in (refit.solution, fit.solution)]
        chance = np.sqrt(max(variances[0] - variances[1], 0) * dispersion)
        changes = moves / np.nan_to_num(np.abs(before.coef)).clip(1e-100)
        # Deleting several of the worst rows flatters the rest, so the bar rises with their number.
        bar = EVIDENCE / fit.nobs / min(len(rows), 4) ** 2.5
        outlying = bool(self.misfit(refit.solution)[gone].min() < bar)
        return Group(rows, refit, shifts, changes, outlying, moves[worst] / chance if chance else np.inf)


@once
def extreme_rows(fit: RegressionFit) -> Block:
    """The rows of most influence, leverage or misfit, among all."""
    count = min(max(min(fit.nobs, fit.solution.residual_df) // 5, 1), EXTREME)
    return fit.rows.take(totals_of(fit).extremes.top(count).position)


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
        if shifts.max() < MATERIAL_SHIFT * (0.5 if gone is suspects else 1.2):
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
    order = [j for j in np.argsort(-group.shifts)[:3] if group.shifts[j] >= 0.7 * group.shifts.max()]
    moves = [
        f"{before.labels[j]} {'goes ' if j == order[0] else ''}{change(before.coef[j], after.coef[j])}"
        for j in order
    ]
    message = (
        f"Without {rows_named(fit, rows.label)}, {listing(moves)}: a shift of "
        f"{'up to ' * (len(order) > 1)}{group.shifts.max():,.1f} {_unit(fit)}."
    )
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
    remedy = Remedy(
        f"Check {'these rows' if len(rows) > 1 else 'this row'} for errors. If there are none, report both fits.",
        Call.of(fit).changed(omit=tuple(int(position) + 1 for position in rows.position)),
    )
    return Finding(
        "concern" if group.consequence >= 1 else "note",
        message,
        remedy,
        group.consequence,
        table=pd.DataFrame(columns | {"shift": group.shifts}, before.index),
        plot={"positions": rows.position},
        refit=group.refit,
    )


def _widening(fit: RegressionFit, solution: Solution) -> float:
    """Counts that all vary too much have standard errors too small to measure a shift by."""
    if fit.family.has_dispersion or fit.design.response.levels or fit.covariance.is_robust:
        return 1.0
    return max(solution.pearson / max(solution.residual_df, 1), 1) ** 0.5


def _unit(fit: RegressionFit) -> str:
    return (
        "overdispersion-adjusted standard errors" if _widening(fit, fit.solution) > 1.1 else "standard errors"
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
        f"The estimate for {listing(numeric or [term.label for term in terms])} rests {'' if numeric else 'in part '}on "
        f"{rows_named(fit, rows.label)} alone (leverage 1): the fit passes through {'them' if several else 'it'} "
        "whatever the response, and no other row can confirm it."
    )
    advice = "Collect more rows like these, or merge rare levels. Without them the estimate does not exist."
    omit = tuple(int(position) + 1 for position in rows.position)
    call = Call.of(fit).changed(omit=omit) if numeric else None
    plot = {"positions": rows.position}
    return Finding(
        "concern" if numeric else "note", message, Remedy(advice, call), 10.0 if numeric else 0.5, plot=plot
    )
