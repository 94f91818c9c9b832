"""statsmodels maximises the derived log-density by numerical derivatives, so it shares no calculus."""

from collections.abc import Iterator

import numpy as np

from linstat.core.block import scaled
from linstat.core.types import Array
from linstat.models.likelihood.fit import LikelihoodFit
from linstat.verification.check import TOLERANCE, Check, compared, not_comparable
from linstat.verification.crosscheck.peer_regression import quietly
from linstat.verification.crosscheck.sample import OutOfReach, on_sample, refitted
from linstat.verification.likelihood.density import CaseDensity

MOST_WORK = 2e6
"""Rows times squared coefficients: a numerical Hessian evaluates the likelihood twice for each pair."""
RESTARTS = 3
"""Where the likelihood is not concave, BFGS may learn a curvature that stalls its line search."""
NOISIEST = 1e-10
"""The rounding error in a row's log-density that differences can bear. Vast counts give more."""
NUMERICAL = 1e-4
"""What numerical derivatives allow, in standard errors."""


def cross_checks(fit: LikelihoodFit, density: CaseDensity) -> list[Check]:
    size = len(fit.solution.gamma)
    affordable = int(min(MOST_WORK / size**2, 10_000))
    try:
        if affordable < min(10 * size, fit.rows.size):
            raise OutOfReach(f"With {size:,} coefficients, numerical derivatives would take too long.")
        small = refitted(fit, affordable)
    except OutOfReach as failure:
        return [not_comparable("Estimates", str(failure))]
    return on_sample(_against_peer(small, density), small, fit)


def _against_peer(fit: LikelihoodFit, density: CaseDensity) -> Iterator[Check]:
    from statsmodels.base.model import GenericLikelihoodModel

    solution, block = fit.solution, fit.rows.whole()
    model, y, mass = solution.model, fit.family.response(block), block.mass
    matrices, at_estimates = model.predictor(block, solution.gamma)
    if density.rounding(y, at_estimates).mean() > NOISIEST:
        reason = "The log-density's terms cancel to so few digits that numerical derivatives mean nothing."
        yield not_comparable("Estimates", reason)
        return
    # statsmodels sizes its differences by the parameters, so it gets ones that are near 1 and alike in scale.
    axes = solution.root * np.sqrt(len(block))

    class Peer(GenericLikelihoodModel):
        def loglikeobs(self, params: Array) -> Array:
            eta = at_estimates + matrices.times(axes @ (params - 1))
            each = density.each([density.logdensities], y, eta, exact=False)[:, 0]
            return scaled(np.where(np.isfinite(each), each, -1e100), mass)

    start = 1 + 2 * (-1.0) ** np.arange(len(axes)) / np.sqrt(len(block))
    with quietly():
        peer = Peer(block.y, np.zeros((len(block), len(axes))), hasconst=False)
        # Such a start may put the cutpoints of a rare class out of order, where the likelihood is flat at 0.
        while peer.loglikeobs(start).min() < -1e50 and abs(start - 1).max() > 1e-9:
            start = (start + 1) / 2
        for _ in range(RESTARTS):
            found = peer.fit(start, method="bfgs", gtol=1e-9, maxiter=200, disp=False)
            if arrived := abs(found.mle_retvals["gopt"]).max() * np.sqrt(len(block)) < NUMERICAL / 10:
                break
            start = found.params
    how = (
        "GenericLikelihoodModel maximised the derived log-density by BFGS with numerical derivatives, from a "
        "start two standard errors away in every direction, or nearer if that is impossible."
    )
    if not arrived:
        yield not_comparable("Estimates", "statsmodels' numerical search did not converge.")
        return
    if peer.loglike(np.ones(len(axes))) - found.llf > 1e-6 * (abs(found.llf) + 1):
        yield not_comparable("Estimates", "statsmodels stopped at a lower maximum, by its own measure.")
        return
    known, labels = labelled(fit)
    weights, errors = (
        model.to_design[known] @ axes,
        np.linalg.norm(model.to_design[known] @ solution.root, axis=1),
    )
    theirs = model.to_design[known] @ solution.gamma + weights @ (found.params - 1)
    yield compared("Estimates", solution.beta[known], theirs, NUMERICAL, how, scale=errors, labels=labels)
    yield compared("Log-likelihood", solution.loglik, found.llf, TOLERANCE, how, scale=abs(found.llf) + 1)
    if found.normalized_cov_params is None:
        yield not_comparable("Standard errors", "statsmodels' numerical Hessian is not positive definite.")
        return
    name = "Classical standard errors" if fit.covariance.is_robust else "Standard errors"
    ours = errors if fit.covariance.is_robust else fit.estimate.errors(model.to_design[known])
    theirs = np.sqrt((weights @ found.normalized_cov_params * weights).sum(axis=1))
    yield compared(name, ours, theirs, NUMERICAL, "From the inverse of its numerical Hessian.", labels=labels)


def labelled(fit: LikelihoodFit) -> tuple[Array, list[str]]:
    """The entries of beta that are not aliased, the constants included, and their names."""
    model = fit.solution.model
    names = [
        f"{fit.family.parts[owner].name}: {name}"
        for owner in model.owners
        for name in fit.design.parts[owner].names
    ]
    known = np.flatnonzero(model.to_design.any(axis=1))
    return known, [names[place] for place in known]
