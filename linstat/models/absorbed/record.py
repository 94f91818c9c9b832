"""The saved form of a fit with absorbed effects. It keeps each level's effect, and no level's means."""

from dataclasses import replace
from typing import Any

from linstat.models.absorbed.fit import AbsorbedGlmFit, AbsorbedOlsFit
from linstat.models.records.forms import ARRAY, COUNT, FLAG, Attribute, Codec, Record, tuple_of
from linstat.models.records.shared import BASIS, FAMILY, FIT
from linstat.models.regression.record import COVARIANCE, SOLUTION, with_corner
from linstat.solvers.absorbed.model import Ties, WithinModel
from linstat.solvers.absorbed.solve import WithinSolution

_TABLES = tuple_of(ARRAY)
_MODEL = Record(
    WithinModel,
    family=FAMILY,
    basis=BASIS,
    firth=FLAG,
    effects=Attribute("intercepts", _TABLES),
    free_effects=Attribute("absorbed", COUNT),
    ties=Record(Ties, weights=ARRAY, tables=_TABLES),
)
_SOLUTION = Record(
    with_corner(WithinSolution), **(SOLUTION.keys | {"likelihood": Attribute("model", _MODEL)})
)


def _to_record(solution: WithinSolution) -> dict[str, Any]:
    return _SOLUTION.to_record(replace(solution, model=solution.predicting_model))


OLS = Record(AbsorbedOlsFit, **FIT, solution=Codec(_to_record, _SOLUTION.from_record), covariance=COVARIANCE)
GLM = Record(AbsorbedGlmFit, **OLS.keys)
