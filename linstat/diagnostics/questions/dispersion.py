"""Do the counts vary as much as their distribution says?"""

from scipy import special

from linstat.diagnostics.evidence.examination import EVIDENCE, require_residuals
from linstat.diagnostics.evidence.totals import hc3_ratios, totals_of
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import evidence, ratio_size, worst_ratio
from linstat.models.abilities import has_risk_ratios
from linstat.models.regression.fit import RegressionFit

MATERIAL_DISPERSION = 1.45
"""It makes standard errors a fifth larger."""


def ask(fit: RegressionFit) -> Finding | None:
    solution, family = fit.solution, fit.family
    if family.has_dispersion or fit.design.response.levels:
        return None
    if has_risk_ratios(fit) and family.is_count and fit.covariance.is_robust:
        return None  # a Poisson fit to 0 and 1 makes no claim on the variance, once its errors are robust
    require_residuals(fit, 2)
    weight, squares = totals_of(fit).sums["dispersion"]
    if not weight:
        return Finding("ok", "Every row is a single trial, whose variance is determined by its mean.")
    steady, plain = squares / weight, solution.pearson / solution.residual_df
    df = 2 * weight * solution.residual_df / solution.nobs  # Satterthwaite's
    over = steady > 1
    p = min((special.chdtrc if over else special.chdtr)(df, df * steady) * 2, 1)
    message = (
        f"The counts vary {plain:,.2f} times as much as the {family.title} model allows "
        "(Pearson's χ² over its df"
    )
    if p >= EVIDENCE or over != (plain > 1):
        return Finding("ok", f"{message}), which is not a clear departure.")
    message += f"; {evidence(p)})."
    if fit.covariance.is_robust:
        message += (
            " The robust standard errors allow for this; the likelihood and prediction intervals do not."
        )
        return Finding("note", message, consequence=0.5)
    term, ratio = worst_ratio(fit, hc3_ratios(fit))
    errors = f"the HC3 standard error of {term} is {ratio:,.2f} times the present one"
    call = Call.of(fit)
    remedy = Remedy("Use robust standard errors.", call.changed({"cov": "HC3"}))
    consequence = ratio_size(min(plain, 1e300), MATERIAL_DISPERSION)
    if not over:  # intervals that are too wide mislead nobody
        message += f" So the intervals are, if anything, wider than they need be: {errors}."
        return Finding("note", message, remedy, min(consequence, 0.9))
    understated = ratio_size(max(ratio, 1))
    if family.nuisance:  # its own α has taken up all that it can
        consequence = understated
    else:
        consequence = max(consequence, understated)
        if family.is_count:
            advice = 'Let the variance grow faster than the mean, or keep the Poisson with cov="HC3".'
            remedy = Remedy(advice, call.changed({"family": "negative_binomial"}))
    if understated >= 1 or (consequence >= 1 and ratio > 1):
        message += f" So the standard errors are too small: {errors}."
    elif consequence >= 1:
        message += f" So neither the likelihood nor the intervals can be trusted, though {errors}."
    else:
        message += f" Tests are little affected: {errors}."
    return Finding(severity(consequence), message, remedy, consequence)
