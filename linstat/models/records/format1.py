"""Format 1 to format 2, from plain JSON to plain JSON. It imports nothing of linstat, so it cannot drift.

What it does not mention has the same key and meaning in both. A key that format 2 has gained is given
here the value that every fit of format 1 implies.
"""

from copy import deepcopy
from typing import Any

Json = dict[str, Any]


def migrate(old: Json) -> Json:
    """The "fit" of format 2, from that of format 1."""
    fit = deepcopy(old)
    tag = fit.pop("class")
    # The binomial family had tags of its own.
    model = "glm" if tag == "binomial" else tag.removeprefix("binomial_")
    _rename(fit, account="rows")
    fit["rows"]["effective"] = None
    fit["rows"]["origin"]["value_labels"] = {}
    fit["design"]["response"]["zero_to_one"] = False
    fit["design"] |= {"other_parts": [], "measured": [], "random_terms": []}
    fit["design"]["roles"] |= {"second_cluster": None, "sampling_weights": None}
    fit["design"]["absorbed"] = fit["design"]["layout"]["absorbed"] = []
    for product in fit["design"]["layout"]["terms"]:
        for factor in product:
            factor["kind"] = factor.pop("class")
    if model in ("ols", "logistic", "glm", "multinomial"):
        _regression(fit)
    elif model in ("ridge", "lasso", "elastic_net"):
        _penalised(fit, model)
    elif model == "lda":
        _rename(fit["solution"], sphere="whitening", centres="whitened_means")
        _basis(fit["solution"]["basis"])
    elif model == "local":
        _rename(fit["smooth"], error="interpolation_error")
        _rename(fit, trust="robustness_weights", smooth="summary")
    return {"model": model} | fit


def _regression(fit: Json) -> None:
    solution = fit["solution"]
    _rename(
        solution, model="likelihood", gamma="working_coefficients", beta="coefficients", sizes="column_sizes"
    )
    _family(solution["likelihood"]["family"])
    _basis(solution["likelihood"]["basis"])
    solution["null"]["grouping"] = 0.0
    takes_sandwich = solution["likelihood"]["family"]["name"] not in ("gaussian", "gamma")
    if takes_sandwich and "weights" in fit["options"] and fit["covariance"]["kind"] == "classical":
        fit["options"]["cov"] = "classical"  # it was the default, and now has to be asked for
    if solution["history"]:
        _rename(solution["history"], coef="coefficients")
    _rename(fit["covariance"], filling="meat", blind="noiseless_directions")
    fit["covariance"] |= {"small_sample": None, "nested_effects": 0, "clusters": {}}
    if fit["covariance"]["kind"] == "cluster":
        fit["covariance"]["clusters"] = {fit["design"]["roles"]["cluster"]: fit["covariance"]["groups"]}


def _penalised(fit: Json, model: str) -> None:
    _family(fit["family"])
    fit["null"]["grouping"] = 0.0
    _rename(fit, beta="coefficients", trace="path")
    if model == "ridge":
        _rename(fit, errors="unit_errors", inflation="vif", root="covariance_root")


def _family(family: Json) -> None:
    family["name"] = family.pop("class")


def _basis(basis: Json | None) -> None:
    if basis:
        _rename(basis, exact="compensated")
        basis["arbitrary"] = []


def _rename(record: Json, **new_keys: str) -> None:
    for old, new in new_keys.items():
        record[new] = record.pop(old)
