"""A statsmodels result's family, weights, offsets and covariance, as linstat's options."""

from typing import Any

import numpy as np

from linstat.core.errors import DataError, listing
from linstat.core.types import Array
from linstat.design.language.tokens import quote
from linstat.likelihood.catalogue import FAMILIES
from linstat.models.adoption.table import AdoptedTable

MODELS = {
    "OLS": ("gaussian", "identity"),
    "WLS": ("gaussian", "identity"),
    "Logit": ("binomial", "logit"),
    "Probit": ("binomial", "probit"),
    "Poisson": ("poisson", "log"),
    "GLM": None,
}
"""The classes that are taken, each with its family and link if it has but one."""


def refusal(what: str, advice: str = "") -> DataError:
    return DataError(f"This statsmodels result cannot be carried over, because of {what}. {advice}".strip())


def family_and_link(result: Any) -> tuple[str, str]:
    model = result.model
    if fixed := MODELS[type(model).__name__]:
        return fixed
    theirs, their_link = type(model.family).__name__, type(model.family.link).__name__
    if theirs == "NegativeBinomial":
        raise refusal(
            f"its NegativeBinomial family, whose alpha is fixed at {model.family.alpha:g}",
            'linstat.glm(..., family="negative_binomial") estimates alpha.',
        )
    family = theirs.lower()
    if family not in FAMILIES:
        raise refusal(f"its {theirs} family", "Gaussian, Binomial, Poisson and Gamma are taken.")
    link = their_link.lower().replace("_", "").replace("inversepower", "inverse")
    if link not in FAMILIES[family].links:
        offered = listing(FAMILIES[family].links, "or")
        raise refusal(f"its {their_link} link", f"With the {family} family, linstat's link is {offered}.")
    if family in ("binomial", "poisson") and result.scale != 1:
        if str(model.scaletype).lower() != "x2":
            raise refusal(f"its scale of {result.scale:.4g}", "Leave scale out, and use a robust cov_type.")
        return f"quasi{family}", link
    is_fractional = not _whole(model.endog) and not _has_trials(model)
    if family in ("binomial", "poisson") and is_fractional and result.cov_type != "nonrobust":
        return f"quasi{family}", link  # a sandwich is free of the dispersion
    return family, link


def response_and_weights(model: Any, family: str, table: AdoptedTable) -> tuple[Array, dict[str, Any]]:
    """The response, which for a binomial counts successes, and the options that weigh the rows."""
    given = {
        "weights": getattr(model, "var_weights", getattr(model, "weights", None)),
        "frequencies": getattr(model, "freq_weights", None),
        "trials": getattr(model, "n_trials", None),
    }
    arrays = {role: np.asarray(v, float) for role, v in given.items() if v is not None and np.any(v != 1)}
    if "frequencies" in arrays and not _whole(arrays["frequencies"]):
        raise refusal("its freq_weights, which are not whole numbers", "Give them as var_weights.")
    response = np.asarray(model.endog, float)
    if family.endswith("binomial") and "trials" not in arrays and not _whole(response):
        # Proportions are given with their trials as one or the other kind of weight.
        if role := next((role for role, values in arrays.items() if _whole(values, response * values)), None):
            arrays["trials"] = arrays.pop(role)
        elif family == "binomial":
            raise refusal("its fractional response, which is not a whole number of successes out of trials")
    if "trials" in arrays:
        response = np.rint(successes) if _whole(successes := response * arrays["trials"]) else successes
    options = {}
    if "trials" in arrays and not table.find(arrays["trials"]):
        won, lost = table.find(response), table.find(arrays["trials"] - response)
        if won and lost:
            options["trials"] = f"I({quote(won)} + {quote(lost)})"
    for role in sorted(arrays.keys() - options.keys()):
        options[role] = table.named(np.broadcast_to(arrays[role], len(response)), role)
    return response, options


def offsets(model: Any, link: str, table: AdoptedTable) -> dict[str, Any]:
    options = {}
    if (logged := getattr(model, "exposure", None)) is not None:  # statsmodels keeps its logarithm
        options["exposure"] = table.named(np.exp(np.asarray(logged)), "exposure")
    if (offset := getattr(model, "offset", None)) is not None and np.any(offset):
        offset = np.broadcast_to(np.asarray(offset, float), len(model.exog))
        with np.errstate(over="ignore"):
            exposure = table.find(np.exp(offset)) if link == "log" and not options else None
        if exposure and not table.find(offset):
            return {"exposure": exposure}
        options["offset"] = table.named(offset, "offset")
    return options


def covariance(result: Any, table: AdoptedTable) -> dict[str, Any]:
    kind, settings = result.cov_type, getattr(result, "cov_kwds", None) or {}
    if settings.get("scaling_factor") is not None:
        raise refusal("the scaling_factor of its covariance")
    if kind == "nonrobust":
        return {"cov": "classical"}
    if kind.upper() in ("HC0", "HC1", "HC2", "HC3"):
        return {
            "cov": kind.upper() if hasattr(type(getattr(result, "_results", result)), "cov_HC0") else "HC0"
        }
    if kind.lower() == "cluster":
        if not settings.get("use_correction", True):
            raise refusal("use_correction=False", "linstat's clustered errors always have that correction.")
        groups = np.asarray(settings["groups"]).reshape(len(table.kept), -1)
        names = [table.named(column, "cluster") for column in groups.T]
        return {"cluster": names[0] if len(names) == 1 else names}
    if kind.upper() == "HAC":
        if settings.get("use_correction"):
            raise refusal("use_correction=True", "linstat's HAC errors have no small-sample correction.")
        if (kernel := getattr(settings.get("weights_func"), "__name__", None)) != "weights_bartlett":
            raise refusal(f"its kernel, {kernel}", "linstat's HAC errors use Bartlett's.")
        lags = {} if settings["maxlags"] is None else {"lags": int(settings["maxlags"])}
        return {"cov": "HAC", "time": table.add("row_order", np.arange(len(table.kept))), **lags}
    raise refusal(f"its cov_type, {kind!r}", "nonrobust, HC0 to HC3, cluster and HAC are taken.")


def _has_trials(model: Any) -> bool:
    """Whether a binomial's shares are whole numbers out of its trials, or out of either kind of weight."""
    weights = (getattr(model, name, None) for name in ("n_trials", "var_weights", "freq_weights"))
    given = [each for each in weights if each is not None and hasattr(getattr(model, "family", None), "n")]
    return any(_whole(each, model.endog * each) for each in given)


def _whole(*arrays: Array) -> bool:
    return all(np.allclose(values, np.rint(values), rtol=0, atol=1e-7) for values in arrays)
