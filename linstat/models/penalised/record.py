"""The saved form of `ridge`, `lasso` and `elastic_net`."""

from linstat.models.penalised.fit import PenalisedFit, Trace
from linstat.models.penalised.lasso_fit import elastic_net_fit, lasso_fit
from linstat.models.penalised.ridge import ridge_fit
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
    ridge_fit,
    **_PENALISED.keys,
    k=NUMBER,
    residual_df=NUMBER,
    criteria=dict_of(NUMBER),
    unit_errors=ARRAY,
    vif=ARRAY,
    covariance_root=optional(ARRAY),
)
LASSO = Record(
    lasso_fit,
    **_PENALISED.keys,
    penalty=NUMBER,
    l1_ratio=NUMBER,
    response_scale=NUMBER,
    gap=NUMBER,
    folds=COUNT,
    failed_folds=COUNT,
    tied=TEXTS,
)
ELASTIC_NET = Record(elastic_net_fit, **LASSO.keys)
