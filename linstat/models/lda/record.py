"""The saved form of `lda`."""

from linstat.models.lda.fit import LdaFit
from linstat.models.records.forms import ARRAY, NUMBER, Attribute, Record, optional
from linstat.models.records.shared import BASIS, FIT
from linstat.solvers.lda import Discriminant

_DISCRIMINANT = Record(
    Discriminant,
    shift=ARRAY,
    counts=ARRAY,
    priors=ARRAY,
    means=ARRAY,
    within=ARRAY,
    whitening=ARRAY,
    whitened_means=Attribute("centres", ARRAY),
    shrinkage=NUMBER,
    target=ARRAY,
    basis=optional(BASIS),
)
LDA = Record(LdaFit, **FIT, solution=_DISCRIMINANT)
