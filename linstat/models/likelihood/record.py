"""The saved form of a model that is a row likelihood of several parts."""

from linstat.likelihood.censored import CensoredNormal
from linstat.likelihood.cumulative import Cumulative
from linstat.likelihood.zeros import Hurdle, ZeroInflated
from linstat.models.likelihood.fit import LikelihoodFit
from linstat.models.likelihood.ordinal import OrdinalFit
from linstat.models.likelihood.tobit import TobitFit
from linstat.models.likelihood.zeros import HurdleFit, ZeroInflatedFit
from linstat.models.records.forms import (
    ARRAY,
    COUNT,
    FLAG,
    NUMBER,
    TEXT,
    Attribute,
    Record,
    dict_of,
    tuple_of,
)
from linstat.models.records.shared import BASIS, FIT, LAYOUT
from linstat.models.regression.record import COVARIANCE, SOLUTION
from linstat.solvers.model import PartsModel
from linstat.solvers.solution import Solution


def likelihood_record(kind: type[LikelihoodFit], family: Record) -> Record:
    """The record of a fit, given that of its likelihood."""
    model = Record(PartsModel, family=family, bases=tuple_of(BASIS), layouts=tuple_of(LAYOUT), units=ARRAY)
    shared = {key: held for key, held in SOLUTION.keys.items() if held.name in Solution.__dataclass_fields__}
    solution = Record(Solution, **shared | {"likelihood": Attribute("model", model)})
    return Record(kind, **FIT, solution=solution, covariance=COVARIANCE, tallies=dict_of(COUNT))


TOBIT = likelihood_record(TobitFit, Record(CensoredNormal, lower=NUMBER, upper=NUMBER))
ORDINAL = likelihood_record(OrdinalFit, Record(Cumulative, link=TEXT, classes=COUNT))
ZERO_INFLATED = likelihood_record(
    ZeroInflatedFit, Record(ZeroInflated, overdispersed=FLAG, alpha_is_zero=FLAG)
)
HURDLE = likelihood_record(HurdleFit, Record(Hurdle, overdispersed=FLAG, alpha_is_zero=FLAG))
