"""The saved form of `ridge`, `lasso` and `elastic_net`."""

from collections.abc import Callable
from typing import Any

from linstat.models.penalised.fit import PenalisedFit, Trace
from linstat.models.penalised.lasso_fit import (
    BinomialElasticNetFit,
    BinomialLassoFit,
    ElasticNetFit,
    LassoFit,
)
from linstat.models.penalised.ridge import BinomialRidgeFit, RidgeFit
from linstat.models.records.forms import (
    ARRAY,
    COUNT,
    FLAG,
    NUMBER,
    TEXT,
    TEXTS,
    Attribute,
    Record,
    dict_of,
    optional,
)
from linstat.models.records.shared import FAMILY, FIT, NULL
from linstat.solvers.penalised.scaling import Scaling


def _by_family(usual: type[PenalisedFit], binomial: type[PenalisedFit]) -> Callable[..., PenalisedFit]:
    def build(**fields: Any) -> PenalisedFit:
        return (binomial if fields["options"]["family"] == "binomial" else usual)(**fields)

    return build


_PENALISED = Record(
    PenalisedFit,
    **FIT,
    family=FAMILY,
    scaling=Record(Scaling, intercept=FLAG, centre=ARRAY, inverse=ARRAY, unit=ARRAY),
    coefficients=Attribute("beta", ARRAY),
    deviance=NUMBER,
    null=NULL,
    effective_df=NUMBER,
    rule=optional(TEXT),
    choices=dict_of(NUMBER),
    path=Attribute("trace", Record(Trace, grid=ARRAY, measures=dict_of(ARRAY), tables=dict_of(ARRAY))),
)
RIDGE = Record(
    _by_family(RidgeFit, BinomialRidgeFit),
    **_PENALISED.keys,
    k=NUMBER,
    residual_df=NUMBER,
    criteria=dict_of(NUMBER),
    unit_errors=Attribute("errors", ARRAY),
    vif=Attribute("inflation", ARRAY),
    covariance_root=Attribute("root", optional(ARRAY)),
)
LASSO = Record(
    _by_family(LassoFit, BinomialLassoFit),
    **_PENALISED.keys,
    penalty=NUMBER,
    l1_ratio=NUMBER,
    response_scale=NUMBER,
    gap=NUMBER,
    folds=COUNT,
    failed_folds=COUNT,
    tied=TEXTS,
)
ELASTIC_NET = Record(_by_family(ElasticNetFit, BinomialElasticNetFit), **LASSO.keys)
