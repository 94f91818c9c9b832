"""Cross-checks of ridge, the lasso and the elastic net: by statsmodels where it can, else by brute force."""

from collections.abc import Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from linstat.core.errors import LinstatError
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.models.abilities import has_selection
from linstat.models.penalised.fit import PenalisedFit
from linstat.models.penalised.lasso_fit import LassoFit
from linstat.models.penalised.lasso_path import solve_lasso
from linstat.models.penalised.ridge import RidgeFit
from linstat.verification.audit.noise import UNIT
from linstat.verification.check import TOLERANCE, Check, compared, not_comparable
from linstat.verification.crosscheck.peer_penalised import PenalisedProblem, condition, solve
from linstat.verification.crosscheck.peer_regression import NoReference, quietly
from linstat.verification.crosscheck.sample import SAMPLE_ROWS, on_sample, sample_of

MOST_CELLS = 6_000_000
MOST_SIDE = 1_000
"""Of the smaller of a design's two sides."""
DELETED_ROWS = 5
STOPPING = 1e-11
"""What linstat's iterative solvers may leave of a score, as a share of the response's spread."""


def checks(fit: RidgeFit | LassoFit) -> list[Check]:
    """Every quantity that a second solution can give."""
    found: list[Check] = []
    # statsmodels warns of overflow and of perfect prediction, neither of which troubles a penalised fit.
    with quietly():
        try:
            small = _small(fit)
            problem = PenalisedProblem.of(small)
            parts = (
                _lasso_parts(problem, small)
                if has_selection(small)
                else [_ridge(problem, cast(RidgeFit, small))]
            )
        except LinstatError as failure:
            return [not_comparable("Estimates", f"A sample of the rows could not be refitted. {failure}")]
        for part in parts:
            try:
                found.extend(part)
            except NoReference as failure:
                found.append(not_comparable("A second solution", str(failure)))
    return on_sample(found, small, fit)


def _small(fit: RidgeFit | LassoFit) -> RidgeFit | LassoFit:
    width = len(fit.beta)
    most = min(SAMPLE_ROWS if width <= MOST_SIDE else MOST_SIDE, max(MOST_CELLS // width, 50))
    if fit.rows.size <= most:
        return fit
    rows = Rows.of(sample_of(fit, most))
    if not has_selection(fit):
        return fit.refit(rows)
    return replace(
        fit, **solve_lasso(fit.dataset_of(rows), fit.family, fit.options | {"grid": [fit.penalty]})
    )


def _estimates(problem: PenalisedProblem, b: Array, reason: str, noise: float) -> Iterator[Check]:
    fit: PenalisedFit = problem.fit
    sizes = problem.coefficient_sizes()
    yield compared("Estimates", fit.coef, problem.to_design(b), TOLERANCE, reason, scale=sizes, noise=noise)
    if fit.deviance <= 1e-12 * fit.null.deviance:
        yield not_comparable("Log-likelihood", "The fit is exact to within rounding.")
        return
    variance = ", with the variance at RSS/n" if fit.family.has_dispersion else ""
    reason = f"Its own, at its estimates{variance}."
    size, lost = max(abs(fit.loglik), fit.nobs), noise * np.sqrt(fit.null.deviance / fit.deviance)
    yield compared("Log-likelihood", fit.loglik, problem.loglik(b), TOLERANCE, reason, scale=size, noise=lost)


def _ridge(problem: PenalisedProblem, fit: RidgeFit) -> Iterator[Check]:
    columns, charged, n = problem.columns, problem.charged, fit.nobs
    free, turn, how = int(fit.design.layout.intercept), None, ""
    if (
        len(charged) > n + free
    ):  # the estimates lie in the span of the rows, and the penalty ignores a rotation
        turn = np.zeros((len(charged), n + free))
        turn[:free, :free], turn[free:, free:] = 1, np.linalg.qr(columns[:, free:].T)[0]
        columns, charged, how = (
            columns @ turn,
            charged[: n + free],
            ", with the columns rotated into their span",
        )
    pull, y = n * fit.k * charged, problem.block.y - problem.offset
    if fit.family.is_least_squares:
        b, information = _augmented(columns, pull, y), columns.T @ columns
        how = f"Its OLS with a row of √(nk) added for each penalised column{how}."
    else:
        b, information = problem.minimum(columns, pull, 0 * pull)
        how = f"Newton's method from zero on its GLM's score and Hessian, plus the penalty's{how}."
    bread = solve(information + np.diag(pull), np.eye(len(b)))
    noise = problem.noise * condition(information + np.diag(pull))
    every = b if turn is None else turn @ b
    yield from _estimates(problem, every, how, noise)

    mean, deviance = problem.mean(every), problem.deviance(every)
    weights, slack = problem.family.weights(mean), bread * pull
    root = (columns * np.sqrt(weights)[:, None]) @ bread
    leverage = np.einsum("ij,ij->i", root, columns) * np.sqrt(weights)
    reason = "The sum of its leverages, the intercept's share included."
    yield compared("Effective df", fit.effective_df, leverage.sum(), TOLERANCE, reason, noise=noise)
    if deviance <= 1e-12 * fit.null.deviance:
        return
    noise *= np.sqrt(fit.null.deviance / deviance)
    dispersion = deviance / (n - len(b) + np.sum(slack * slack.T)) if fit.family.has_dispersion else 1.0
    se = np.sqrt(
        dispersion * np.sum(problem.to_design(root.T if turn is None else turn @ root.T) ** 2, axis=1)
    )
    reason = "The sandwich of its information between inverses of the penalised information."
    # A sandwich far below the inverse information is what remains of larger terms.
    design = problem.to_design(np.eye(len(b)) if turn is None else turn)
    size = np.sqrt(dispersion * np.abs(np.sum(design @ bread * design, axis=1)))
    size = np.maximum(size, 1e-6 * problem.coefficient_sizes())
    yield compared("Standard errors", fit.se, se, TOLERANCE, reason, scale=size, noise=noise)
    if fit.family.is_least_squares and leverage.max() < 1 - 1e-7:
        residual, noise = problem.block.y - mean, noise / (1 - leverage.max())
        criteria = [np.mean((residual / (1 - h)) ** 2) for h in (leverage.mean(), leverage)]
        ours, reason = [fit.criteria["gcv"], fit.criteria["loo"]], "From its residuals and leverages."
        labels = ["GCV", "leave-one-out"]
        yield compared("Criteria for k", ours, criteria, TOLERANCE, reason, labels=labels, noise=noise)
        yield _deleted(
            problem, fit, columns, pull, np.argsort(-leverage, kind="stable")[:DELETED_ROWS], noise
        )


def _augmented(columns: Array, pull: Array, y: Array) -> Array:
    from statsmodels.regression.linear_model import OLS

    rows = np.vstack([columns, np.diag(np.sqrt(pull))])
    norms = np.linalg.norm(rows, axis=0)
    return OLS(np.append(y, 0 * pull), rows / norms, hasconst=False).fit(method="qr").params / norms


def _deleted(
    problem: PenalisedProblem, fit: RidgeFit, columns: Array, pull: Array, rows: Array, noise: float
) -> Check:
    y, seen, theirs = problem.block.y - problem.offset, fit.observations().iloc[rows], []
    for row in rows:
        others = np.delete(columns, row, axis=0)
        theirs.append(
            y[row] - columns[row] @ solve(others.T @ others + np.diag(pull), np.delete(y, row) @ others)
        )
    reason = f"The closed form, against a refit without each of the {len(rows)} rows of greatest leverage."
    ours, size = seen["residual"] / (1 - seen["leverage"]), np.maximum(np.abs(theirs), problem.size)
    name = "Leave-one-out residuals"
    return compared(name, ours, theirs, TOLERANCE, reason, against="brute force", scale=size, noise=noise)


def _lasso_parts(problem: PenalisedProblem, fit: LassoFit) -> list[Iterator[Check]]:
    strength = fit.penalty * problem.charged
    l1, l2 = strength * fit.l1_ratio, strength * (1 - fit.l1_ratio) / problem.unit
    return [
        _selected(problem, fit, l1, l2),
        _conditions(problem, fit, l1, l2),
        _its_solver(problem, fit, l1, l2),
        _folds(problem, fit),
    ]


def _selected(problem: PenalisedProblem, fit: LassoFit, l1: Array, l2: Array) -> Iterator[Check]:
    used, n = (problem.reported != 0) | (problem.charged == 0), len(problem.block)
    b, noise = np.zeros(len(used)), problem.noise
    if used.sum() > 2 * MOST_SIDE:
        raise NoReference(f"{used.sum():,} selected terms are too many for its dense matrices.")
    if used.any():
        slope = n * (l1 * np.sign(problem.reported))[used]
        b[used], information = problem.minimum(problem.columns[:, used], n * l2[used], slope)
        curvature = information + np.diag(n * l2[used])
        flattest = (curvature.diagonal() / problem.lengths[used] ** 2).min() / n * problem.unit / problem.size
        noise = (noise + STOPPING / min(flattest, 1)) * condition(curvature)
    how = (
        "Newton's method from zero on its GLM's score and Hessian, given the selected terms and their signs."
    )
    yield from _estimates(problem, b, how, noise)
    if used.any() and fit.l1_ratio < 1:
        theirs, reason = np.trace(solve(curvature, information)), "The sum of its leverages on those terms."
        yield compared(
            "Effective df", fit.effective_df, theirs, TOLERANCE, reason, scale=used.sum(), noise=noise
        )


def _conditions(problem: PenalisedProblem, fit: LassoFit, l1: Array, l2: Array) -> Iterator[Check]:
    b, y, n = problem.reported, problem.block.y, fit.nobs
    mean = problem.mean(b)
    score = (y - mean) @ problem.columns / n
    pull = score - l2 * b
    allowed = np.where(b == 0, np.clip(pull, -l1, l1), l1 * np.sign(b))
    reason = (
        "The score from its fitted means at linstat's estimates, against the nearest slope that the penalty "
        "allows. As the problem is convex, this shows that the right terms were selected."
    )
    sizes, name = problem.lengths * problem.size, "Optimality conditions"
    yield compared(name, pull, allowed, TOLERANCE, reason, scale=sizes, labels=fit.terms, noise=problem.noise)
    if not fit.penalty:
        return
    charged = problem.charged > 0

    def dual_at(share: float) -> float:
        conjugate = np.sum(np.maximum(share * np.abs(score) - l1, 0)[l2 > 0] ** 2 / (2 * l2[l2 > 0]))
        lost = problem.family.deviance(mean + (1 - share) * (y - mean), mean) / (2 * n) if share < 1 else 0.0
        return float(problem.deviance(b) / (2 * n) - lost + share * score[charged] @ b[charged] - conjugate)

    # The residual, shrunk until the lasso allows it. An elastic net allows it whole too, which is the
    # closer bound unless a column is so large that its quadratic penalty is next to nothing.
    dual = dual_at(1 / max(np.abs(score[charged] / l1[charged]).max(), 1))
    dual = max(dual, dual_at(1.0)) if fit.l1_ratio < 1 else dual
    size, reason = (
        fit.null.deviance / (2 * n),
        "The objective, against a lower bound on it from the dual problem.",
    )
    noise = (
        (problem.noise + STOPPING)
        * problem.size
        * (np.abs(b * charged) @ l1)
        * (problem.lengths / l1)[charged].max()
    )
    yield compared(
        "Duality gap",
        fit.objective,
        dual,
        TOLERANCE,
        reason,
        against="duality",
        scale=size,
        noise=noise / size,
    )


def _its_solver(problem: PenalisedProblem, fit: LassoFit, l1: Array, l2: Array) -> Iterator[Check]:
    from statsmodels.regression.linear_model import OLS

    name, live = "No better minimum", np.abs(problem.columns).max(axis=0) > 0
    if live.sum() > 60 or not fit.penalty:
        reason = (
            "Its coordinate descent is too slow for so many columns" if fit.penalty else "There is no penalty"
        )
        yield not_comparable(name, f"{reason}; the optimality conditions are checked instead.")
        return
    columns, b, y = problem.columns[:, live], np.zeros(len(live)), problem.block.y - problem.offset
    model = OLS(y, columns, hasconst=False) if fit.family.is_least_squares else problem.model(columns)
    # Each of its sweeps builds a model for every column.
    sweeps = int(
        np.clip(
            2e6 / (columns.shape[1] * (fit.nobs + 3000)) / (1 if fit.family.is_least_squares else 4), 2, 50
        )
    )
    try:
        share = l1[-1] / (l1[-1] + l2[-1])
        b[live] = model.fit_regularized(alpha=(l1 + l2)[live], L1_wt=share, maxiter=sweeps).params
    except (ValueError, RuntimeError):
        b[:] = np.nan
    if not np.isfinite(problem.deviance(b)):
        yield not_comparable(
            name, "Its fit_regularized failed; the optimality conditions are checked instead."
        )
        return
    theirs, ours = (
        problem.deviance(at) / (2 * fit.nobs) + l1 @ np.abs(at) + l2 @ at**2 / 2
        for at in (b, problem.reported)
    )
    size = fit.null.deviance / (2 * fit.nobs)
    reason = (
        "The objective at linstat's estimates, against the lower of that and what its fit_regularized "
        f"reaches with the intercept free ({theirs:.10g}). It may stop short, so only a lower value counts."
    )
    yield compared(name, ours, np.minimum(ours, theirs), TOLERANCE, reason, scale=size, noise=problem.noise)


def _folds(problem: PenalisedProblem, fit: LassoFit) -> Iterator[Check]:
    name, block = "Cross-validated deviance", problem.block
    if not fit.folds:
        return
    if fit.folds * problem.columns.size > 10 * MOST_CELLS or fit.folds > 50:
        yield not_comparable(name, "Refitting so many folds would take too long.", against="brute force")
        return
    folds, sizes, deviances = fit.fold_ids().to_numpy(), [], []
    for fold in np.unique(folds):
        held, rest = block[folds == fold], block[folds != fold]
        try:
            without = fit.refit(Rows.of(rest))
        except LinstatError:
            yield not_comparable(
                name, f"The rows outside fold {fold} have no fit of their own.", against="brute force"
            )
            return
        if without.effective_df > len(rest):
            yield not_comparable(name, f"The fit without fold {fold} is not unique.", against="brute force")
            return
        mean = without.expected(held)
        sizes.append(len(held))
        deviances.append(problem.family.deviance(held.y, mean) / len(held))
        if not fit.family.is_normal and (np.abs(held.y - mean) / problem.family.variance(mean)).max() > 1e8:
            yield not_comparable(name, "statsmodels clips the extreme means that a fold predicts.")
            return
    average = np.average(deviances, weights=sizes)
    se = np.sqrt(np.average((deviances - average) ** 2, weights=sizes) / (len(sizes) - 1))
    reason = "linstat's own separate fit to the rows outside each fold, scored by statsmodels' deviance."
    # Folds of a large binomial or Poisson table are solved to seven digits of the score.
    tolerance, size = (
        TOLERANCE if fit.family.is_least_squares else 1e-5,
        max(average, fit.null.deviance / fit.nobs),
    )
    ours = fit.statistics()[["cv", "cv_se"]].set_axis(["mean", "standard error"])
    yield compared(
        name,
        ours,
        [average, se],
        tolerance,
        reason,
        against="brute force",
        scale=size,
        noise=problem.noise + UNIT,
    )
