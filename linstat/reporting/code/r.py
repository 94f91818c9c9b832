"""Each model in R. A function here takes a fit, and gives the lines that fit it to the table `d`."""

import re
from dataclasses import replace
from typing import Any

from linstat.design.roles import Roles
from linstat.models.likelihood.fit import LikelihoodFit
from linstat.models.likelihood.zeros import TwoPartFit
from linstat.models.regression.fit import RegressionFit
from linstat.reporting.code.dialects.r import R
from linstat.reporting.code.script import (
    NO_LIKELIHOOD,
    Quantity,
    Script,
    classical_errors,
    cluster_correction,
    may_stop_short,
    nested_factor,
    numerical_hessian,
)
from linstat.solvers.starts import average_outcome

_FAMILIES = {"gamma": "Gamma"}
CONVERGED = "control = list(epsilon = 1e-12, maxit = 200)"
"""R's default stops early enough to change the fourth digit of a standard error."""


def regression(fit: RegressionFit) -> Script:
    r, family, roles = R(fit.design, fit.solution.model.basis.aliased.tolist()), fit.family, fit.design.roles
    arguments = [r.formula(), "data = d"]
    if roles.weights:
        arguments.append(f"weights = {r.name(roles.weights)}")
    if family.has_classes:
        return _multinomial(fit, arguments)
    differences: dict[Quantity, str] = {}
    function = "lm" if family.is_least_squares else "glm"
    if family.overdispersion:
        function = "MASS::glm.nb"
        arguments += [f"init.theta = {1 / family.overdispersion:.4g}", "control = glm.control(1e-10, 200)"]
    elif not family.is_least_squares:
        name = "poisson" if family.overdispersion is not None else _FAMILIES.get(family.name, family.name)
        arguments.append(f'family = {name}("{family.link}")')
        if family.has_edge:  # R's own start may be outside the link's range
            arguments.append(f"mustart = rep({average_outcome(family, fit.rows):.4g}, nrow(d))")
        elif family.has_dispersion and not family.is_quasi:
            left = f"model.response(model.frame({r.response()} ~ 1, d))"
            arguments.append(f"mustart = rep(mean({left}), nrow(d))")
        if fit.solution.model.firth:
            arguments.append('method = brglm2::brglmFit, type = "MPL_Jeffreys"')
        arguments.append(CONVERGED)
    if not fit.has_likelihood:
        differences["loglik"] = NO_LIKELIHOOD
    elif family.has_dispersion and not family.is_least_squares:
        differences["loglik"] = "R's log-likelihood and AIC use another estimate of the dispersion."
    elif roles.weights and not family.is_least_squares:
        differences["loglik"] = "R's log-likelihood and AIC treat the weights in another way."
    last = "summary(fit)"
    if fit.covariance.kind == "CR2":
        return Script([f"fit <- {function}({', '.join(arguments)})", *bias_reduced(fit, r)], differences)
    if roles.sampling_weights and fit.covariance.kind == "survey" and _suits_svyglm(fit):
        return _svyglm(fit, r, arguments)
    if fit.covariance.is_robust:
        last = f"lmtest::coeftest(fit, sandwich::{_sandwich(fit, r)}, df = {_df(fit)})"
    return Script([f"fit <- {function}({', '.join(arguments)})", last], differences)


def bias_reduced(fit: RegressionFit, r: R, hidden: str = "") -> list[str]:
    """Coefficients whose names match the pattern `hidden` are not tested."""

    def test(model: str, names: str) -> str:
        cluster = f"cluster = d${r.name(fit.design.roles.cluster)}"
        chosen = f', coefs = !grepl("{hidden}", {names})' if hidden else ""
        return f'clubSandwich::coef_test({model}, vcov = "CR2", {cluster}{chosen})'

    if fit.family.is_least_squares and not fit.design.roles.weights:
        return [test("fit", "names(coef(fit))")]
    return [
        "# Given fit itself, clubSandwich takes another correction, and so gives other errors.",
        "root <- sqrt(fit$weights)  # the report's CR2 is that of rows scaled by these",
        "x <- root * model.matrix(fit)[, !is.na(coef(fit)), drop = FALSE]",
        'y <- x %*% na.omit(coef(fit)) + root * residuals(fit, "working")',
        test("lm(c(y) ~ 0 + x)", "colnames(x)"),
    ]


def _suits_svyglm(fit: RegressionFit) -> bool:
    return not (fit.family.overdispersion or fit.solution.model.firth)


def _svyglm(fit: RegressionFit, r: R, arguments: list[str]) -> Script:
    roles = fit.design.roles
    units = r.name(roles.cluster) if roles.cluster else "1"
    kept = [each for each in arguments[2:] if not each.startswith("weights =")]
    # The quasi families are the same here, and take weighted counts without a warning.
    kept = [re.sub(r"^family = (binomial|poisson)", r"family = quasi\1", each) for each in kept]
    return Script(
        [
            f"design <- survey::svydesign(~{units}, weights = ~{r.name(str(roles.weights))}, data = d)",
            f"fit <- survey::svyglm({', '.join([arguments[0], 'design', *kept])})",
            f"summary(fit, df.resid = {_df(fit)})",
        ]
    )


def _df(fit: RegressionFit) -> str:
    return f"{fit.covariance.df:.0f}".replace("inf", "Inf")


def _sandwich(fit: RegressionFit, r: R) -> str:
    covariance, roles = fit.covariance, fit.design.roles
    if covariance.kind == "cluster":
        clustered = f'vcovCL(fit, cluster = d${r.name(str(roles.cluster))}, type = "HC1")'
        return f"{clustered} * {nested_factor(fit)}" if covariance.nested else clustered
    if covariance.clusters:
        columns = ", ".join(f"d${r.name(name)}" for name in covariance.clusters)
        plain = f'vcovCL(fit, cluster = data.frame({columns}), type = "HC0", cadjust = FALSE)'
        return f"{plain} * {cluster_correction(fit)}"
    if covariance.kind == "survey":
        return "sandwich(fit) * nrow(d) / (nrow(d) - 1)"
    if covariance.kind != "HAC":
        return f'vcovHC(fit, type = "{covariance.kind}")'
    time = f"d${r.name(str(roles.time))}"
    if covariance.groups == fit.nobs:
        return f"NeweyWest(fit, lag = {covariance.lags}, order.by = {time}, prewhite = FALSE)"
    # Rows of one time are summed first, which is Driscoll and Kraay's estimate.
    return (
        f"vcovPL(fit, cluster = rep(1, nrow(d)), order.by = {time}, lag = {covariance.lags}, adjust = FALSE)"
    )


def _multinomial(fit: RegressionFit, arguments: list[str]) -> Script:
    if fit.solution.model.firth:
        last = "summary(fit)"
        call = f'brglm2::brmultinom({", ".join(arguments)}, type = "AS_mean", epsilon = 1e-10, maxit = 500)'
    else:
        settings = "maxit = 10000, reltol = 1e-16, MaxNWts = 1e5, Hess = TRUE"
        call = f"nnet::multinom({', '.join(arguments)}, {settings})"
        # Its summary takes a pseudo-inverse, which is wrong where the columns differ much in scale.
        last = "cbind(estimate = c(t(coef(fit))), se = sqrt(diag(solve(fit$Hessian, tol = 0))))"
    search = {} if fit.solution.model.firth else may_stop_short("nnet", fit.solution.loglik)
    return Script([f"fit <- {call}", last], search | classical_errors(fit))


def from_call(fit: LikelihoodFit, **settings: str) -> Script:
    """For a row likelihood, whose catalogue entry has the call. A further part's terms follow a bar."""
    design, (first, *rest) = fit.design, fit.solution.model.bases
    r, roles = R(design, first.aliased.tolist()), design.roles
    formula = r.formula()
    for own, basis in zip(design.others, rest, strict=True):
        if own.formula:
            part = replace(design, roles=Roles(), layout=own.layout, names=own.names, terms=own.terms)
            other = R(part, basis.aliased.tolist())
            formula += other.formula().replace(f"{other.response()} ~", " |", 1)
    arguments = [formula, "data = d"]
    if roles.weights:
        weights = r.name(roles.weights)
        arguments.append(
            f"weights = {weights} / mean({weights})" if fit.has_sampling_weights else f"weights = {weights}"
        )
    fields = {name: repr(value).replace("inf", "Inf") for name, value in vars(fit.family).items()}
    call = str(fit.spec.r_call).format(arguments=", ".join(arguments), **fields, **settings)
    return Script([f"fit <- {call}", "summary(fit)"], classical_errors(fit))


def two_parts(fit: TwoPartFit) -> Script:
    script = from_call(fit, dist="negbin" if fit.family.overdispersed else "poisson")
    differences: dict[Quantity, str] = {"errors": numerical_hessian("pscl")}
    call, summary = script.lines
    differences |= may_stop_short("pscl", fit.solution.loglik)
    summary += "  # its theta is 1 / alpha" if fit.family.overdispersed else ""
    return Script([call, summary], {**differences, **script.differences})


def ridge(fit: Any) -> Script:
    """glmnet divides a Gaussian ridge penalty by the response's spread about the null fit."""
    spread = (fit.null.deviance / fit.nobs) ** 0.5 if fit.family.is_least_squares else 1
    return _glmnet(fit, 0, fit.k * spread)


def lasso(fit: Any) -> Script:
    return _glmnet(fit, fit.l1_ratio, fit.penalty)


def _glmnet(fit: Any, mixture: float, penalty: float) -> Script:
    design = fit.design
    lines = _matrices(fit)
    if len(fit.scale) == 1:
        lines.append("x <- cbind(x, 0)  # glmnet wants two columns")
    arguments = [f'x, y, family = "{fit.family.name}", alpha = {mixture:g}, lambda = {penalty:.10g}']
    if not fit.standardize:
        arguments.append("standardize = FALSE")
    if not design.layout.intercept:
        arguments.append("intercept = FALSE")
    if design.roles.offset or design.roles.exposure:
        arguments.append("offset = model.offset(frame)")
    call = f"fit <- glmnet::glmnet({', '.join(arguments)}, thresh = 1e-20, maxit = 1e8)"
    return Script([*lines, call, "coef(fit)"])


def _matrices(fit: Any) -> list[str]:
    """Lines that make the response `y`, and the columns `x` without the intercept."""
    slopes = "[, -1, drop = FALSE]" if fit.design.layout.intercept else ""
    return [
        f"frame <- model.frame({R(fit.design).formula()}, d)",
        f"x <- model.matrix(terms(frame), frame){slopes}",
        "y <- as.double(model.response(frame))",
    ]


def discriminant(fit: Any) -> Script:
    arguments = [R(fit.design).formula(), "data = d"]
    if "priors" in fit.options:
        arguments.append(f"prior = c({', '.join(f'{prior:.12g}' for prior in fit.priors)})")
    lines = [
        f"fit <- MASS::lda({', '.join(arguments)}, tol = 1e-8)",
        "fit  # a direction's sign is arbitrary",
    ]
    if not fit.shrinkage:
        return Script(lines)
    unshrunk = "MASS does not shrink the covariance, so only the priors and the class means are the report's."
    return Script(lines, {"estimates": unshrunk})


def local(fit: Any) -> Script:
    lines = _matrices(fit)
    if fit.standardize:
        lines.append("x <- scale(x)")
    differences: dict[Quantity, str] = {}
    if fit.span is not None and fit.kernel == "tricube":
        arguments = f'span = {fit.span:g}, degree = {fit.degree}, normalize = FALSE, surface = "direct"'
        if fit.robust:
            arguments += ', family = "symmetric"'
        lines.append(f"fit <- loess(y ~ x, {arguments})$fitted")
    else:
        lines += _weighted_fits(fit)
        if fit.robust:
            differences["estimates"] = "These fits lack the robustness passes, so outliers pull the curve."
    if fit.smooth.reduced or fit.smooth.empty:
        differences["estimates"] = (
            "Where a neighbourhood has too few distinct rows for its polynomial, R does not lower the degree."
        )
    return Script([*lines, "fit  # the curve at each row"], differences)


def _weighted_fits(fit: Any) -> list[str]:
    """loess has one kernel and no fixed bandwidth, so the fit at each row is written out."""
    reach = (
        f"{fit.bandwidth:.10g}" if fit.span is None else f"sort(distance)[{fit.window.neighbours(fit.nobs)}]"
    )
    weights = "exp(-u^2 / 2)" if fit.kernel == "gaussian" else "pmax(1 - u^3, 0)^3"
    columns = (
        f"cbind(1, poly(gaps, degree = {fit.degree}, raw = TRUE))" if fit.degree else "matrix(1, nrow(x))"
    )
    return [
        "fit <- sapply(seq_along(y), function(row) {",
        "  gaps <- sweep(x, 2, x[row, ])",
        "  distance <- sqrt(rowSums(gaps^2))",
        f"  u <- distance / {reach}",
        f"  lm.wfit({columns}, y, {weights})$coefficients[[1]]",
        "})",
    ]
