"""A model with absorbed fixed effects, in R's fixest."""

from dataclasses import replace

from linstat.models.absorbed.fit import AbsorbedFit
from linstat.reporting.code.dialects.r import R
from linstat.reporting.code.r import CONVERGED, bias_reduced
from linstat.reporting.code.script import Quantity, Script

MOST_DUMMIES = 2_000
"""Past this, R would take very long to fit a column for each."""


def absorbed(fit: AbsorbedFit) -> Script:
    design, roles, is_linear = fit.design, fit.design.roles, fit.family.is_least_squares
    if not fit.estimate.known.any():
        return Script(
            [], {"estimates": "The fixed effects determine every column, so fixest has none to fit."}
        )
    # fixest codes factors as if there were an intercept, and so does linstat.
    with_intercept = replace(design, layout=replace(design.layout, intercept=True))
    r = R(with_intercept, (fit.solution.model.basis.aliased + 1).tolist())
    if fit.covariance.kind == "CR2" and fit.solution.rank <= MOST_DUMMIES:
        return _with_dummies(fit, r)
    effects = " + ".join("^".join(map(r.name, factor.columns)) for factor in design.absorbed)
    arguments = [f"{r.formula()} | {effects}", "data = d"]
    if roles.weights:
        arguments.append(f"weights = d${r.name(roles.weights)}")
    errors, differences = _errors(fit, r)
    arguments += [*errors, "fixef.tol = 1e-10", *([] if is_linear else ["glm.tol = 1e-11"])]
    if fit.family.has_dispersion and not is_linear:
        arguments.insert(2, "family = quasipoisson")
    if roles.weights or not fit.has_likelihood:
        differences["loglik"] = "Its log-likelihood is not comparable with the report's."
    function = "feols" if is_linear else "feglm" if fit.family.has_dispersion else "fepois"
    return Script([f"fit <- fixest::{function}({', '.join(arguments)})", "summary(fit)"], differences)


def _with_dummies(fit: AbsorbedFit, r: R) -> Script:
    """fixest has no CR2, and clubSandwich needs a column for each effect."""
    factors = [", ".join(map(r.name, factor.columns)) for factor in fit.design.absorbed]
    dummies = " + ".join(f"interaction({columns}, drop = TRUE)" for columns in factors)
    function, arguments = "lm", [r.formula(".effects"), "data = d"]
    if weights := fit.design.roles.weights:
        arguments.append(f"weights = {r.name(weights)}")
    if not fit.family.is_least_squares:
        function, arguments = "glm", [*arguments, "family = quasipoisson", CONVERGED]
    lines = [f".effects <- model.matrix(~ {dummies}, d)", f"fit <- {function}({', '.join(arguments)})"]
    return Script([*lines, *bias_reduced(fit, r, hidden="^([(]Intercept|[.]effects)")])


def _errors(fit: AbsorbedFit, r: R) -> tuple[list[str], dict[Quantity, str]]:
    covariance, kind = fit.covariance, fit.covariance.kind
    unadjusted = "ssc = fixest::ssc(K.adj = FALSE, G.adj = FALSE)"
    exact = ["ssc = fixest::ssc(K.exact = TRUE)"] if fit.redundant_effects else []
    differences: dict[Quantity, str] = {}
    if covariance.clusters:
        arguments = [f"cluster = d[c({', '.join(map(r.constant, covariance.clusters))})]", *exact]
        if kind == "survey":
            return [arguments[0], f"ssc = fixest::ssc(K.adj = FALSE, t.df = {covariance.df:.0f})"], {}
        if not fit.family.has_dispersion:
            differences["errors"] = (
                f"fixest's p-values are from the normal, not from t on {covariance.df:,.0f} df."
            )
        if fit.redundant_effects and covariance.nested:
            differences["errors"] = "fixest may count nested effects that overlap in another way."
    elif kind == "classical":
        arguments = ['vcov = "iid"', *(exact if fit.family.is_least_squares else [unadjusted])]
    else:
        arguments = ['vcov = "hetero"', *([unadjusted] if kind == "HC0" else exact)]
    if kind not in ("classical", "HC0", "HC1", "cluster", "two-way"):
        plain = "plain clustered" if covariance.clusters else "HC1"
        differences["errors"] = f"These standard errors are {plain} ones, not {covariance.description}."
    return arguments, differences
