"""The saved form of `ols`, `logistic`, `glm` and `multinomial`."""

from collections.abc import Callable
from typing import Any

from linstat.inference.clusters.bell_mccaffrey import BellMcCaffrey
from linstat.inference.covariances.covariance import Covariance
from linstat.inference.covariances.satterthwaite import Satterthwaite
from linstat.models.records.forms import (
    ARRAY,
    COUNT,
    FLAG,
    NUMBER,
    TEXT,
    Attribute,
    Record,
    dict_of,
    one_of,
    optional,
)
from linstat.models.records.shared import BASIS, FAMILY, FIT, NULL
from linstat.models.regression.glm import BinomialFit, GlmFit
from linstat.models.regression.logistic import LogisticFit
from linstat.models.regression.multinomial import MultinomialFit
from linstat.models.regression.ols import OlsFit
from linstat.solvers.model import GlmModel
from linstat.solvers.solution import GlmSolution, History


def with_corner(kind: type[GlmSolution]) -> Callable[..., GlmSolution]:
    """What builds a solution from its record."""
    return lambda corner, **fields: kind(saved_corner=corner, **fields)


SOLUTION = Record(
    with_corner(GlmSolution),
    likelihood=Attribute("model", Record(GlmModel, family=FAMILY, basis=BASIS, firth=FLAG)),
    working_coefficients=Attribute("gamma", ARRAY),
    coefficients=Attribute("beta", ARRAY),
    information=ARRAY,
    corner=Attribute("corner", COUNT, absent=0),
    loglik=NUMBER,
    deviance=NUMBER,
    pearson=NUMBER,
    nobs=COUNT,
    null=NULL,
    column_sizes=Attribute("sizes", ARRAY),
    history=optional(Record(History, solver=TEXT, coefficients=Attribute("coef", ARRAY), loglik=ARRAY)),
)
COVARIANCE = Record(
    Covariance,
    kind=TEXT,
    df=NUMBER,
    meat=optional(ARRAY),
    noiseless_directions=Attribute("blind", optional(ARRAY)),
    groups=optional(COUNT),
    lags=optional(COUNT),
    nested_effects=Attribute("nested", COUNT),
    clusters=dict_of(COUNT),
    small_sample=optional(
        one_of(
            "kind",
            {
                "satterthwaite": Record(Satterthwaite, slopes=ARRAY, spread=ARRAY),
                "bell_mccaffrey": Record(BellMcCaffrey, own=ARRAY, pulls=ARRAY),
            },
        )
    ),
)


def _glm(**fields: Any) -> GlmFit:
    return (BinomialFit if fields["design"].response.kind == "event" else GlmFit)(**fields)


OLS = Record(OlsFit, **FIT, solution=SOLUTION, covariance=COVARIANCE)
LOGISTIC = Record(LogisticFit, **OLS.keys)
GLM = Record(_glm, **OLS.keys)
MULTINOMIAL = Record(MultinomialFit, **OLS.keys)
