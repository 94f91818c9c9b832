"""Bounds on what rounding can do to a fit's numbers. They follow from the problem, never from a gap."""

import numpy as np

from linstat.core.types import Array
from linstat.inference.influence import FULL_LEVERAGE, Deletion
from linstat.models.regression.fit import RegressionFit
from linstat.solvers.linear import EPSILON
from linstat.solvers.newton import TOLERANCE as SETTLED
from linstat.verification.audit.sandwich import LEVERAGE_POWERS
from linstat.verification.audit.sums import Audit

UNIT = 10 * EPSILON


def inverse_noise(fit: RegressionFit) -> float:
    """In the inverse of the information, as a share of it."""
    solution = fit.solution
    return UNIT * float(np.max(solution.information.diagonal() * solution.bread.diagonal(), initial=1))


def residual_noise(fit: RegressionFit, found: Audit) -> float:
    """In the sums of squared residuals, which least squares takes exactly and other fits do not."""
    return 0.0 if fit.family.is_least_squares else UNIT * found.closeness


def coef_noise(found: Audit) -> Array:
    """In each estimate, on its scale. Newton's method settles η to a set precision, however close the fit."""
    return _unsettled(found) * np.sqrt(found.nobs) * found.se / found.coef_scale


def _unsettled(found: Audit) -> float:
    """What may be left in each row's η, in units of the noise."""
    family = found.frame.family
    if family.is_least_squares:
        return 0.0
    relative = family.link in ("identity", "inverse")  # gamma's links, whose noise is in proportion to η
    return SETTLED * np.sqrt(1 / found.nuisance if relative else found.sums.weight / found.nobs)


def se_noise(fit: RegressionFit, found: Audit) -> Array:
    """In each standard error, as a share of it."""
    covariance, solution = fit.covariance, fit.solution
    if covariance.meat is None:
        return np.full(len(found.se), inverse_noise(fit) + residual_noise(fit, found))
    # A sandwich far below the classical variance is what remains of larger terms.
    shrunk = np.maximum(found.se / fit.se.to_numpy(), 1)
    spread = max(np.abs(covariance.meat.diagonal()).max() / solution.dispersion, 1)
    slack = 1.0
    if covariance.kind in LEVERAGE_POWERS:
        gaps = fit.rows.sum(lambda block: [_least_slack(Deletion.of(solution, block).leverage)])
        slack = min(gaps)
    return (
        (inverse_noise(fit) * spread * shrunk + UNIT * found.closeness + _unsettled(found)) * shrunk / slack
    )


def _least_slack(leverage: Array) -> float:
    return float(1 - leverage[leverage <= FULL_LEVERAGE].max(initial=0))
