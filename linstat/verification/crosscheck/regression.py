"""A likelihood fit's numbers beside statsmodels'."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.types import Array
from linstat.inference.influence import FULL_LEVERAGE
from linstat.models.regression.fit import RegressionFit
from linstat.verification.audit.clusters import cluster_factor
from linstat.verification.audit.noise import UNIT, coef_noise, inverse_noise, residual_noise, se_noise
from linstat.verification.audit.sums import ROUNDING, Audit, pooled
from linstat.verification.check import TOLERANCE, Check, compared, not_comparable
from linstat.verification.crosscheck.peer_regression import NoReference, Peer, peer_alpha, peer_fit, quietly

QUANTITIES = ("Estimates", "Standard errors", "Log-likelihood")
STAND_IN = "The derived score and information are checked over all rows instead."


def unmatched(reason: str, names: tuple[str, ...] = QUANTITIES) -> list[Check]:
    """Checks that say why statsmodels is no reference."""
    return [not_comparable(name, f"{reason} {STAND_IN}") for name in names]


def cross_checks(fit: RegressionFit, found: Audit) -> list[Check]:
    """For a fit whose rows are few enough to hold in memory."""
    if fit.solution.model.firth:
        return unmatched("statsmodels has no Firth penalty.")
    with quietly():
        try:
            return list(_checks(fit, found))
        except NoReference as failure:
            return unmatched(str(failure))


def _checks(fit: RegressionFit, found: Audit) -> Iterator[Check]:
    frame, family = replace(found.frame, step=None), fit.family
    block, panel, eta = frame.view(fit.rows.whole())
    gram = pooled(found.sums.expected, family.predictors) / found.sums.weight
    turn = np.linalg.inv(np.linalg.cholesky(gram / np.outer(*[np.sqrt(gram.diagonal())] * 2))).T
    turn /= np.sqrt(gram.diagonal())[:, None]
    peer = peer_fit(family, block, panel.array() @ turn, eta)
    to_design = frame.to_design @ np.kron(np.eye(family.predictors), turn)
    on_residuals = frame.exact and family.is_least_squares
    aliased = np.where(fit.coef.isna(), np.nan, 0)
    coef = to_design @ peer.params + on_residuals * frame.coef.ravel("F") + aliased
    columns = "orthonormal columns less the aliased" if fit.coef.hasnans else "orthonormal columns"
    reason = f"statsmodels' {peer.how}, with {columns}, transformed back to the design's."
    if on_residuals:
        reason += (
            " It fits linstat's exact residuals and adds the result, since it loses precision on these data."
        )
    yield compared(
        "Estimates", fit.coef, coef, TOLERANCE, reason, scale=found.coef_scale, noise=coef_noise(found)
    )
    if fit.solution.is_exact:
        reason = "The fit is exact, so what statsmodels gives is rounding error."
        yield from (
            not_comparable(name, f"{reason} The residuals are checked instead.") for name in QUANTITIES[1:]
        )
        return
    try:
        matrix, reason = peer_covariance(fit, block, peer)
    except NoReference as failure:
        yield from unmatched(str(failure), ("Standard errors",))
    else:
        yield from _uncertainty(fit, found, peer, coef, to_design @ matrix @ to_design.T, reason)
    yield from _measures(fit, found, peer)
    yield from _influence(fit, found, peer)
    if family.overdispersion is not None:
        yield _alpha(family.overdispersion, found, block, eta)


def peer_covariance(fit: RegressionFit, block: Block, peer: Peer) -> tuple[Array, str]:
    """Of the fit's own kind, on the peer's columns, and how it was got."""
    from statsmodels.stats import sandwich_covariance as sandwich

    kind, n, p = fit.covariance.kind, fit.nobs, len(peer.params)
    if kind == "classical":
        scale = "RSS/(n − p)" if fit.family.is_least_squares else "Pearson's dispersion"
        scaled_by = f", with {scale}" if fit.family.has_dispersion else ""
        return peer.bread * peer.dispersion, f"statsmodels' expected information{scaled_by}."
    bread = (
        "" if fit.family.is_least_squares else " on the expected information, where it would use the observed"
    )
    summed = scaled(peer.scores, block.count), peer.bread
    if fit.covariance.clusters:
        return _clustered(fit, block, summed, bread)
    if kind == "HAC":
        times = np.unique(np.asarray(block.time), return_inverse=True)[1]
        return sandwich.cov_nw_groupsum(
            summed, fit.covariance.lags, times
        ), f"statsmodels' Newey-West sum by time{bread}."
    if kind in ("HC0", "HC1", "survey"):
        each = scaled(peer.scores, None if block.count is None else np.sqrt(block.count))
        matrix = sandwich.cov_white_simple((each, peer.bread), use_correction=False)
        if kind == "HC0":
            return matrix, f"statsmodels' White sandwich{bread}."
        if kind == "survey":
            return matrix * n / (n - 1), f"statsmodels' White sandwich{bread}, times n/(n − 1)."
        return matrix * n / (n - p), f"statsmodels' White sandwich{bread}, times n/(n − p)."
    if peer.ols is None:
        raise NoReference(
            f"statsmodels has {kind} only for least squares without frequencies, and else gives HC0."
        )
    if np.max(np.asarray(peer.leverage)) > FULL_LEVERAGE:
        raise NoReference(f"A row has leverage 1, for which statsmodels' {kind} divides zero by zero.")
    return getattr(peer.ols, f"cov_{kind}"), f"statsmodels' {kind}."


def _clustered(
    fit: RegressionFit, block: Block, summed: tuple[Array, Array], bread: str
) -> tuple[Array, str]:
    from statsmodels.stats import sandwich_covariance as sandwich

    covariance = fit.covariance
    if covariance.kind == "CR2":
        raise NoReference("statsmodels has no CR2.")
    codes = [np.unique(block.groups[name], return_inverse=True)[1] for name in covariance.clusters]
    if len(codes) == 2:
        name, matrix = "cov_cluster_2groups", sandwich.cov_cluster_2groups(summed, *codes, False)[0]
    else:
        name, matrix = "cov_cluster", sandwich.cov_cluster(summed, *codes, False)
    factor = "G/(G − 1)" if covariance.kind == "survey" else "G/(G − 1)·(n − 1)/(n − p)"
    if covariance.nested and covariance.kind != "survey":
        factor += f", where p leaves out {covariance.nested:,} effects that are nested in the clusters"
    matrix *= cluster_factor(covariance, min(each.max() + 1 for each in codes), fit.nobs, len(matrix))
    return matrix, f"statsmodels' {name}{bread}, times {factor}."


def _uncertainty(
    fit: RegressionFit, found: Audit, peer: Peer, coef: Array, matrix: Array, reason: str
) -> Iterator[Check]:
    from statsmodels.base.model import LikelihoodModelResults

    table = fit.coefficients()
    shown = table["se"].notna().to_numpy()  # those that a sandwich cannot estimate have a check of their own
    if not shown.any():
        return
    table, matrix = table[shown], matrix[shown][:, shown]
    theirs = LikelihoodModelResults(peer.model, coef[shown], matrix)
    theirs.df_resid, theirs.use_t = _degrees_of_freedom(fit, len(peer.params))
    se, noise = theirs.bse, se_noise(fit, found)[shown]
    yield compared("Standard errors", fit.se[shown], se, TOLERANCE, reason, noise=noise)
    reason = "From the same matrix. Differences are relative to the product of the two standard errors."
    ours = fit.cov.to_numpy()[shown][:, shown]
    yield compared(
        "Covariances", ours, matrix, TOLERANCE, reason, scale=np.outer(se, se), noise=noise + noise[:, None]
    )
    noise = noise + coef_noise(found)[shown]
    tests = f"t on {theirs.df_resid:,} degrees of freedom" if theirs.use_t else "z"
    limits, scale = theirs.conf_int().T, found.coef_scale[shown]
    yield compared(
        "95% intervals",
        table[["lower", "upper"]].T,
        limits,
        TOLERANCE,
        f"statsmodels' Wald intervals, told to use {tests}.",
        scale=np.maximum(np.abs(limits).max(axis=0), scale),
        labels=[*table.index] * 2,
        noise=noise,
    )
    reason = f"statsmodels' two-sided tests, told to use {tests}. The difference is absolute."
    noise = (noise + TOLERANCE) * scale / se  # what the estimates' own gap may cause
    yield compared("p-values", table["p"], theirs.pvalues, TOLERANCE, reason, scale=1, noise=noise)


def _degrees_of_freedom(fit: RegressionFit, coefficients: int) -> tuple[int, bool]:
    if names := fit.covariance.clusters:
        groups = fit.rows.whole().groups
        spent = coefficients - fit.covariance.nested if fit.covariance.kind == "survey" else 1
        return max(min(len(np.unique(groups[name])) for name in names) - spent, 1), True
    return fit.nobs - coefficients, fit.family.has_dispersion or fit.covariance.kind == "survey"


def _measures(fit: RegressionFit, found: Audit, peer: Peer) -> Iterator[Check]:
    family, unit, scale = fit.family, found.frame.unit, found.loglik_scale
    against_peer = partial(compared, tolerance=TOLERANCE, noise=residual_noise(fit, found))
    if fit.has_likelihood:
        loglik = peer.loglik - fit.nobs * np.log(unit)
        yield against_peer("Log-likelihood", fit.loglik, loglik, reason=peer.loglik_how, scale=scale)
        other = "α" if family.overdispersion is not None else "the dispersion"
        counting = f", counting {other} as a parameter, which it does not" if family.nuisance else ""
        reason = f"From statsmodels' log-likelihood{counting}."
        criteria = np.array([2, np.log(fit.nobs)]) * (len(peer.params) + family.nuisance) - 2 * loglik
        labels = ["AIC", "BIC"]
        yield against_peer(
            "AIC and BIC", [fit.aic, fit.bic], criteria, reason=reason, scale=2 * scale, labels=labels
        )
    deviance = fit.solution.deviance
    name = "Residual sum of squares" if family.is_normal else "Deviance"
    floor = 0 if family.is_normal else fit.nobs * ROUNDING if family.has_dispersion else scale
    unit = found.frame.dispersion_unit
    reason, scale = "As statsmodels gives it.", max(deviance, floor * unit)
    yield against_peer(name, deviance, peer.deviance * unit, reason=reason, scale=scale)


def _influence(fit: RegressionFit, found: Audit, peer: Peer) -> Iterator[Check]:
    if peer.leverage is None:
        return
    ours, noise = fit.observations(), inverse_noise(fit)
    reason = "The diagonal of statsmodels' hat matrix, with expected weights. The difference is absolute."
    yield compared("Leverages", ours["leverage"], peer.leverage, TOLERANCE, reason, scale=1, noise=noise)
    if peer.ols is not None and (defined := ours["cooks_d"].notna().to_numpy()).any():
        theirs = peer.ols.get_influence().cooks_distance[0][defined]
        noise = (noise + UNIT * found.closeness) / (1 - peer.leverage[defined])
        reason = "statsmodels' OLSInfluence. Differences are relative to the largest distance."
        scale = theirs.max()
        yield compared(
            "Cook's distances", ours["cooks_d"][defined], theirs, TOLERANCE, reason, scale=scale, noise=noise
        )


def _alpha(alpha: float, found: Audit, block: Block, eta: Array) -> Check:
    name = "Dispersion α"
    if not alpha:
        reason = "At α = 0 the model is Poisson, a boundary that statsmodels cannot reach."
        return not_comparable(name, f"{reason} The slope there is checked instead.")
    try:
        theirs = peer_alpha(block, eta, alpha)
    except NoReference as failure:
        return unmatched(str(failure), (name,))[0]
    reason = "One Newton step from linstat's α, on the score of statsmodels' NegativeBinomial model."
    return found.nuisance_check(name, theirs, reason, "statsmodels")
