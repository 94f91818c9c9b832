"""The catalogue's entries for `ols` and `glm` when the formula has a bar."""

from dataclasses import replace

from linstat.models.catalogue import ModelSpec

_OLS = ModelSpec(
    name="ols",
    record="absorbed.record:OLS",
    questions=(),
    checks=(),
    experiment="derivation.simulation:ols",
    pieces={},
    estimation="prose.wording:maximum_likelihood",
    r_code="code.r:regression",
)
ABSORBED = {"ols": _OLS, "glm": replace(_OLS, name="glm", record="absorbed.record:GLM")}
