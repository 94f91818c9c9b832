"""A likelihood fit's estimates beside those of a second optimiser."""

from dataclasses import replace

import numpy as np

from linstat.core.block import scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.models.regression.fit import RegressionFit
from linstat.solvers.linear import inverse_root
from linstat.verification.audit.noise import coef_noise
from linstat.verification.audit.sums import Audit, firth_score, sums_at
from linstat.verification.check import TOLERANCE, Check, compared, not_comparable
from linstat.verification.derivation.rowwise import rowwise

SECOND_OPTIMISER = "Another optimiser finds the same maximum"
OPTIMISER_TOLERANCE = 1e-5
"""In standard errors. A method that sees no second derivative settles fewer digits than Newton's."""


def second_optimiser(fit: RegressionFit, found: Audit) -> Check:
    """L-BFGS on the derived log-likelihood, from some standard errors away."""
    from scipy import optimize

    frame, root, rows, name = found.frame, np.asarray(found.root), fit.rows, SECOND_OPTIMISER
    block, panel, eta = frame.view(rows.whole())
    origin = 0 if frame.step is None else frame.step

    def objective(move: Array) -> tuple[float, Array]:
        if fit.solution.model.firth:
            moved = replace(frame, step=origin + root @ move)
            sums = sums_at(moved, Rows.of(rows.whole()), found.nuisance)
            if (inner := inverse_root(sums.expected)) is None:
                return np.inf, move
            value = sums.loglik - np.log(inner.diagonal()).sum()
            slope = sums.score + firth_score(moved, rows, found.nuisance, inner @ inner.T)
        else:
            moved_eta = eta + panel.times((root @ move).reshape(eta.shape[1], -1).T)
            each = rowwise(frame.family, block, moved_eta, found.nuisance)
            value = scaled(each.logdensity(), block.count).sum()
            slope = panel.back(scaled(each.score(), block.count)).ravel("F")
        return (found.sums.loglik - value, -slope @ root) if np.isfinite(value) else (np.inf, move)

    start = np.random.default_rng(0).normal(size=len(root))
    start *= 3 / np.linalg.norm(start)
    while not objective(start)[0] < 50 and np.linalg.norm(start) > 1e-3:  # stay where the density exists
        start /= 2
    options = {"gtol": 1e-7, "ftol": 0, "maxiter": 300}
    end = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x
    # The last digits of the log-likelihood are noise, so finish on its gradient alone.
    options = {"fatol": 1e-8, "ftol": 0, "maxfev": 100}
    finish = optimize.root(lambda move: objective(move)[1], end, method="df-sane", options=options)
    if not np.linalg.norm(finish.fun) < OPTIMISER_TOLERANCE / 10:
        return not_comparable(name, "L-BFGS did not converge on these data.", against="L-BFGS")
    gain, level = objective(0 * start)[0] - objective(finish.x)[0], TOLERANCE * found.loglik_scale
    if gain < -level:
        return not_comparable(name, "There is more than one maximum, and it found a lower.", against="L-BFGS")
    coef = frame.coef.ravel("F") + frame.to_design @ (origin + root @ finish.x)
    reason = (
        "SciPy's L-BFGS on the derived log-likelihood, started up to three standard errors away. The "
        "difference is in standard errors."
    )
    if gain > level:
        reason += f" It reached a maximum that is higher by {gain:.3g}."
    scale = np.maximum(np.linalg.norm(frame.to_design @ root, axis=1), 1e-9 * found.coef_scale)
    return compared(
        name,
        fit.coef,
        np.where(fit.coef.isna(), np.nan, coef),
        OPTIMISER_TOLERANCE,
        reason,
        against="L-BFGS",
        scale=scale,
        noise=coef_noise(found) * found.coef_scale / scale,
    )
