"""The lasso and the elastic net: penalties that set some coefficients to zero, and so select terms."""

from typing import Any

from linstat.core.errors import DataError, is_number, read_count
from linstat.design.roles import Roles
from linstat.models.fit import options_of
from linstat.models.penalised.fit import Grid, prepare_penalised, read_grid, read_penalty
from linstat.models.penalised.lasso_fit import RULES, LassoFit, elastic_net_fit, lasso_fit
from linstat.models.penalised.lasso_path import solve_lasso

MOST_FOLDS = 10_000


def lasso(
    formula: str,
    data: Any,
    *,
    penalty: float | str = "cv",
    grid: Grid = None,
    folds: int = 10,
    family: str = "gaussian",
    standardize: bool = True,
    event: object = None,
    offset: str | None = None,
    exposure: str | None = None,
    cluster: str | None = None,
    seed: int = 0,
    id: str | None = None,
    memory: int | str | None = None,
) -> LassoFit:
    """Minimise deviance/(2n) + λ·‖β‖₁, with the intercept unpenalised. Other options are those of `glm`.

    Args:
        penalty: λ, or the rule that chooses it: "cv" for the least cross-validated deviance, or "1se" for
            the largest λ within one standard error of that.
        grid: The penalties in `path`, among which a rule chooses; or how many to try, by default 100.
        folds: For cross-validation. With fewer rows than folds, each row is a fold.
        family: "gaussian", "binomial" or "poisson".
        standardize: Whether the penalty acts on columns of unit variance. Estimates are in the data's units.
        cluster: The column of groups whose rows stay together in folds and resamples.
        seed: Seeds the assignment of rows to folds.

    >>> data = {"x": [1, 2, 3, 4], "z": [1, 0, 0, 1], "y": [1, 3, 2, 4]}
    >>> lasso("y ~ x + z", data, penalty=0.5, standardize=False).coef.round(2).to_dict()
    {'Intercept': 1.5, 'x': 0.4, 'z': 0.0}
    """
    own = _options(penalty, grid, folds, family, standardize, event, seed)
    roles = Roles(offset=offset, exposure=exposure, cluster=cluster, id=id)
    roles.require_one_clustering("lasso")
    return lasso_fit(**_fields(formula, data, roles, own, memory))


def elastic_net(
    formula: str,
    data: Any,
    *,
    penalty: float | str = "cv",
    l1_ratio: float = 0.5,
    grid: Grid = None,
    folds: int = 10,
    family: str = "gaussian",
    standardize: bool = True,
    event: object = None,
    offset: str | None = None,
    exposure: str | None = None,
    cluster: str | None = None,
    seed: int = 0,
    id: str | None = None,
    memory: int | str | None = None,
) -> LassoFit:
    """Minimise deviance/(2n) + λ(r·‖β‖₁ + (1 - r)/(2c)·‖β‖²). The other options are those of `lasso`.

    c is the standard deviation of a Gaussian response, so that its units do not matter, and otherwise 1.

    Args:
        l1_ratio: r, above 0 and up to 1, which is the lasso.

    >>> data = {"x": [1, 2, 3, 4], "copy": [1, 2, 3, 4], "y": [1, 3, 2, 4]}
    >>> elastic_net("y ~ x + copy", data, penalty=0.5).coef.round(2).to_dict()
    {'Intercept': 1.2, 'x': 0.26, 'copy': 0.26}
    """
    if not is_number(l1_ratio) or not 1e-6 <= l1_ratio <= 1:
        raise DataError(
            f"l1_ratio is a number from 0.000001 to 1; it cannot be {l1_ratio!r}. For 0, use ridge."
        )
    own = _options(penalty, grid, folds, family, standardize, event, seed) | {"l1_ratio": float(l1_ratio)}
    roles = Roles(offset=offset, exposure=exposure, cluster=cluster, id=id)
    roles.require_one_clustering("elastic_net")
    return elastic_net_fit(**_fields(formula, data, roles, own, memory))


def _options(
    penalty: object, grid: Grid, folds: int, family: str, standardize: bool, event: object, seed: int
) -> dict[str, Any]:
    return {
        "penalty": read_penalty("penalty", penalty, list(RULES)),
        "grid": read_grid(grid),
        "folds": read_count("folds", folds, 2, MOST_FOLDS),
        "family": family,
        "standardize": bool(standardize),
        "event": event,
        "seed": read_count("seed", seed, 0),
    }


def _fields(
    formula: str, data: Any, roles: Roles, own: dict[str, Any], memory: int | str | None
) -> dict[str, Any]:
    dataset, family = prepare_penalised(formula, data, roles, own["family"], own["event"], memory)
    return solve_lasso(dataset, family, options_of(dataset, own))
