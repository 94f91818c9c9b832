"""A fit written as R and statsmodels code, for a reader who would check it there."""

from collections.abc import Iterator
from typing import Any

from linstat.diagnostics.remedies.commands import UNNAMED_FILE
from linstat.models.catalogue import located
from linstat.models.regression.fit import RegressionFit
from linstat.reporting.code.dialects import Patsy, R, literal
from linstat.reporting.content import Code, Content, Paragraph
from linstat.reporting.study import Study

LONGEST = 4000
"""Longer code, as of hundreds of terms, is left off the page."""

_R_FAMILIES = {"gamma": "Gamma"}
_PYTHON_LINKS = {"cloglog": "CLogLog", "inverse": "InversePower"}


def elsewhere(study: Study[Any]) -> Iterator[Content]:
    fit = study.fit
    if any(variable.width > 1 for variable in fit.design.variables.values()):
        return  # a matrix is no column of a table
    scripts = {
        "R": _r_script(fit),
        "statsmodels": located("reporting", peer)(fit) if (peer := fit.spec.statsmodels_code) else "",
    }
    shown = [Code(text, name) for name, text in scripts.items() if 0 < len(text) <= LONGEST]
    yield from shown
    if shown:
        note = "Each program has its own conventions for AIC, dispersion and degrees of freedom."
        if _is_plain_csv(fit):
            note += " Each also has its own idea of a missing value, so check that it uses the same rows."
        else:
            note += f" Save the table as a plain {UNNAMED_FILE} first."
        yield Paragraph(note, "aside")


def _is_plain_csv(fit: Any) -> bool:
    origin = fit.account.origin
    return (origin.name or "").lower().endswith(".csv") and not origin.options and not origin.dates


def _file(fit: Any) -> str:
    return literal(fit.account.origin.name if _is_plain_csv(fit) else UNNAMED_FILE)


def _columns(fit: Any) -> list[str]:
    design = fit.design
    roles = [name for role, name in design.roles.given.items() if role != "id"]
    return list(dict.fromkeys([*design.response.variables, *design.variables, *roles]))


def _positive(fit: Any) -> list[str]:
    """The columns whose zeros drop a row."""
    roles = fit.design.roles
    return [name for name in (roles.weights, roles.trials, roles.exposure) if name]


def _r_script(fit: Any) -> str:
    design, r = fit.design, R(fit.design)
    lines = [f'd <- read.csv({_file(fit)}, check.names = FALSE, na.strings = c("", "NA"))']
    if omitted := getattr(fit.account.origin, "omitted", ()):
        lines.append(f"d <- d[-c({', '.join(map(str, omitted))}), ]")
    if fit.account.dropped:
        lines.append(f"d <- na.omit(d[c({', '.join(map(literal, _columns(fit)))})])")
    if any("zero" in cause for cause in fit.account.dropped):
        lines += [f"d <- d[d${r.name(name)} > 0, ]" for name in _positive(fit)]
    if design.roles.frequencies:
        lines.append(f"d <- d[rep(seq_len(nrow(d)), d${r.name(design.roles.frequencies)}), ]")
    return "\n".join([*lines, *r.preparation(), *located("reporting", fit.spec.r_code)(fit, r)])


def r_regression(fit: RegressionFit, r: R) -> list[str]:
    family, roles, firth = fit.family, fit.design.roles, fit.solution.model.firth
    arguments = [r.formula(), "data = d", *([f"weights = {r.name(roles.weights)}"] if roles.weights else [])]
    if family.has_classes:
        function = "brglm2::brmultinom" if firth else "nnet::multinom"
        arguments.append('type = "AS_mean"' if firth else "maxit = 1000, reltol = 1e-12")
    elif family.name == "negative_binomial":
        function = "brglm2::brnb" if firth else "MASS::glm.nb"
    elif family.is_least_squares:
        function = "lm"
    else:
        function = "glm"
        arguments.append(f'family = {_R_FAMILIES.get(family.name, family.name)}("{family.link}")')
        arguments += ['method = brglm2::brglmFit, type = "MPL_Jeffreys"'] * firth
    covariance = fit.covariance
    cluster, time = (f"d${r.name(name)}" if name else "" for name in (roles.cluster, roles.time))
    robust = {
        "classical": "",
        "cluster": f'vcovCL(fit, cluster = {cluster}, type = "HC1"), df = {covariance.df:.0f}',
        "HAC": f"NeweyWest(fit, lag = {covariance.lags}, order.by = {time}, prewhite = FALSE)",
    }.get(covariance.kind, f'vcovHC(fit, type = "{covariance.kind}")')
    last = f"lmtest::coeftest(fit, vcov = sandwich::{robust})" if robust else "summary(fit)"
    if robust and family.has_classes:
        last = "summary(fit)  # with classical standard errors"
    return [f"fit <- {function}({', '.join(arguments)})", last]


def r_penalised(fit: Any, r: R) -> list[str]:
    """glmnet divides a Gaussian ridge penalty by the response's standard deviation."""
    ridge, gaussian = fit.model == "ridge", fit.family.name == "gaussian"
    penalty = f"{fit.k:.8g}{' * sqrt(mean((y - mean(y))^2))' * gaussian}" if ridge else f"{fit.penalty:.8g}"
    arguments = ["x", "y", f'family = "{fit.family.name}"', f"alpha = {0 if ridge else fit.l1_ratio:g}"]
    arguments += [f"lambda = {penalty}", "thresh = 1e-14", *["standardize = FALSE"] * (not fit.standardize)]
    arguments += ["intercept = FALSE"] * (not fit.design.layout.intercept)
    arguments += ["offset = model.offset(frame)"] * bool(fit.design.roles.offset or fit.design.roles.exposure)
    return [
        f"frame <- model.frame({r.formula()}, d)",
        f"x <- model.matrix(terms(frame), frame){'[, -1]' * fit.design.layout.intercept}",
        "y <- model.response(frame)" + " * 1" * (fit.family.name == "binomial"),
        f"fit <- glmnet::glmnet({', '.join(arguments)})",
        "coef(fit)",
    ]


def r_discriminant(fit: Any, r: R) -> list[str]:
    priors = f", prior = c({', '.join(f'{prior:.10g}' for prior in fit.priors)})" * ("priors" in fit.options)
    return [
        f"fit <- MASS::lda({r.formula()}, data = d{priors})",
        "fit" + "  # without shrinkage" * bool(fit.shrinkage),
    ]


def r_local(fit: Any, r: R) -> list[str]:
    if fit.span is None:
        comment = "# loess has no fixed bandwidth, so this matches the effective degrees of freedom instead."
        window = [comment, f"enp.target = {fit.effective_df:.4g}"]
    else:
        window = [f"span = {fit.span:g}"]
    robust = ', family = "symmetric"' * fit.robust
    options = f'{window[-1]}, degree = {fit.degree}{robust}, surface = "direct"'
    call = f"fit <- loess({r.formula()}, data = d, {options})"
    return [*window[:-1], call, "summary(fit)"]


def statsmodels_regression(fit: RegressionFit) -> str:
    if fit.solution.model.firth:
        return "# statsmodels has no Firth penalty."
    roles, patsy = fit.design.roles, Patsy(fit.design)
    reading = f"d = pd.read_csv({_file(fit)})"
    if omitted := getattr(fit.account.origin, "omitted", ()):
        reading += f".drop(index={[row - 1 for row in omitted]})"
    lines = [
        reading + f".dropna(subset=[{', '.join(map(literal, _columns(fit)))}])" * bool(fit.account.dropped)
    ]
    if any("zero" in cause for cause in fit.account.dropped):
        lines += [f"d = d[d[{literal(name)}] > 0]" for name in _positive(fit)]
    if roles.frequencies:
        lines.append(f"d = d.loc[d.index.repeat(d[{literal(roles.frequencies)}])]")
    if fit.covariance.kind == "HAC":
        lines.append(f"d = d.sort_values({literal(roles.time)})")
    lines += patsy.preparation()
    lines += [f"fit = smf.{_python_model(fit, patsy)}.fit({_python_covariance(fit)})", "print(fit.summary())"]
    if fit.covariance.kind in ("HC1", "HC2", "HC3") and not fit.family.is_least_squares:
        lines[-1] += f"  # statsmodels gives HC0 for this model, not {fit.covariance.kind}"
    body = "\n".join(lines)
    modules = {"np": "numpy", "pd": "pandas", "sm": "statsmodels.api", "smf": "statsmodels.formula.api"}
    return (
        "".join(f"import {full} as {short}\n" for short, full in modules.items() if f"{short}." in body)
        + f"\n{body}"
    )


def _python_model(fit: RegressionFit, patsy: Patsy) -> str:
    family, roles = fit.family, fit.design.roles
    arguments = [literal(patsy.formula()), "d"]
    given = {"offset": roles.offset, "exposure": roles.exposure}
    if family.link != "log" and roles.exposure:  # statsmodels takes an exposure only with the log link
        extra = f" + d[{literal(roles.offset)}]" if roles.offset else ""
        arguments.append(f"offset=np.log(d[{literal(roles.exposure)}]){extra}")
        given = {}
    if family.has_classes:
        function = "mnlogit"
    elif family.name == "negative_binomial" and not roles.weights:
        function = "negativebinomial"
    elif family.is_least_squares and not roles.offset:
        function, given = "wls" if roles.weights else "ols", {"weights": roles.weights}
    else:
        function, given = "glm", given | {"var_weights": roles.weights}
        link = f"sm.families.links.{_PYTHON_LINKS.get(family.link, family.link.capitalize())}()"
        alpha = f", alpha={getattr(family, 'alpha', 0):.10g}" * (family.name == "negative_binomial")
        arguments.append(f"family=sm.families.{family.name.title().replace('_', '')}({link}{alpha})")
    arguments += [f"{option}=d[{literal(name)}]" for option, name in given.items() if name]
    return f"{function}({', '.join(arguments)})"


def _python_covariance(fit: RegressionFit) -> str:
    kind = fit.covariance.kind
    arguments = ["maxiter=500"] * (fit.family.name == "negative_binomial")
    arguments += [f'cov_type="{kind}"'] * (kind != "classical")
    if kind == "cluster":
        arguments.append(f'cov_kwds={{"groups": pd.factorize(d[{literal(fit.design.roles.cluster)}])[0]}}')
    if kind == "HAC":
        arguments.append(f'cov_kwds={{"maxlags": {fit.covariance.lags}}}')
    return ", ".join(arguments)
