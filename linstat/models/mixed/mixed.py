"""Linear and generalised linear mixed models."""

from typing import Any

import numpy as np

from linstat.core.errors import DataError, listing, read_count, require_choice
from linstat.data.options import budget
from linstat.design.dataset import prepare
from linstat.design.roles import Roles
from linstat.likelihood.catalogue import family_named
from linstat.likelihood.family import ScalarFamily
from linstat.likelihood.row import RowLikelihood
from linstat.models.fit import holding, options_of
from linstat.models.mixed.fit import MixedFit, fit_class
from linstat.models.mixed.groups import components_of, find_groups
from linstat.models.mixed.solving import require_room, solve
from linstat.models.regression.glm import lifted_for

LINKS = {
    "gaussian": ("identity",),
    "binomial": ("logit", "probit", "cloglog"),
    "poisson": ("log",),
    "negative_binomial": ("log",),
}
"""The families that have a mixed model, with their links."""
MOST_NODES = 200


def mixed(
    formula: str,
    data: Any,
    *,
    family: str = "gaussian",
    reml: bool = True,
    quadrature: int | None = None,
    link: str | None = None,
    weights: str | None = None,
    trials: str | None = None,
    offset: str | None = None,
    exposure: str | None = None,
    event: object = None,
    cov: str | None = None,
    cluster: str | None = None,
    time: str | None = None,
    frequencies: str | None = None,
    id: str | None = None,
    memory: int | str | None = None,
) -> MixedFit:
    """Fit a model with random effects, written as in lme4. The other options are those of `glm`.

    Args:
        formula: With terms such as `(1 | g)`, `(x | g)`, `(x || g)` or `(1 | a/b)`.
        family: "gaussian", "binomial", "poisson" or "negative_binomial".
        reml: Whether a Gaussian model maximises the restricted likelihood. Other families have none.
        quadrature: The nodes of adaptive quadrature, for one scalar effect; 1 is Laplace's approximation.
            By default it is 1, unless that would move an estimate materially.
        cluster: For a Gaussian model, a column that holds whole groups, for errors that stay valid where
            the random terms are not.

    >>> data = {"y": [3, 5, 4, 8, 9, 8, 13, 12], "x": [0, 1] * 4, "g": list("aabbccdd")}
    >>> fit = mixed("y ~ x + (1 | g)", data)
    >>> fit.coefficients().loc["x", ["estimate", "se", "df"]].round(2).tolist()
    [1.0, 1.22, 3.0]
    >>> fit.variances()["estimate"].round(2).tolist()
    [3.45, 1.73]
    """
    require_choice("family", family, LINKS)
    distribution = family_named(family, link)
    roles = Roles(weights, frequencies, trials, offset, exposure, cluster, time, id)
    roles.require_one_clustering("mixed")
    _require_options(distribution, roles, reml, quadrature, cov)
    formula, roles = lifted_for(distribution, formula, roles, event)
    response: Any = "event" if family == "binomial" else "number"
    dataset = prepare(formula, data, roles, response=response, event=event, memory=memory, random=True)
    is_linear = distribution.is_least_squares
    if not is_linear and not dataset.rows.parts.in_memory:
        raise DataError(
            f"A {family} mixed model needs its rows in memory; only a Gaussian one streams. Raise memory, "
            "or fit a sample of the groups."
        )
    if (quadrature or 1) > 1 and [len(each.names) for each in components_of(dataset.design)] != [1]:
        raise DataError("quadrature is for a model with one scalar effect, as in (1 | g). Leave it out.")
    dataset, groups = find_groups(dataset)
    require_room(dataset, groups, budget(memory))
    solution, covariance = solve(dataset, groups, distribution, reml and is_linear, quadrature)
    own = {"family": None if is_linear else family, "link": link, "event": event, "quadrature": quadrature}
    own |= {
        "reml": None if reml or not is_linear else False,
        "cov": None if is_linear or not weights else cov,
    }
    fields = holding(dataset, options_of(dataset, own))
    return fit_class(distribution)(**fields, solution=solution, covariance=covariance, groups=groups)


def _require_options(
    family: ScalarFamily, roles: Roles, reml: bool, nodes: int | None, cov: str | None
) -> None:
    is_linear = family.is_least_squares
    if not has_mixed_model(family):
        links = listing(map(repr, LINKS[family.name]), "or")
        raise DataError(f"In a {family.name} mixed model, link cannot be {family.link!r}. It is {links}.")
    if not isinstance(reml, bool | np.bool_):
        raise DataError(f"reml is True or False, not {reml!r}.")
    if nodes is not None:
        read_count("quadrature", nodes, 1, MOST_NODES)
        if is_linear and nodes > 1:
            raise DataError("A Gaussian model's likelihood is exact, and needs no quadrature. Leave it out.")
    if cov not in (None, "classical"):
        raise DataError(
            f"cov={cov!r} takes rows to be independent or in one series, and a mixed model's are in groups. "
            "For robust errors, give the outermost grouping as cluster."
        )
    if roles.cluster and not is_linear:
        raise DataError(
            "cluster goes with a Gaussian mixed model. For robust errors here, use glm with cluster."
        )
    if roles.weights and not is_linear and cov is None:
        raise DataError(
            f"For the {family.name} family, weights are sampling weights, which a mixed model would need for "
            "the groups as well as the rows. Give counts of trials as trials, and of identical rows as "
            'frequencies. With cov="classical" each weight multiplies its row\'s log-density, as in lme4.'
        )


def has_mixed_model(family: RowLikelihood) -> bool:
    """Whether `mixed` takes this family, with its link."""
    return family.parts[0].link in LINKS.get(family.name, ())
