"""A typed likelihood in R, maximised by the optimiser that comes with it."""

from dataclasses import replace

import numpy as np

from linstat.design.language.expression import Node
from linstat.models.mle.fit import MleFit
from linstat.reporting.code.dialects.r import R
from linstat.reporting.code.script import Script, classical_errors, cluster_correction

_FUNCTIONS = {"expit": "plogis", "Phi": "pnorm", "max": "pmax", "min": "pmin", "support": "log"}
_INVERSES = {"identity": "c", "log": "exp", "logit": "plogis", "probit": "pnorm"}
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 3}


def by_optim(fit: MleFit) -> Script:
    design, model, density, roles = fit.design, fit.solution.model, fit.family.density, fit.design.roles
    r, lines, parameters, start = R(design), [], [], 0
    for k, (part, own, basis) in enumerate(zip(fit.family.parts, design.parts, model.bases, strict=True), 1):
        alone = replace(design, layout=own.layout, names=own.names, terms=own.terms)
        formula = R(alone, basis.aliased.tolist()).formula().partition(" ~ ")[2]
        lines.append(f"X{k} <- model.matrix(~ {formula}, d)")
        eta = f".X[[{k}]] %*% .b[{start + 1}:{(start := start + int(basis.kept.sum()))}]"
        eta += f" + {r.role('offset')}" if roles.offset and k == 1 else ""
        parameters.append(f"  {r.name(part.name)} <- {_INVERSES[part.link]}({eta})")
    total = _written(density.plain_tree, r)
    if roles.weights:  # frequencies need no term, since the script repeats their rows
        weights = r.name(roles.weights)
        total = (
            f"{weights} / mean({weights}) * ({total})"
            if fit.has_sampling_weights
            else f"{weights} * ({total})"
        )
    known = fit.estimate.known
    errors = fit.estimate.unit_se[known]
    # In these units a numerical Hessian is accurate, however the columns are scaled.
    digits = (1 - np.floor(np.log10(errors))).astype(int)
    near = ", ".join(
        f"{round(b, int(d)):.15g}" for b, d in zip(fit.solution.beta[known], digits, strict=True)
    )
    step = "1e-4" if abs(fit.solution.loglik) < 500 else "1e-3"  # a larger sum has more rounding error
    lines += [
        f".X <- list({', '.join(f'X{k + 1}' for k in range(len(parameters)))})",
        "logdensity <- function(.b) with(d, {",
        *parameters,
        f"  c({total})",
        "})",
        f"start <- c({near})  # the estimates, rounded",
        f"unit <- c({', '.join(f'{error:.2g}' for error in errors)})",
        "each <- function(u) logdensity(start + unit * u)",
        "loss <- function(u) -sum(each(u))",
        'fit <- optim(0 * start, loss, method = "BFGS",',
        "             control = list(reltol = 1e-15, maxit = 1000, ndeps = 0 * start + 1e-5))",
        f"covariance <- solve(optimHess(fit$par, loss, control = list(ndeps = 0 * start + {step})))",
    ]
    robust = _sandwich(fit, r)
    table = "cbind(estimate = start + unit * fit$par, se = unit * sqrt(diag(covariance)))"
    return Script([*lines, *robust, table], {} if robust else classical_errors(fit))


def _sandwich(fit: MleFit, r: R) -> list[str]:
    """Lines that make the covariance robust, for the kinds that take only the rows' or clusters' scores."""
    covariance, n = fit.covariance, fit.nobs
    factors = {"HC0": "1", "HC1": f"{n} / {n - fit.solution.rank}", "survey": f"{n} / {n - 1}"}
    if covariance.clusters and covariance.kind in ("cluster", "survey"):
        scores, factor = f"rowsum(scores, d${r.name(str(fit.design.roles.cluster))})", cluster_correction(fit)
    elif covariance.kind in factors:
        scores, factor = "scores", factors[covariance.kind]
    else:
        return []
    return [
        "slope <- function(step) (each(fit$par + step) - each(fit$par - step)) / 2e-5",
        "scores <- apply(diag(1e-5, length(start)), 1, slope)",
        f"covariance <- crossprod({scores} %*% covariance) * {factor}",
    ]


def _written(tree: Node, r: R) -> str:
    def spell(node: Node, least: int = 0) -> str:
        if node.kind == "name":
            return r.name(node.value)
        if node.kind == "number":
            return repr(float(node.number)).removesuffix(".0")
        if node.kind == "call":
            inside = ", ".join(map(spell, node.args))
            special = {
                "pi": "base::pi",
                "erf": f"(2 * pnorm(sqrt(2) * ({inside})) - 1)",
                "whole": f"(({inside}) %% 1 == 0)",
            }
            return special.get(node.value, f"{_FUNCTIONS.get(node.value, node.value)}({inside})")
        binding, symbol = _BINDING.get(node.value, 0), "==" if node.value == "=" else node.value
        if len(node.args) == 1:
            text = symbol + spell(node.args[0], 2)
        else:
            left, right = spell(node.args[0], binding + (symbol == "^")), spell(node.args[1], binding + 1)
            text = f"{left} {symbol} {right}" if binding < 2 else f"{left}{symbol}{right}"
        return f"({text})" if binding < least else text

    return spell(tree)
