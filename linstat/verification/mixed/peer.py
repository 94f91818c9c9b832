"""A linear mixed model in statsmodels' `MixedLM`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from linstat.models.mixed.fit import MixedFit
from linstat.models.mixed.sampling import outermost
from linstat.verification.check import TOLERANCE, Check, compared, not_comparable
from linstat.verification.crosscheck.peer_regression import quietly
from linstat.verification.mixed.matrices import effect_columns, restricted_constant

SAME_PEAK = 1e-6
"""In log-likelihood. Estimates are then within about a thousandth of a standard error."""


def cross_checks(fit: MixedFit, scope: str) -> Iterator[Check]:
    if obstacle := _obstacle(fit, outer := outermost(fit, fit.rows)):
        yield not_comparable("Log-likelihood", f"{obstacle} The derivation is checked instead.")
        return
    solution = fit.solution
    with quietly():
        model, ours = _model(fit, outer)
        model.reml, model.cov_pen, model.fe_pen = solution.reml, None, None
        constant = restricted_constant(solution) if solution.reml else 0.0
        height, theirs = model.loglike(ours) + constant, None
        with suppress(np.linalg.LinAlgError, ValueError):
            theirs = model.fit(reml=solution.reml, method="bfgs", gtol=1e-7, maxiter=100)
    reason = f"MixedLM's likelihood at linstat's variances.{scope}"
    noise = 1e-13 * solution.point.max() * fit.nobs
    yield compared(
        "Log-likelihood", fit.loglik, height, TOLERANCE, reason, scale=abs(height) + fit.nobs, noise=noise
    )
    peak = -np.inf if theirs is None or not np.isfinite(theirs.llf) else theirs.llf + constant
    if theirs is None or peak < fit.loglik - SAME_PEAK:
        how = (
            "failed" if peak == -np.inf else f"stopped {fit.loglik - peak:.2g} below linstat's log-likelihood"
        )
        yield not_comparable("Estimates", f"From its own start, MixedLM {how}.{scope}")
        return
    reason = f"MixedLM's own maximum, from its own start, where it stops at about this tolerance.{scope}"
    yield compared("Its highest log-likelihood", fit.loglik, peak, 1e-5, reason, scale=1)
    errors = np.linalg.norm(fit.estimate.contrasts @ solution.root, axis=1) * np.sqrt(solution.variance)
    yield compared(
        "Estimates",
        fit.coef,
        fit.coef + fit.estimate.contrasts @ theirs.fe_params,
        5e-3,
        reason,
        scale=errors,
    )
    yield compared("Residual variance", solution.variance, theirs.scale, 5e-3, reason)


def _obstacle(fit: MixedFit, outer: str | None) -> str | None:
    if not fit.family.is_least_squares:
        return "statsmodels has no likelihood for a binomial or count mixed model."
    if fit.design.roles.weights:
        return "MixedLM takes no weights."
    wide = [term for term in fit.solution.structure.terms if term.width > 1]
    if len(wide) > 1 or (wide and wide[0].grouping != outer):
        return "MixedLM has correlated effects only for one grouping that holds all others."
    if fit.is_singular:
        return "MixedLM inverts the effects' covariance, which is singular here."
    return None if len(fit.solution.gamma) else "MixedLM needs a fixed effect."


def _model(fit: MixedFit, outer: str | None) -> tuple[Any, Any]:
    """The model, of the response less linstat's fixed part, and linstat's variances as its parameters."""
    from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams, VCSpec

    solution, block = fit.solution, fit.rows.whole()
    terms, matrices = solution.structure.terms, solution.space.matrices(solution.point)
    groups = np.zeros(len(block), dtype=int) if outer is None else block.groups[outer]
    own = [place for place, term in enumerate(terms) if term.grouping == outer]
    main = max(own, key=lambda place: terms[place].width, default=None)
    rest = [place for place in range(len(terms)) if place != main]
    columns = effect_columns(solution, block, [np.eye(term.width) for term in terms])
    pieces = [
        [columns[place][np.flatnonzero(groups == g)].toarray() for g in np.unique(groups)] for place in rest
    ]
    pieces = [[piece[:, piece.any(axis=0)] for piece in each] for each in pieces]
    names = [[list(map(str, range(piece.shape[1]))) for piece in each] for each in pieces]
    model = MixedLM(
        block.y - solution.predictor(block, conditional=False),
        solution.model.design_matrix(block).array(),
        groups,
        exog_re=None if main is None else np.array(terms[main].values(block).T),
        exog_vc=VCSpec(list(map(str, rest)), names, pieces) if rest else None,
    )
    ours = MixedLMParams.from_components(
        np.zeros(len(solution.gamma)),
        np.zeros((0, 0)) if main is None else matrices[main],
        vcomp=np.array([matrices[place][0, 0] for place in rest]),
    )
    return model, ours
