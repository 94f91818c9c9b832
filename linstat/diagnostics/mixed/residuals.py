"""The usual questions of residuals, asked of those from each group's own line."""

from dataclasses import replace

import numpy as np
from scipy import special

from linstat.core.block import scaled
from linstat.diagnostics.evidence.examination import EVIDENCE, Unanswerable
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.mixed.examination import examined
from linstat.diagnostics.questions.dispersion import MATERIAL_DISPERSION
from linstat.diagnostics.questions.normality import judged
from linstat.diagnostics.questions.variance import MATERIAL_SPREAD, trend
from linstat.diagnostics.remedies import formulas
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import evidence, ratio_size
from linstat.models.mixed.fit import MixedFit
from linstat.models.mixed.sampling import outermost

MATERIAL_CORRELATION = 0.2
MATERIAL_ZEROS = 1.25
SIMULATIONS = 60


def _robust(fit: MixedFit) -> Remedy:
    """Errors that rest on the groups' independence alone."""
    outer = outermost(fit, fit.rows)
    if outer is None or len(fit.groups[outer].columns) > 1 or fit.covariance.is_robust:
        return Remedy("Transform the response, give weights, or add what the formula lacks.")
    advice = f"Errors clustered by {outer} allow for this, given some 20 groups or more."
    return Remedy(advice, Call.of(fit).changed({"cluster": outer}))


def spread(fit: MixedFit) -> Finding | None:
    if not fit.family.has_dispersion:
        return None
    found = examined(fit)
    # A row's fitted value holds some of its own error, so the spread is followed along the fixed part.
    fixed = found.fit.solution.predictor(found.residuals.block, conditional=False)
    seen = trend(found.fit, replace(found.residuals, fitted=fixed))
    if seen.p >= EVIDENCE:
        return Finding("ok", seen.sentence + found.scope)
    size = ratio_size(seen.spread, MATERIAL_SPREAD)
    message = f"{seen.sentence} Prediction intervals take it to be constant"
    message += "." if fit.covariance.is_robust else ", and so do the standard errors."
    size = min(size, 0.9) if fit.covariance.is_robust else size
    return Finding(severity(size), message + found.scope, _robust(fit), size)


def normality(fit: MixedFit) -> Finding | None:
    if not fit.family.has_dispersion:
        return None
    found = examined(fit)
    residuals = found.residuals.standardized

    def remedy(skewness: float) -> Remedy:
        if skewness > 0.5 and (logged := formulas.logged_response(fit)):
            return Remedy("Try the log of the response.", Call.of(fit).changed(formula=logged))
        return Remedy("Do not rely on the prediction intervals.")

    moments = np.array([(residuals**power).sum() for power in range(5)])
    return judged(fit, residuals, moments, found.scope, remedy)


def dispersion(fit: MixedFit) -> Finding | None:
    if fit.family.has_dispersion or fit.design.response.levels:
        return None
    found = examined(fit)
    block, family, (eta, leverage, standardized, _) = found.block, found.fit.family, found.deletion
    if block.trials is not None and block.trials.max() == 1:
        return Finding("ok", "Every row is a single trial, whose variance is determined by its mean.")
    room = scaled(1 - leverage, block.count)
    # A square varies far more where few events are expected, so such rows weigh less.
    weights = room / (2 + 1 / scaled(family.information(eta), block.precision).clip(1e-9))
    ratio, df = float(weights @ standardized**2 / weights.sum()), 2 * weights.sum()
    p = float(special.chdtrc(df, df * ratio))
    message = f"About their groups' own means, the counts vary {ratio:,.2f} times as much as the model allows"
    if p >= EVIDENCE:
        return Finding("ok", f"{message}, which is not a clear excess.{found.scope}")
    remedy = Remedy("Give each row an id, and add a random intercept for it.")
    if family.is_count and not family.nuisance:
        call = Call.of(fit).changed({"family": "negative_binomial"})
        remedy = Remedy("Let the variance grow faster than the mean.", call)
    message += f" ({evidence(p)}). So the standard errors of what varies within groups are too small."
    size = ratio_size(ratio, MATERIAL_DISPERSION)
    return Finding(severity(size), message + found.scope, remedy, size)


def zeros(fit: MixedFit) -> Finding | None:
    if not fit.family.is_count:
        return None
    found = examined(fit)
    block, family, (eta, leverage, *_) = found.block, found.fit.family, found.deletion
    places, shares = np.polynomial.hermite_e.hermegauss(7)
    sd = np.sqrt(leverage * scaled(np.ones(len(block)), block.count) / found.weight.clip(1e-300))
    chances = np.average(
        [family.cdf(0 * eta, eta + at * sd, 1.0, 1.0) for at in places], axis=0, weights=shares
    )
    seen, expected, variance = (
        scaled(v, block.count).sum() for v in (block.y == 0, chances, chances * (1 - chances))
    )
    p = float(special.ndtr((expected + 0.5 - seen) / np.sqrt(variance + 0.25)))
    message = f"There are {seen:,.0f} zeros, where the model expects about {expected:,.0f}"
    if p >= EVIDENCE:
        return Finding("ok", f"{message}, which is not a clear excess.{found.scope}")
    size = min(
        ratio_size(seen / max(expected, 0.5), MATERIAL_ZEROS), (seen - expected) / found.fit.nobs / 0.02
    )
    remedy = Remedy("Model whether the count is zero by itself, as a binomial response.")
    if not family.nuisance:
        remedy = Remedy(
            "Try a distribution with more zeros.", Call.of(fit).changed({"family": "negative_binomial"})
        )
    return Finding(severity(size), f"{message} ({evidence(p)}).{found.scope}", remedy, size)


def autocorrelation(fit: MixedFit) -> Finding | None:
    """A group's residuals are correlated by construction, so they are set against simulated ones."""
    if not (time := fit.design.roles.time):
        return None
    found = examined(fit)
    solution, block = found.fit.solution, found.block
    factor = solution.structure.factors[0]
    order = np.lexsort((np.asarray(block.time), block.groups[factor.name]))
    follows = (np.diff(block.groups[factor.name][order]) == 0) & (np.diff(np.asarray(block.time)[order]) > 0)
    if follows.sum() < 20 or block.count is not None:
        raise Unanswerable(
            f"it needs 20 pairs of single rows that follow one another in a group of {factor.name}"
        )
    rng, root = np.random.default_rng(0), np.sqrt(found.weight)
    noise = rng.normal(size=(len(block), SIMULATIONS)) * np.sqrt(solution.variance) / root[:, None]
    matrix = solution.structure.matrix(block)
    noise += np.transpose([matrix.times(solution.drawn_effects(rng)) for _ in range(SIMULATIONS)])
    residuals = np.column_stack([found.score / root, found.left_of(noise) * root[:, None]])[order]
    seen, *simulated = (residuals[1:] * residuals[:-1])[follows].mean(axis=0) / (residuals**2).mean(axis=0)
    excess = seen - np.mean(simulated)
    p = float(2 * special.stdtr(SIMULATIONS - 1, -abs(excess) / np.std(simulated, ddof=1)))
    message = (
        f"Within a group of {factor.name}, residuals that are next in {time} have a correlation of "
        f"{seen:z.2f}, where the model gives {np.mean(simulated):z.2f} ({evidence(p)})."
    )
    if p >= EVIDENCE:
        return Finding("ok", message + found.scope)
    size = min(abs(excess) / MATERIAL_CORRELATION, 0.9 if fit.covariance.is_robust else np.inf)
    remedy = (
        _robust(fit) if fit.family.is_least_squares else Remedy(f"Let the groups' slopes in {time} vary.")
    )
    return Finding(severity(size), message + found.scope, remedy, size)
