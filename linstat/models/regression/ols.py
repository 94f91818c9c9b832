"""Linear regression: Gaussian errors, whose maximum likelihood is least squares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from linstat.design.dataset import prepare
from linstat.design.lifting import lift
from linstat.design.roles import Roles
from linstat.likelihood.continuous import Gaussian
from linstat.models.parametric import fit_likelihood
from linstat.models.regression.fit import RegressionFit
from linstat.models.regression.glm import GlmFit
from linstat.solvers.columns.aliasing import first_products
from linstat.solvers.optimisers import Solver


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class OlsFit(RegressionFit):
    """What `ols` gives."""

    model = "ols"
    headline = ("r2", "adj_r2", "sigma", *RegressionFit.headline)

    @property
    def title(self) -> str:
        return "Weighted linear regression" if self.design.roles.weights else "Linear regression"


def ols(
    formula: str,
    data: Any,
    *,
    weights: str | None = None,
    sampling_weights: str | None = None,
    cov: str | None = None,
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    lags: int | None = None,
    frequencies: str | None = None,
    solver: str | Solver = "newton",
    id: str | None = None,
    memory: int | str | None = None,
) -> OlsFit | GlmFit:
    """Fit a linear model by least squares.

    Args:
        formula: As in R: "y ~ x + log(z) + g".
        data: A path or glob, a pandas, polars, Arrow or Dask table, or a dict of arrays.
        weights: The column of precision weights: a row's variance is σ² over its weight.
        sampling_weights: The column of a survey's weights, for design-based errors. `cluster` is then the
            sampling unit.
        cov: "classical" (the default), "HC0" to "HC3", "HAC" with `time`, or "CR2" with `cluster`.
        cluster: The column of cluster ids, for cluster-robust errors, or a list of two for two-way ones.
        time: The column that orders the rows, for "HAC" and for the check of autocorrelation.
        lags: The number of lags for "HAC"; by default 4·(T/100)^(2/9) for T distinct times.
        frequencies: The column that says how many identical observations each row stands for.
        solver: "newton" (here a direct solve), "lbfgs", "gradient", "sgd", "minibatch", or a `Solver`.
        id: The column that labels rows in the output.
        memory: The budget past which a file is read in chunks, as in "500MB".

    >>> ols("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 4]}).coef.round(2).to_dict()
    {'Intercept': 0.5, 'x': 0.8}
    """
    roles = Roles(
        weights=weights,
        frequencies=frequencies,
        cluster=cluster,
        time=time,
        id=id,
        sampling_weights=sampling_weights,
    )
    formula, roles = lift(formula, roles)
    dataset = prepare(formula, data, roles, memory=memory, absorb=True, first_pass=first_products)
    if dataset.design.absorbed:
        from linstat.models.absorbed.solving import fit_absorbed

        own = {"family": "gaussian"} if roles.offset else None
        return fit_absorbed(dataset, Gaussian(), data, memory, cov, lags, solver, own=own)
    if roles.offset:  # an option that only glm has
        return fit_likelihood(GlmFit, dataset, Gaussian(), cov, lags, solver, own={"family": "gaussian"})
    return fit_likelihood(OlsFit, dataset, Gaussian(), cov, lags, solver)
