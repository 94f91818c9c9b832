"""Refitting a statsmodels result, and confirming that it is the same fit."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from linstat.core.errors import DataError, LinstatError, listing
from linstat.core.types import Array
from linstat.design.roles import Roles
from linstat.models.adoption import options as carried
from linstat.models.adoption.formula import ABSENT, Translator
from linstat.models.adoption.options import MODELS, refusal
from linstat.models.adoption.table import AdoptedTable
from linstat.models.regression.fit import RegressionFit
from linstat.models.regression.glm import glm
from linstat.models.regression.logistic import logistic
from linstat.models.regression.ols import ols

SAME_ESTIMATE = 0.01
"""In standard errors. statsmodels' optimisers stop short by less."""
SAME_ERROR = 1e-3
"""As a share. Its GLM takes the information from the step before the last."""
_CANONICAL = {"gaussian": "identity", "binomial": "logit", "poisson": "log", "gamma": "inverse"}


def refitted(result: Any) -> RegressionFit:
    """linstat's own fit of the same model, with notes on how the two compare.

    Raises `DataError` if something cannot be carried over, or if the estimates differ.
    """
    _require_taken(result)
    model, table = result.model, AdoptedTable(result.model)
    family, link = carried.family_and_link(result)
    response, options = carried.response_and_weights(model, family, table)
    options |= carried.offsets(model, link, table) | carried.covariance(result, table)
    translator, names = Translator(model, table), model.data.ynames
    right = translator.right_side()
    name = str(names[0] if isinstance(names, list) else names)
    if "trials" in options and not isinstance(names, list):  # the response was a share
        name = table.find(response) or "successes"
    left = translator.response(response, name)
    roles = [
        column
        for role in fields(Roles)
        for given in np.atleast_1d(options.get(role.name, [])).tolist()
        for column in Roles(**{role.name: given}).columns()
    ]
    columns = list(dict.fromkeys([*left.variables, *right.variables, *roles]))
    try:
        fit = _fit(f"{left.text} ~ {right.text}", table.data(columns), family, link, options)
    except LinstatError as error:
        error.add_note(f"This arose in refitting the statsmodels result, as {left.text} ~ {right.text}")
        raise
    notes = [
        _confirm_estimates(fit, result, right.sources),
        *_compare_errors(fit, result, right.sources, _why_errors_differ(result, family, link, options)),
        *_conventions(fit, result, table, columns),
    ]
    origin = replace(fit.account.origin, notes=(*notes, *fit.account.origin.notes))
    return replace(fit, account=replace(fit.account, origin=origin))


def _require_taken(result: Any) -> None:
    if not hasattr(result, "params") or not hasattr(result, "model"):
        raise DataError(
            f"This {type(result).__name__} is not a fitted result. Give what a model's fit() returns."
        )
    model, kind = type(result.model), type(result).__name__
    if model.__name__ not in MODELS or not model.__module__.startswith("statsmodels."):
        raise refusal(f"its model, {model.__name__}", f"{listing(MODELS)} are taken.")
    if kind.startswith(("Regularized", "L1")) or getattr(result, "method", None) == "elastic_net":
        raise refusal("the penalty of fit_regularized", "linstat has ridge, lasso and elastic_net.")
    if hasattr(result, "constraints"):
        raise refusal("the constraints of fit_constrained", "Write them into the formula or an offset.")
    if result.model.exog is None or result.model.endog is None:
        raise refusal("remove_data, which has taken its rows", "Fit it again.")
    if np.ndim(result.model.endog) > 1:
        raise refusal("its several responses", "Fit each by itself.")
    if not (np.isfinite(result.model.exog).all() and np.isfinite(result.model.endog).all()):
        raise refusal("the missing or infinite values in its arrays", 'Fit it with missing="drop".')


def _fit(formula: str, data: Any, family: str, link: str, options: dict[str, Any]) -> RegressionFit:
    if (family, link) == ("gaussian", "identity") and "offset" not in options:
        return ols(formula, data, **options)
    if (family, link) == ("binomial", "logit") and not options.keys() & {"weights", "trials", "offset"}:
        return logistic(formula, data, **options)
    fit = glm(formula, data, family=family, link=link, **options)
    assert isinstance(fit, RegressionFit)  # no option gives it a part for zeros
    return fit


def _is_aliased(fit: RegressionFit, sources: Array) -> bool:
    """Whether columns depend on one another, other than by being all zeros."""
    return bool(fit.coef[sources != ABSENT].isna().any())


def _confirm_estimates(fit: RegressionFit, result: Any, sources: Array) -> str:
    present, params, exog = sources != ABSENT, np.asarray(result.params), result.model.exog
    ours, theirs = fit.coef[present], params[sources[present]]
    opening = f"linstat fitted this statsmodels {type(result.model).__name__} again"
    causes = "Perhaps it has not converged, or its data has changed since it was fitted."
    if _is_aliased(fit, sources):
        predictor = exog @ params
        gap = np.abs(exog[:, sources[present]] @ ours.fillna(0).to_numpy() - predictor).max()
        if not gap <= 1e-5 * np.abs(predictor).max():
            raise refusal(f"its linear predictor, which differs from linstat's by up to {gap:.3g}", causes)
        return (
            f"{opening}, and the fitted values are the same. The coefficients are not, since some columns "
            "depend on others: statsmodels splits their effect among them, and linstat leaves one out."
        )
    sizes = np.abs(exog).max(axis=0)  # an exact fit has no standard errors, and differs by rounding alone
    rounding = 1e-10 * (np.abs(params) @ sizes) / sizes[sources[present]]
    allowed = SAME_ESTIMATE * fit.se[present].fillna(0).to_numpy() + rounding
    gaps = np.abs(ours.to_numpy() - theirs)
    if not (gaps <= allowed).all():
        worst = int(np.argmax(np.nan_to_num(gaps - allowed, nan=np.inf)))
        raise refusal(
            f"its estimate of {ours.index[worst]}, which is {theirs[worst]:.6g} where the likelihood has its "
            f"maximum at {ours.iloc[worst]:.6g}",
            causes,
        )
    return f"{opening}, and the estimates are the same: none differs by more than {gaps.max():.1g}."


def _why_errors_differ(result: Any, family: str, link: str, options: dict[str, Any]) -> str | None:
    """The convention, if any, by which statsmodels' standard errors are not linstat's."""
    model, robust = result.model, result.cov_type != "nonrobust"
    if link != _CANONICAL[family.removeprefix("quasi")] and (
        robust or getattr(result, "method", "") != "IRLS"
    ):
        return "statsmodels uses the observed information here, and linstat the expected"
    if robust and "frequencies" in options:
        return "statsmodels' robust errors do not take a row as that many observations"
    if not np.all(getattr(model, "var_weights", getattr(model, "weights", 1))):
        return "statsmodels counts the rows of zero weight as observations"
    if isinstance(options.get("cluster"), list):
        return "the two correct a two-way clustering differently for its numbers of clusters"
    if "trials" in options and (robust or family == "quasibinomial"):
        return "the two count a row's trials differently in the spread of the residuals"
    return None


def _compare_errors(fit: RegressionFit, result: Any, sources: Array, reason: str | None) -> list[str]:
    if _is_aliased(fit, sources) or fit.solution.is_exact:
        return []
    present = sources != ABSENT
    gaps = np.abs(fit.se[present] / np.asarray(result.bse)[sources[present]] - 1)
    if not (gap := gaps.max()) > SAME_ERROR:
        return ["The standard errors are those of statsmodels too."] if gaps.notna().all() else []
    if reason is None and fit.covariance.nested:
        reason = "statsmodels counts the effects that are nested in the clusters as coefficients"
    if reason is None and not result.model.exog.any(axis=0).all():
        reason = "statsmodels counts its columns of zeros as coefficients"
    if reason is None:
        raise refusal(
            f"its standard errors, which differ from linstat's by up to {gap:.1%}",
            "Fit it without a scale or covariance of your own.",
        )
    return [f"The standard errors differ by up to {gap:.1%}, because {reason}."]


def _conventions(fit: RegressionFit, result: Any, table: AdoptedTable, columns: list[str]) -> list[str]:
    notes = []
    if (asked := result.cov_type.upper()) in ("HC1", "HC2", "HC3") and fit.options.get("cov") == "HC0":
        notes.append(f"Asked for {asked} in this model, statsmodels computes HC0, so that is what is shown.")
    if bool(result.use_t) != (uses_t := bool(np.isfinite(fit.covariance.df))):
        ours, theirs = ("t", "z") if uses_t else ("z", "t")
        notes.append(f"Tests and intervals use {ours} here, where the statsmodels result used {theirs}.")
    if hasattr(result.model.data, "frame") and (copied := [name for name in columns if name in table.added]):
        notes.append(
            f"These columns were taken from statsmodels' own arrays, and count as variables in their own "
            f"right: {listing(copied)}. Code that refits the model needs them in its data."
        )
    if table.unseen_rows:
        notes.append(f"Rows that statsmodels had already dropped for missing values: {table.unseen_rows:,}.")
    return notes
