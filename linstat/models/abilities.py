"""What a fit can do. The layers above ask these, and never a fit's class or its model's name."""

from typing import TYPE_CHECKING, TypeGuard

from linstat.models.fit import Fit

if TYPE_CHECKING:
    from linstat.models.absorbed.fit import AbsorbedFit
    from linstat.models.lda.fit import LdaFit
    from linstat.models.likelihood.fit import LikelihoodFit
    from linstat.models.likelihood.ordinal import OrdinalFit
    from linstat.models.mixed.fit import MixedFit
    from linstat.models.mle.fit import MleFit
    from linstat.models.parametric import ParametricFit
    from linstat.models.penalised.fit import PenalisedFit
    from linstat.models.penalised.lasso_fit import LassoFit
    from linstat.models.regression.fit import RegressionFit


def has_estimate(fit: Fit) -> TypeGuard["ParametricFit"]:
    """Whether it has an `estimate`, and so standard errors, tests, intervals and effects."""
    return "estimate" in fit.abilities


def has_glm_residuals(fit: Fit) -> TypeGuard["RegressionFit"]:
    """Whether it also has a GLM's deviance and residuals, and the classical tests that rest on them."""
    return "glm_residuals" in fit.abilities


def has_random_effects(fit: Fit) -> TypeGuard["MixedFit"]:
    """Whether its rows are in groups whose effects it integrates out, so that it has `variances`."""
    return "random_effects" in fit.abilities


def has_parts(fit: Fit) -> TypeGuard["LikelihoodFit"]:
    """Whether its likelihood has named `parts`, each with a link and perhaps a formula of its own."""
    return "parts" in fit.abilities


def has_cutpoints(fit: Fit) -> TypeGuard["OrdinalFit"]:
    """Whether its classes are ordered, and parted by `cutpoints`."""
    return "cutpoints" in fit.abilities


def has_typed_density(fit: Fit) -> TypeGuard["MleFit"]:
    """Whether its likelihood is a log-density that the user wrote."""
    return "typed_density" in fit.abilities


def has_standard_errors(fit: Fit) -> bool:
    """Whether it has `se`, as ridge does without any tests."""
    return has_estimate(fit) or "standard_errors" in fit.abilities


def has_penalty(fit: Fit) -> TypeGuard["PenalisedFit"]:
    """Whether its coefficients are shrunk by a penalty, and so have a `path`."""
    return "penalty" in fit.abilities


def has_selection(fit: Fit) -> TypeGuard["LassoFit"]:
    """Whether its penalty sets coefficients to zero, and so has `selected` terms."""
    return "selection" in fit.abilities


def has_coefficients(fit: Fit) -> TypeGuard["ParametricFit | PenalisedFit | LdaFit"]:
    """Whether it has `coef` and `coefficients`, as a local fit does not."""
    return "coefficients" in fit.abilities


def has_intervals(fit: Fit) -> TypeGuard["ParametricFit | LdaFit"]:
    """Whether its `coefficients` come with intervals, which a penalty's bias rules out."""
    return has_coefficients(fit) and not has_penalty(fit)


def has_family(fit: Fit) -> TypeGuard["ParametricFit | PenalisedFit"]:
    """Whether it has a `family`: the response's distribution, given linear predictors."""
    return has_estimate(fit) or has_penalty(fit)


def has_fixed_effects(fit: Fit) -> TypeGuard["AbsorbedFit"]:
    """Whether it has absorbed `fixed_effects`, which take the place of an intercept."""
    return "fixed_effects" in fit.abilities


def has_risk_ratios(fit: Fit) -> bool:
    """Whether it models the logarithm of a risk, as a Poisson fit to a response of 0 and 1 does too."""
    return fit.ratio_kind == "risk ratio"
