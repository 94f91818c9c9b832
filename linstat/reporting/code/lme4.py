"""A mixed model in R's lme4."""

from dataclasses import replace

from linstat.design.design import RandomDesign
from linstat.models.mixed.fit import MixedFit
from linstat.reporting.code.dialects.r import R
from linstat.reporting.code.script import Quantity, Script, may_stop_short, numerical_hessian

_TIGHT = '"bobyqa", optCtrl = list(rhoend = 1e-9)'
"""lme4's default stops early enough to change the fourth digit."""


def script(fit: MixedFit) -> Script:
    design, family, solution = fit.design, fit.family, fit.solution
    r = R(design, solution.model.basis.aliased.tolist())
    arguments = [r.formula(*(bar for term in design.random for bar in _bars(r, term))), "data = d"]
    columns = dict.fromkeys(name for term in design.random if term.grouping[1:] for name in term.grouping)
    lines = [
        f"d${r.name(name)} <- factor(d${r.name(name)})" for name in columns if name not in design.variables
    ]
    if design.roles.weights:
        arguments.append(f"weights = {r.name(design.roles.weights)}")
    differences: dict[Quantity, str] = {}
    last = "summary(fit)"
    if family.is_least_squares:
        function = "lmerTest::lmer"
        arguments += [f"REML = {r.constant(solution.reml)}", f"control = lme4::lmerControl({_TIGHT})"]
        if fit.covariance.is_robust:
            differences["errors"] = (
                'These errors are classical. clubSandwich\'s "CR1S" gives the clustered ones.'
            )
    elif solution.nodes == 1 and (family.nuisance or not family.is_canonical):
        # glmer puts the expected information into Laplace's approximation, and glmmTMB the observed.
        function = "glmmTMB::glmmTMB"
        differences["digits"] = numerical_hessian("glmmTMB")
        arguments.append(f"family = {_family(fit, 'glmmTMB::nbinom2')}")
    else:
        function = "lme4::glmer"
        fixed = f"MASS::negative.binomial({1 / (family.overdispersion or 1):.10g})"
        arguments += [f"family = {_family(fit, fixed)}", f"nAGQ = {min(solution.nodes, 100)}"]
        arguments.append(f"control = lme4::glmerControl({_TIGHT}, tolPwrss = 1e-12)")
        differences["digits"] = numerical_hessian("glmer")
        if solution.nodes > 1 and design.response.levels is None:
            differences["loglik"] = "With quadrature, lme4 leaves a constant out of the log-likelihood."
        if not family.is_canonical:
            differences["estimates"] = (
                "lme4 places its nodes by the expected information and holds any α fixed, so its numbers "
                "differ slightly."
            )
    if not differences.keys() & {"loglik", "estimates"}:
        differences |= may_stop_short(function.partition("::")[0].replace("lmerTest", "lme4"), fit.loglik)
    return Script([*lines, f"fit <- {function}({', '.join(arguments)})", last], differences)


def _family(fit: MixedFit, overdispersed: str) -> str:
    if fit.family.is_count:
        return overdispersed if fit.family.overdispersion else "poisson"
    return f'binomial("{fit.link}")'


def _bars(r: R, term: RandomDesign) -> list[str]:
    """lme4's own || does not part a factor's columns, so uncorrelated effects are written one by one."""
    groups = ":".join(
        f"factor({r.name(name)})" if term.grouping[1:] and name in r.design.variables else r.name(name)
        for name in term.grouping
    )
    own = R(replace(r.design, layout=term.layout))
    if term.correlated:
        return [f"({own.right_side()} | {groups})"]
    slopes = [column for product in term.layout.terms for column in own.columns(product)]
    return [
        f"({effect} | {groups})" for effect in ["1"] * term.layout.intercept + [f"0 + {s}" for s in slopes]
    ]
