"""A discriminant beside statsmodels' MANOVA and canonical correlations, Bayes' rule, and refits."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations_with_replacement, product

import numpy as np
from scipy import linalg, special

from linstat.core.block import Block
from linstat.core.types import Array
from linstat.models.lda.fit import LdaFit
from linstat.verification.check import MOST_NOISE, TOLERANCE, Check, compared, not_comparable
from linstat.verification.crosscheck.peer_lda import Reported, Second
from linstat.verification.crosscheck.peer_regression import quietly
from linstat.verification.crosscheck.sample import SAMPLE_ROWS, OutOfReach, on_sample, refitted

MOST_WORK = 2e9
"""Multiplications that refits may take."""
MOST_REFITS = 20
MOST_DIFFERENTIATED = 60
"""Columns, past which the delta method is not redone."""


def checks(fit: LdaFit) -> Iterator[Check]:
    """The moments over all rows, then everything that follows from them on at most a sample."""
    yield from _moments(fit)
    if fit.rows.size > SAMPLE_ROWS:
        for check in _from_moments(Reported(fit)):
            yield replace(check, name=f"{check.name}, from all rows' moments")
    try:
        small = refitted(fit, SAMPLE_ROWS)
    except OutOfReach as failure:
        yield not_comparable("Wilks' lambda", str(failure))
        return
    second = Second(small)
    with quietly():
        found = [*_separation(second), *_rule(second), _left_out(second)]
    yield from on_sample(found, small, fit)


def _from_moments(second: Reported) -> Iterator[Check]:
    fit, n = second.fit, second.fit.nobs
    if not second.noise < MOST_NOISE:
        reason = "The covariance is too near singular to be inverted directly."
        yield not_comparable("Estimates", reason, against="Bayes' rule")
        return
    yield _eigenvalues(second)
    yield from _log_odds(second)
    likeliest = second.estimates[1] * (n - len(fit.classes)) / n
    squares = np.trace(np.linalg.solve(likeliest, second.turned(fit.within_scatter)))
    volume = np.linalg.slogdet(2 * np.pi * likeliest)[1] / 2 - np.log(second.turn.diagonal()).sum()
    theirs, scale = fit.counts @ np.log(fit.priors) - n * volume - squares / 2, max(abs(fit.loglik), n)
    reason = "The Gaussian log-likelihood in closed form, with the covariance's divisor n."
    yield compared(
        "Log-likelihood",
        fit.loglik,
        theirs,
        TOLERANCE,
        reason,
        against="Bayes' rule",
        scale=scale,
        noise=second.noise,
    )


def _moments(fit: LdaFit) -> Iterator[Check]:
    means, within = fit.class_means.to_numpy(), fit.within_scatter.to_numpy()

    def of(block: Block) -> tuple[Array, Array, Array]:
        residuals, members = block.matrix()[:, 1:] - means[block.y], np.eye(len(means))[block.y]
        return members.sum(axis=0), members.T @ residuals, residuals.T @ residuals

    counts, sums, products = fit.rows.sum(of, cells=sum(means.shape))
    misses = sums / counts[:, None]
    sizes = np.sqrt(products.diagonal() + fit.between_scatter.to_numpy().diagonal() * bool(fit.shrinkage))
    check = partial(compared, tolerance=TOLERANCE, against="a second pass")
    terms = fit.design.names[1:]
    if "priors" not in fit.options:
        yield check("Priors", fit.priors, counts / counts.sum(), reason="Each class's share of all rows.")
    yield check(
        "Class means",
        means,
        means + misses,
        reason="Each mean, corrected by the mean of its rows' residuals from it, over all rows.",
        scale=np.maximum(sizes / np.sqrt(fit.nobs), 1e-7 * abs(means)),
        labels=list(product(fit.classes, terms)),
    )
    yield check(
        "Within-class scatter",
        within,
        products - sums.T @ misses,
        reason="The products of those residuals, over all rows. Differences are relative to the diagonal.",
        scale=np.outer(sizes, sizes),
        labels=list(product(terms, terms)) if len(terms) < 300 else None,
    )


def _eigenvalues(second: Second) -> Check:
    fit, (means, covariance), counts = second.fit, second.estimates, second.fit.counts.to_numpy()
    gaps, df = means - counts @ means / fit.nobs, fit.nobs - len(means)
    values = linalg.eigvalsh(gaps.T * counts @ gaps, covariance * df)[::-1]
    ours, scale = fit.dimensions()["eigenvalue"], max(values[0], 1 / fit.nobs)
    reason = (
        "The generalised eigenvalues of the two scatter matrices. Differences are relative to the largest."
    )
    return compared(
        "Eigenvalues",
        ours,
        values[: len(ours)],
        TOLERANCE,
        reason,
        against="SciPy",
        scale=scale,
        noise=second.noise,
    )


def _separation(second: Second) -> Iterator[Check]:
    fit, z, means = second.fit, second.z, second.estimates[0]
    check = partial(compared, tolerance=TOLERANCE, noise=second.noise)
    yield _eigenvalues(second)
    if fit.options.get("shrinkage") == "auto":
        yield _ledoit_wolf(second)
    if fit.shrinkage:
        yield not_comparable(
            "Wilks' lambda", "statsmodels has no shrinkage. The eigenvalues are checked instead."
        )
        return
    if second.noise > 1e-3:
        yield not_comparable("Wilks' lambda", "The classes lie too far apart for statsmodels' precision.")
        return
    from statsmodels.multivariate.cancorr import CanCorr

    members = np.eye(len(means))[second.block.y][:, 1:]
    reason = "Its CanCorr of the class indicators and orthonormal predictors. The difference is absolute."
    if z.shape[1] == members.shape[1] == 1:  # CanCorr takes no pair of single columns
        theirs, reason = abs(np.corrcoef(z.T, members.T)[0, 1:]), "Pearson's, of the predictor and the class."
    else:
        theirs = CanCorr(*sorted((members, z), key=lambda columns: -columns.shape[1])).cancorr
    yield check("Canonical correlations", fit.canonical_correlations, theirs, reason=reason, scale=1)
    wilks, statistic, how = _manova(z - z.mean(axis=0), np.column_stack([np.ones(len(z)), members]))
    yield check("Wilks' lambda", fit.wilks_lambda, wilks, reason=f"Its {how} of the predictors by class.")
    reason = f"From the same {how}, by Rao's approximation where that is not exact."
    yield check("Overall F", fit.statistics()["statistic"], statistic, reason=reason, scale=max(statistic, 1))


def _manova(z: Array, design: Array) -> tuple[float, float, str]:
    from statsmodels.multivariate.manova import MANOVA
    from statsmodels.regression.linear_model import OLS

    if z.shape[1] == 1:
        line = OLS(z[:, 0], design).fit()
        return line.ssr / line.centered_tss, line.fvalue, "analysis of variance"
    test = MANOVA(z, design).mv_test([("class", np.eye(design.shape[1])[1:])])
    row = test.results["class"]["stat"].loc["Wilks' lambda"]
    return float(row["Value"]), float(row["F Value"]), "MANOVA"


def _ledoit_wolf(second: Second) -> Check:
    residuals = second.residuals(np.ones(len(second.z), dtype=bool))[1]
    sample = residuals.T @ residuals / len(residuals)
    distance = np.sum((sample - np.eye(len(sample)) * sample.diagonal().mean()) ** 2)
    # The mean over rows of |rr′ - S|², over n.
    each = (
        (residuals**2).sum(axis=1) ** 2 - 2 * (residuals @ sample * residuals).sum(axis=1) + np.sum(sample**2)
    )
    amount = min(each.mean() / len(each) / distance, 1) if distance > 1e-12 * np.sum(sample**2) > 1e-60 else 1
    reason = "Ledoit and Wolf's ratio, row by row on standardised residuals. The difference is absolute."
    return compared(
        "Shrinkage", second.fit.shrinkage, amount, 2 * TOLERANCE, reason, against="definition", scale=1
    )


def _rule(second: Second) -> Iterator[Check]:
    fit, z, (means, covariance) = second.fit, second.z, second.estimates
    check = partial(compared, tolerance=TOLERANCE, noise=second.noise, against="Bayes' rule")
    reason = (
        "statsmodels has no LDA, so these are each prior times its Gaussian density. The difference is "
        "absolute."
    )
    chances = special.softmax(second.log_joint(z, means, covariance), axis=1)
    yield check("Class probabilities", fit.probabilities(), chances, reason=reason, scale=1)
    logs = second.log_joint(z, means, covariance * (len(z) - len(means)) / len(z))
    logs = logs[np.arange(len(z)), second.block.y] + np.linalg.slogdet(second.turn)[1]
    reason = "The sum of the same log-densities, with the covariance's divisor n."
    yield check("Log-likelihood", fit.loglik, logs.sum(), reason=reason, scale=max(abs(logs).sum(), len(z)))
    yield from _log_odds(second)


def _log_odds(second: Second) -> Iterator[Check]:
    fit, (means, covariance) = second.fit, second.estimates
    check = partial(compared, tolerance=TOLERANCE, noise=second.noise, against="Bayes' rule")
    table, coef = (
        fit.coefficients().fillna(fit.rule_coefficients()).dropna(subset="estimate"),
        second.log_odds(means, covariance, fit.priors.to_numpy()),
    )
    # A slope's size is at least that of its error, and an intercept is a difference of slopes times centres.
    floor = np.sqrt((second.turn @ np.linalg.inv(covariance) * second.turn).sum(axis=1) / fit.nobs)
    sizes = np.maximum(abs(coef[:, 1:]), floor)
    sizes = np.column_stack([abs(coef[:, 0]) + 1 + sizes @ abs(second.centre), sizes]).ravel()
    reason = "The log-odds of each class against the first, by solving with the pooled covariance."
    yield check("Estimates", table["estimate"], coef.ravel(), reason=reason, scale=sizes)
    if not fit.shrinkage:
        yield _errors(second, table["se"])


def _errors(second: Second, ours: Array) -> Check:
    """The delta method, with each derivative by a complex step along one independent source of error."""
    fit, (means, covariance), name = second.fit, second.estimates, "Standard errors"
    if len(covariance) > MOST_DIFFERENTIATED or len(means) > MOST_DIFFERENTIATED:
        return not_comparable(name, "There are too many estimates to differentiate.", against="delta method")
    counts, priors, roots = fit.counts.to_numpy(), fit.priors.to_numpy(), np.linalg.cholesky(covariance).T
    members, step = np.eye(len(means)) / np.sqrt(counts), 1e-30j
    moves = [(means + step * np.outer(k, root), covariance, priors) for k in members for root in roots]
    for a, b in combinations_with_replacement(range(len(roots)), 2):
        pair = np.outer(roots[a], roots[b]) / np.sqrt((1 + (a == b)) * (counts.sum() - len(counts)))
        moves.append((means, covariance + step * (pair + pair.T), priors))
    moves += [(means, covariance, priors * (1 + step * k)) for k in members if "priors" not in fit.options]
    theirs = np.linalg.norm([second.log_odds(*move).imag.ravel() / step.imag for move in moves], axis=0)
    reason = "Numerical derivatives of the log-odds, with Gaussian means and a Wishart covariance."
    return compared(name, ours, theirs, TOLERANCE, reason, against="delta method", noise=second.noise)


def _left_out(second: Second) -> Check:
    fit, z, name = second.fit, second.z, "Leave-one-out probabilities"
    ours = fit.leave_one_out().to_numpy()
    able = np.flatnonzero((fit.counts.to_numpy()[second.block.y] > 1) & ~np.isnan(ours[:, 0]))
    if not len(able) or len(z) - len(fit.classes) < 2:
        return not_comparable(name, "No row can be left out.", against="refits")
    refits = int(np.clip(MOST_WORK / (sum(z.shape) * z.shape[1] ** 2), 1, MOST_REFITS))
    # Where a probability is 0 or 1, any formula gets it right.
    rows = able[np.argsort(ours[able].max(axis=1), kind="stable")[:refits]]
    logs = [second.log_joint(z[[row]], *second.estimate(np.arange(len(z)) != row))[0] for row in rows]
    reason = (
        f"The closed form, and a refit without each of the {len(rows)} least certain rows. The difference is "
        "absolute."
    )
    theirs = special.softmax(logs, axis=1)
    return compared(
        name, ours[rows], theirs, TOLERANCE, reason, against="refits", scale=1, noise=second.noise
    )
