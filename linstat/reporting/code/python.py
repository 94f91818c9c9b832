"""Each model in statsmodels. A function takes a fit, and gives the lines that fit it to the table `d`."""

import re

from linstat.models.regression.fit import RegressionFit
from linstat.reporting.code.dialects.dialect import literal
from linstat.reporting.code.dialects.patsy import Pandas, Patsy
from linstat.reporting.code.script import NO_LIKELIHOOD, Quantity, Script, cluster_correction, nested_factor

_LINKS = {"cloglog": "CLogLog", "inverse": "InversePower"}
_IMPORTS = {
    "np.": "import numpy as np",
    "pd.": "import pandas as pd",
    "sm.": "import statsmodels.api as sm",
    "smf.": "import statsmodels.formula.api as smf",
    "BSpline(": "from scipy.interpolate import BSpline",
}
BASIS_FUNCTIONS = {
    "powers": """def powers(x, degree):
    return np.vander(np.asarray(x, float), degree + 1, increasing=True)[:, 1:]""",
    "poly": """def poly(x, degree):  # R's orthogonal polynomials
    q, r = np.linalg.qr(np.vander((x - x.mean()) / x.std(), degree + 1, increasing=True))
    return (q * np.sign(r.diagonal()))[:, 1:]""",
    "bs": """def bs(x, knots, degree=3, intercept=False):  # R's B-splines
    columns = np.eye(len(knots) + degree - 1)[:, 1 - intercept :]
    return BSpline(np.pad(knots, degree, "edge"), columns, degree)(x)""",
    "ns": """def ns(x, knots, intercept=False):  # R's natural splines
    basis = BSpline(np.pad(knots, 3, "edge"), np.eye(len(knots) + 2)[:, 1 - intercept :], 3)
    straight = np.linalg.qr(basis([knots[0], knots[-1]], 2).T, "complete")[0][:, 2:]
    inside = np.clip(x, knots[0], knots[-1])
    return (basis(inside) + np.c_[x - inside] * basis(inside, 1)) @ straight""",
}


def preamble(body: str) -> list[str]:
    """The imports and the functions that some code needs."""
    functions = [text for name, text in BASIS_FUNCTIONS.items() if re.search(rf"\b{name}\(", body)]
    imports = [line for use, line in _IMPORTS.items() if any(use in text for text in (body, *functions))]
    return [*imports, "", *(f"{function}\n" for function in functions)]


def regression(fit: RegressionFit) -> Script:
    if fit.solution.model.firth:
        return Script([], {"estimates": "statsmodels has no Firth penalty, so it cannot fit this model."})
    family, covariance = fit.family, fit.covariance
    if family.has_classes and fit.design.roles.weights:
        return Script(
            [], {"estimates": "statsmodels' MNLogit takes no weights, so it cannot fit this model."}
        )
    lines, differences = [], dict[Quantity, str]()
    if covariance.kind == "HAC" and covariance.groups == fit.nobs:
        lines.append(f"d = d.sort_values({literal(fit.design.roles.time)})")
    if family.overdispersion:
        lines.append("# alpha is held at the report's estimate, so the AIC counts one parameter fewer.")
    if covariance.kind in ("HC2", "HC3") and not family.is_least_squares:
        differences["errors"] = (
            f"statsmodels has no {covariance.kind} for this model. These standard errors are HC0, "
            "which are smaller."
        )
    if covariance.kind == "CR2":
        differences["errors"] = "statsmodels has no CR2. These are the plain clustered errors, on G − 1 df."
    if not fit.has_likelihood:
        differences["loglik"] = NO_LIKELIHOOD
    elif family.has_dispersion and not family.is_least_squares:
        differences["loglik"] = "Its log-likelihood and AIC use another estimate of the dispersion."
    elif fit.design.roles.weights and not family.is_least_squares:
        differences["loglik"] = "Its log-likelihood and AIC treat the weights in another way."
    lines.append(f"model = smf.{_model(fit)}")
    lines.append(f"fit = model.fit({', '.join([*_solver(fit), *_scale(fit), *_covariance(fit)])})")
    return Script([*lines, *_corrections(fit), "print(fit.summary())"], differences)


def _corrections(fit: RegressionFit) -> list[str]:
    """The small-sample corrections that statsmodels has no option for."""
    covariance, scaling = fit.covariance, "fit.cov_params_default *="
    if covariance.kind == "two-way":
        return [f"{scaling} {cluster_correction(fit)}"]
    if covariance.kind == "survey" and covariance.clusters:
        return [
            f"{scaling} {cluster_correction(fit)}",
            f"fit._results.df_resid_inference = {covariance.df:.0f}",
        ]
    if covariance.kind == "survey":
        return [f"{scaling} {fit.nobs} / {fit.nobs - 1}"]
    return (
        [f"{scaling} {nested_factor(fit)}  # less the effects nested in clusters"]
        if covariance.nested
        else []
    )


def _model(fit: RegressionFit) -> str:
    family, roles = fit.family, fit.design.roles
    patsy = Patsy(fit.design, fit.solution.model.basis.aliased.tolist())
    formula, arguments = patsy.formula(), ["d"]
    offsets = [patsy.role("offset")] if roles.offset else []
    offsets += [f"np.log({patsy.role('exposure')})"] if roles.exposure else []
    if family.has_classes:
        function = "mnlogit"
    elif family.is_least_squares:
        function = "wls" if roles.weights else "ols"
        if offsets:
            left = patsy.response()
            formula = f"I({' - '.join([left, *offsets])}){formula.removeprefix(left)}"
        if roles.weights:
            arguments.append(f"weights=d[{literal(roles.weights)}]")
    else:
        function, pandas = "glm", Pandas(fit.design)
        arguments.append(f"family=sm.families.{_family(fit)}")
        offsets = [pandas.role("offset")] if roles.offset else []
        offsets += [f"np.log({pandas.role('exposure')})"] if roles.exposure else []
        if offsets:
            arguments.append(f"offset={' + '.join(offsets)}")
        if roles.weights:
            arguments.append(f"var_weights=d[{literal(roles.weights)}]")
    return f"{function}({', '.join([literal(formula), *arguments])})"


def _family(fit: RegressionFit) -> str:
    family = fit.family
    link = f"sm.families.links.{_LINKS.get(family.link, family.link.capitalize())}()"
    if (alpha := family.overdispersion) is None:
        return f"{family.name.removeprefix('quasi').title()}({link})"
    return f"NegativeBinomial({link}, alpha={alpha:.10g})" if alpha else f"Poisson({link})"


def _scale(fit: RegressionFit) -> list[str]:
    if not fit.family.is_quasi or fit.covariance.is_robust:
        return []
    # With trials, statsmodels' own "X2" leaves their number out of each residual.
    return [f"scale={fit.solution.dispersion:.10g}" if fit.design.roles.trials else 'scale="X2"']


def _solver(fit: RegressionFit) -> list[str]:
    if fit.family.is_least_squares:
        return ['method="qr"']
    if fit.family.has_classes:
        return ["maxiter=200"]
    if fit.covariance.is_robust and not fit.family.is_canonical:
        # Only so does its sandwich use the expected information, as the report's does.
        return ['method="newton"', 'optim_hessian="eim"', "max_start_irls=100"]
    return ["tol=1e-12"]


def _covariance(fit: RegressionFit) -> list[str]:
    covariance, roles = fit.covariance, fit.design.roles
    kind, settings = covariance.kind, {}
    if covariance.clusters:
        codes = ", ".join(f"pd.factorize(d[{literal(name)}])[0]" for name in covariance.clusters)
        settings = {"groups": f"np.c_[{codes}]" if kind == "two-way" else codes}
        if kind in ("two-way", "survey"):
            settings["use_correction"] = "False"
        kind = "cluster"
    elif kind == "HAC":
        settings = {"maxlags": str(covariance.lags)}
        if covariance.groups != fit.nobs:  # rows of one time are summed first, as Driscoll and Kraay do
            kind, settings["time"] = "hac-groupsum", f"pd.factorize(d[{literal(roles.time)}], sort=True)[0]"
            settings |= {"use_correction": "False", "df_correction": "False"}
    elif kind == "survey" or (covariance.is_robust and not fit.family.is_least_squares):
        if kind == "HC1":
            settings = {"scaling_factor": f"{fit.nobs} / {fit.nobs - fit.solution.rank}"}
        kind = "HC0"
    arguments = [f'cov_type="{kind}"'] if covariance.is_robust else []
    if settings:
        arguments.append(f"cov_kwds=dict({', '.join(f'{key}={value}' for key, value in settings.items())})")
    if covariance.df < float("inf") and (covariance.is_robust or not fit.family.is_least_squares):
        arguments.append("use_t=True")
    return arguments
