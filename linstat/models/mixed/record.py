"""The saved form of `mixed`."""

from typing import Any

from linstat.models.mixed.fit import MixedFit, fit_class
from linstat.models.mixed.groups import Groups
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
    tuple_of,
)
from linstat.models.records.shared import BASIS, FAMILY, FIT, LAYOUT
from linstat.models.regression.record import COVARIANCE, SOLUTION
from linstat.solvers.mixed.solution import LaplaceError, MixedSolution
from linstat.solvers.mixed.space import Space
from linstat.solvers.mixed.structure import Structure, TermColumns
from linstat.solvers.model import GlmModel

_TERM = Record(
    TermColumns, grouping=TEXT, groups=COUNT, layout=LAYOUT, basis=optional(BASIS), whiten=ARRAY, column=COUNT
)
_SOLUTION = Record(
    MixedSolution,
    fixed_part=Attribute("model", Record(GlmModel, family=FAMILY, basis=BASIS, firth=FLAG)),
    working_coefficients=Attribute("gamma", ARRAY),
    coefficients=Attribute("beta", ARRAY),
    information=ARRAY,
    loglik=NUMBER,
    nobs=COUNT,
    column_sizes=Attribute("sizes", ARRAY),
    history=SOLUTION.keys["history"],
    structure=Record(Structure, terms=tuple_of(_TERM)),
    space=Record(Space, units=ARRAY, widths=tuple_of(COUNT), floors=tuple_of(NUMBER)),
    point=ARRAY,
    variance=NUMBER,
    reml=FLAG,
    nodes=COUNT,
    effects=ARRAY,
    effect_covariances=tuple_of(ARRAY),
    group_counts=Attribute("counts", tuple_of(COUNT)),
    point_covariance=Attribute("spread", ARRAY),
    covariance_slopes=Attribute("slopes", optional(ARRAY)),
    fixed_variance=Attribute("explained", NUMBER),
    mean_response=Attribute("mean", NUMBER),
    steps=COUNT,
    distance=NUMBER,
    laplace_error=optional(Record(LaplaceError, coefficients=NUMBER, sd=NUMBER)),
)


def _mixed(**fields: Any) -> MixedFit:
    return fit_class(fields["solution"].model.family)(**fields)


MIXED = Record(
    _mixed,
    **FIT,
    solution=_SOLUTION,
    covariance=COVARIANCE,
    groups=dict_of(Record(Groups, columns=TEXTS, levels=tuple_of(TEXTS), cells=optional(ARRAY))),
)
