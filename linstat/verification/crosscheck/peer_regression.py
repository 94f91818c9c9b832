"""Fitting the same model with statsmodels, with its conventions converted to linstat's."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from linstat.core.block import Block, scaled
from linstat.core.system.process import silenced
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.verification.check import TOLERANCE

CONVERGED = 1e-12
"""What its last step may be, in the linear predictor."""
PRECISE_TAIL = 1e-6
"""statsmodels takes 1 - μ by subtraction, so it loses digits on an outcome less likely than this."""
FEW_CLASSES = 8
"""With more, statsmodels' Hessian is so slow that it is kept for the standard errors."""
_LINKS = {"inverse": "InversePower", "cloglog": "CLogLog"}
"""statsmodels' names, where they are not linstat's with a capital."""


class NoReference(Exception):
    """statsmodels cannot give this fit, for the reason in the message."""


@dataclass(frozen=True, eq=False)
class Peer:
    """statsmodels' fit on the columns that it was handed."""

    model: Any
    params: Array
    bread: Array
    """statsmodels' inverse expected information, at unit dispersion."""
    dispersion: float
    loglik: float
    deviance: float
    scores: Array
    """Of one observation in each row, at unit dispersion."""
    how: str
    """What was run."""
    loglik_how: str
    leverage: Array | None = None
    ols: Any = None
    """statsmodels' results object, where a row is one observation of a linear model."""


@contextmanager
def quietly() -> Iterator[None]:
    """statsmodels warns of links that it supports, and of fits that are merely good."""
    import statsmodels.tools.sm_exceptions  # noqa: F401  (on loading, it turns its own warnings on)

    with silenced(), np.errstate(all="ignore"):
        yield


def peer_fit(family: Family, block: Block, columns: Array, reported: Array) -> Peer:
    """Raises `NoReference` where statsmodels is none. `reported` is linstat's η, which is never a start."""
    try:
        if family.is_least_squares:
            return _least_squares(block, columns)
        if family.has_classes:
            return _multinomial(block, columns)
        return _glm(family, block, columns, reported[:, 0])
    except (ValueError, np.linalg.LinAlgError) as failure:
        raise NoReference(f"statsmodels failed on these data: {str(failure).rstrip('.')}.") from None


def _least_squares(block: Block, columns: Array) -> Peer:
    from statsmodels.regression.linear_model import OLS

    mass, count = _ones(block, block.mass), _ones(block, block.count)
    root = np.sqrt(mass)
    result = OLS((block.y - block.offset) * root, columns * root[:, None], hasconst=False).fit(method="qr")
    nobs, rss = count.sum(), result.ssr
    # Its own log-likelihood counts rows, not observations, and knows nothing of the scaling.
    loglik = result.llf * nobs / len(block) + nobs / 2 * np.log(nobs / len(block))
    loglik += count @ np.log(mass / count) / 2
    weighted = block.mass is not None
    return Peer(
        result.model,
        result.params,
        result.normalized_cov_params,
        rss / (nobs - columns.shape[1]),
        loglik,
        rss,
        columns * (result.resid * root / count)[:, None],
        "OLS, on rows scaled by the roots of their weights" if weighted else "OLS",
        "statsmodels' value, with the weights' term put back." if weighted else "As statsmodels gives it.",
        leverage=result.get_influence().hat_matrix_diag / count,
        ols=result if block.count is None else None,
    )


def _glm(family: Family, block: Block, columns: Array, reported: Array) -> Peer:
    from statsmodels.genmod.generalized_linear_model import GLM

    count, theirs = _ones(block, block.count), their_family(family)
    _require_tails(family, block.y, theirs.fitted(reported))
    mass = _ones(block, block.mass)
    model = GLM(block.y, columns, theirs, offset=block.offset, var_weights=mass, hasconst=False)
    params = model.fit(tol_criterion="params", atol=1e-4, scale=1.0, maxiter=200).params
    params = _finished(params, partial(model.score, scale=1.0), partial(model.hessian, scale=1.0))
    mean = model.predict(params)
    deviance = theirs.deviance(block.y, mean, mass)
    if theirs.deviance(block.y, theirs.fitted(reported), mass) < deviance - 1e-6 * (1 + deviance):
        raise NoReference("statsmodels stopped at a lower maximum, by its own measure.")
    weights = model.hessian_factor(params, scale=1.0, observed=False)
    bread = np.linalg.inv(-model.hessian(params, scale=1.0, observed=False))
    leverage = (columns @ bread * columns).sum(axis=1) * weights / count
    clipped = ((mean < 1e-15) & (family.link != "identity")) | ((1 - mean < 1e-15) & (family.is_binary))
    if leverage[clipped].sum() > TOLERANCE / 2:
        raise NoReference(
            "statsmodels clips extreme means, which gives some of these rows a weight that they lack."
        )
    pearson = mass @ ((block.y - mean) ** 2 / theirs.variance(mean))
    loglik, loglik_how = _glm_loglik(family, theirs, block, mean, deviance)
    given = ", handed linstat's α" if family.overdispersion else ""
    if family.is_binary:
        given += f", handed the response as {'0/1' if block.trials is None else 'a share'}"
    return Peer(
        model,
        params,
        bread,
        pearson / (count.sum() - len(params)) if family.has_dispersion else 1.0,
        loglik,
        deviance,
        model.score_obs(params, scale=1.0) / count[:, None],
        f"GLM from its own start{given}",
        loglik_how,
        leverage=leverage,
    )


def their_family(family: Family) -> Any:
    """The same family and link, as statsmodels has them. Raises `NoReference` if it does not."""
    from statsmodels.genmod import families
    from statsmodels.genmod.families import links

    if alpha := family.overdispersion:
        kind: Any = partial(families.NegativeBinomial, alpha=alpha)
    else:
        kind = getattr(
            families,
            "Poisson" if alpha == 0 else family.name.removeprefix("quasi").title().replace("_", ""),
            None,
        )
    link = getattr(links, _LINKS.get(family.link, family.link.title()), None)
    if kind is None or link is None:
        raise NoReference(f"statsmodels has no {family.name} family with the {family.link} link.")
    return kind(link())


def _require_tails(family: Family, y: Array, mean: Array) -> None:
    if family.is_binary:
        lost = ((y < 1) & (1 - mean < PRECISE_TAIL)) | ((y > 0) & (mean < 1e-11))
    else:
        lost = (y != 0) & (mean < 1e-15) & (family.link != "identity")
    lost |= (y < 1e-15 * mean) & (family.is_positive)
    if lost.any():
        raise NoReference(
            f"statsmodels clips extreme values, and {lost.sum():,} of these rows "
            f"ha{'s' if lost.sum() == 1 else 've'} "
            "an outcome that the fit makes very unlikely."
        )


def _glm_loglik(family: Family, theirs: Any, block: Block, mean: Array, deviance: float) -> tuple[float, str]:
    count, weight = _ones(block, block.count), _ones(block, block.weight)
    if block.trials is not None:
        theirs = their_family(family)
        theirs.n = block.trials

    def at(scale: float) -> float:
        return float(count @ theirs.loglike_obs(block.y, mean, weight, scale))

    if not family.has_dispersion or family.is_quasi:
        return at(1.0), "As statsmodels gives it."
    guess = deviance / count.sum()
    if family.is_normal:
        return at(guess), "statsmodels' value, at the variance RSS/n."
    from scipy.optimize import minimize_scalar

    best = minimize_scalar(lambda x: -at(guess * x), bounds=(0.3, 1.2), options={"xatol": 1e-9})
    return (
        -best.fun,
        "statsmodels' value, maximised over the dispersion, where it would use Pearson's estimate.",
    )


def peer_alpha(block: Block, eta: Array, alpha: float) -> float:
    """The α one Newton step on from linstat's, by statsmodels' own negative binomial likelihood."""
    from statsmodels.discrete.discrete_model import NegativeBinomial

    floor = np.log(1e-13 / alpha)  # below it statsmodels gives NaN, and a zero count adds nothing
    if (block.y[eta[:, 0] < np.log(PRECISE_TAIL / alpha)] > 0).any():
        raise NoReference("statsmodels' likelihood loses its digits where α times the mean is so small.")
    model = NegativeBinomial(block.y, np.maximum(eta, floor), hasconst=False, check_rank=False)
    scores = model.score_obs(np.array([1.0, np.log(alpha)]))[:, 1] / alpha  # it works in log α
    return alpha + scaled(scores, block.mass).sum() / scaled(scores**2, block.mass).sum()


def _multinomial(block: Block, columns: Array) -> Peer:
    from statsmodels.discrete.discrete_model import MNLogit
    from statsmodels.tools.numdiff import approx_fprime

    if block.count is not None and block.count.sum() > 10 * len(block) + 20_000:
        raise NoReference("statsmodels' MNLogit takes no frequencies, and there are too many to write out.")
    count = _ones(block, block.count).astype(int)
    rows = np.repeat(np.arange(len(block)), count)
    seen, columns = pd.get_dummies(block.y[rows]).to_numpy(float), np.asfortranarray(columns[rows])
    logit = partial(MNLogit, hasconst=False, check_rank=False)
    model = logit(seen, columns)
    start = np.zeros(columns.shape[1] * (model.J - 1))
    method = "newton" if model.J <= FEW_CLASSES else "lbfgs"
    params = model.fit(start, method=method, maxiter=100, disp=False, skip_hessian=True).params.ravel("F")
    weight = _ones(block, block.weight)[rows]

    def score(at: Array) -> Array:
        return np.asarray(model.score(at) if block.weight is None else weight @ model.score_obs(at))

    def steering(at: Array) -> Array:
        """A quick Hessian for the last steps. Where they end is for statsmodels' score alone to say."""
        chances = model.predict(at.reshape(model.K, -1, order="F"))[:, 1:]
        spread = np.einsum("nk,nj->nkj", chances, scaled(columns, np.sqrt(weight)), order="C")
        spread = spread.reshape(len(rows), -1)
        own = spread.T @ scaled(columns, np.sqrt(weight))
        return spread.T @ spread - block_diag(*np.split(own, model.J - 1))

    params = _finished(params, score, steering)
    if block.weight is None:  # it reads the rows once for each pair of classes, so keep them in cache
        stretches = np.array_split(np.arange(len(rows)), 1 + seen.size // 100_000)
        parts = (logit(seen[own], np.asfortranarray(columns[own])) for own in stretches)
        hessian = sum(part.hessian(params) for part in parts)
    else:
        hessian = approx_fprime(params, score, centered=True)
    loglik = float(weight @ model.loglikeobs(params).sum(axis=1))
    if not np.isfinite(loglik):
        raise NoReference("statsmodels' probabilities overflow or vanish at the maximum.")
    scores = model.score_obs(params)
    scores = scaled(scores if block.count is None else scores[np.cumsum(count) - 1], block.weight)
    how = "MNLogit from its own start"
    if block.count is not None:
        how += ", on repeated rows"
    if block.weight is not None:
        how += ", then Newton's method on the weighted sum of its scores"
    return Peer(
        model,
        params,
        np.linalg.inv(-hessian),
        1.0,
        loglik,
        -2 * loglik,
        scores,
        how,
        "As statsmodels gives it.",
    )


def _finished(params: Array, score: Any, hessian: Any) -> Array:
    """Newton's steps on statsmodels' own score, since its stopping rules leave digits unsettled."""
    curvature, size = -hessian(params), np.inf
    for _ in range(30):
        step = np.linalg.solve(curvature, score(params))
        params, before, size = params + step, size, np.abs(step).max()
        if size <= CONVERGED * max(np.abs(params).max(), 1):
            return params
        if size > min(0.01, before / 10):  # else the last Hessian still serves
            curvature = -hessian(params)
    raise NoReference("statsmodels did not converge on these data.")


def _ones(block: Block, factor: Array | None) -> Array:
    return np.ones(len(block)) if factor is None else factor
