"""Logistic regression: a Bernoulli response whose log-odds are linear."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from linstat.design.dataset import prepare
from linstat.design.lifting import lift
from linstat.design.roles import Roles
from linstat.likelihood.binomial import Binomial
from linstat.models.fit import Classifier
from linstat.models.parametric import fit_likelihood
from linstat.models.regression.glm import BinomialFit
from linstat.models.regression.ratios import RatioFit
from linstat.solvers.optimisers import Solver


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LogisticFit(RatioFit, Classifier):
    """What `logistic` gives."""

    model = "logistic"

    @property
    def short_title(self) -> str:
        return "Logistic regression"


def logistic(
    formula: str,
    data: Any,
    *,
    event: object = None,
    firth: bool = False,
    sampling_weights: str | None = None,
    cov: str | None = None,
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    lags: int | None = None,
    frequencies: str | None = None,
    solver: str | Solver = "newton",
    id: str | None = None,
    memory: int | str | None = None,
) -> LogisticFit | BinomialFit:
    """Fit the log-odds of an event. The other options are those of `ols`.

    Args:
        event: The value that is the event. It is 1 of 0/1, true, yes, or the later level of a declared order;
            any other pair needs it.
        firth: Whether to maximise Firth's penalised likelihood, which has a maximum even under separation.

    >>> data = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [0, 0, 1, 0, 1, 0, 1, 1]}
    >>> float(logistic("y ~ x", data).coef["x"].round(4))
    0.5941
    """
    roles = Roles(
        frequencies=frequencies, cluster=cluster, time=time, id=id, sampling_weights=sampling_weights
    )
    formula, roles = lift(formula, roles, trials=True)
    dataset = prepare(formula, data, roles, response="event", event=event, memory=memory)
    if roles.offset or roles.trials:  # options that only glm has
        own = {"family": "binomial", "event": event}
        return fit_likelihood(BinomialFit, dataset, Binomial(), cov, lags, solver, firth=firth, own=own)
    return fit_likelihood(
        LogisticFit, dataset, Binomial(), cov, lags, solver, firth=firth, own={"event": event}
    )
