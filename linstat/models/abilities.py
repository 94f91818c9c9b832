"""What a fit can do. The layers above ask these, and never a fit's class or its model's name."""

from typing import TYPE_CHECKING, TypeGuard

from linstat.models.fit import Fit

if TYPE_CHECKING:
    from linstat.models.parametric import ParametricFit
    from linstat.models.penalised.fit import PenalisedFit
    from linstat.models.regression.fit import RegressionFit


def has_estimate(fit: Fit) -> TypeGuard["ParametricFit"]:
    """Whether it has an `estimate`, and so standard errors, tests, intervals and effects."""
    return "estimate" in fit.abilities


def has_tests(fit: Fit) -> TypeGuard["RegressionFit"]:
    """Whether it also has a GLM's deviance and residuals, and the classical tests that rest on them."""
    return "tests" in fit.abilities


def has_standard_errors(fit: Fit) -> bool:
    """Whether it has `se`, as ridge does without any tests."""
    return has_estimate(fit) or "standard_errors" in fit.abilities


def has_penalty(fit: Fit) -> TypeGuard["PenalisedFit"]:
    """Whether its coefficients are shrunk by a penalty, and so have a `path`."""
    return "penalty" in fit.abilities
