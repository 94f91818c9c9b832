"""The saved form of a typed likelihood. Its text is kept, and is parsed again when it is needed."""

from linstat.likelihood.row import Part
from linstat.likelihood.typed.function import LogDensity
from linstat.likelihood.typed.integral import Censoring, Integral
from linstat.likelihood.typed.likelihood import TypedLikelihood
from linstat.likelihood.typed.quadrature import Limit, Support
from linstat.models.likelihood.record import likelihood_record
from linstat.models.mle.fit import MleFit
from linstat.models.records.forms import COUNT, FLAG, NUMBER, TEXT, TEXTS, Record, optional, tuple_of

_LIMIT = Record(Limit, value=NUMBER, column=optional(COUNT), atom=FLAG)
_INTEGRAL = Record(
    Integral,
    support=optional(Record(Support, lower=_LIMIT, upper=_LIMIT, discrete=FLAG)),
    censoring=optional(Record(Censoring, column=COUNT, seen=NUMBER, other=NUMBER, side=COUNT)),
    omission=optional(TEXT),
    log_total=NUMBER,
    depends_on=TEXTS,
    first_is_mean=FLAG,
)
_DENSITY = Record(
    LogDensity, text=TEXT, where=TEXT, parameters=tuple_of(Record(Part, name=TEXT, link=TEXT)), columns=TEXTS
)
MLE = likelihood_record(MleFit, Record(TypedLikelihood, density=_DENSITY, integral=_INTEGRAL))
