"""Maximum likelihood for a log-density that the user types."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from linstat.core.block import Block
from linstat.core.errors import ConvergenceError, DataError, SeparationError
from linstat.data.sources import open_table
from linstat.design.dataset import Dataset, prepare
from linstat.design.lifting import lift
from linstat.design.roles import Roles
from linstat.design.rows.shared import SharedTable
from linstat.likelihood.typed.integral import Integral, integrate
from linstat.likelihood.typed.likelihood import TypedLikelihood
from linstat.models.mle.fit import MleFit, integral_note
from linstat.models.mle.statement import Statement, read_statement
from linstat.models.parametric import fit_likelihood
from linstat.solvers.newton import Stalled
from linstat.solvers.parts import NoMaximum, units_at

SAMPLE = 2_000
"""The rows that show the response's range, and whether the density can be computed at all."""


def mle(
    formula: str,
    data: Any,
    *,
    logdensity: str,
    where: str | None = None,
    response: str | None = None,
    weights: str | None = None,
    offset: str | None = None,
    sampling_weights: str | None = None,
    cov: str | None = None,
    cluster: str | Sequence[str] | None = None,
    time: str | None = None,
    lags: int | None = None,
    frequencies: str | None = None,
    id: str | None = None,
    memory: int | str | None = None,
) -> MleFit:
    """Fit your own likelihood. It needs no derivatives and no starts. Other options are those of `glm`.

    Args:
        formula: One for each parameter, with any log, logit or probit link: "mu ~ x; log(sigma) ~ 1".
        logdensity: One row's, in plain text or LaTeX. Its names are the parameters, and columns.
        where: Definitions that it uses, as in "z = (y - mu)/sigma".
        response: The column whose density it is, if that is ambiguous.
        weights: Taken as sampling weights, as for counts.
        offset: Added to the first parameter's linear predictor.

    >>> data = {"t": [2, 3, 5, 8, 12], "died": [1, 1, 0, 1, 0]}
    >>> fit = mle("log(rate) ~ 1", data, logdensity="died*log(rate) - rate*t")
    >>> fit.constants()["estimate"].round(3).to_dict(), fit.tallies
    ({'rate': 0.1}, {'uncensored': 3, 'right-censored': 2})
    """
    table = open_table(data, memory=memory)
    table = table if isinstance(table, SharedTable) else SharedTable(table)  # it may be prepared twice
    statement = read_statement(formula, table, logdensity, where, response)
    roles = Roles(
        weights=weights,
        frequencies=frequencies,
        offset=offset,
        cluster=cluster,
        time=time,
        id=id,
        sampling_weights=sampling_weights,
    )
    own = {"logdensity": logdensity, "where": where, "response": response}

    def prepared(statement: Statement) -> Dataset:
        first, *others = statement.formulas
        first, lifted = lift(first, roles)
        others = [f"~ {other.partition(' ~ ')[2]}" for other in others]
        return prepare(first, table, lifted, others=others, measured=statement.density.columns[1:])

    dataset = prepared(statement)
    if (chosen := _likeliest_response(statement, dataset)) != statement:
        statement, dataset = chosen, prepared(chosen)
    family = TypedLikelihood(statement.density)
    try:
        fit = fit_likelihood(MleFit, dataset, family, cov, lags, own=own)
    except (ConvergenceError, SeparationError) as error:
        raise _explained(error, family, dataset) from None
    integral = _integral(fit, statement)
    # The response's name changes no estimate, but the density is only a density of the right one.
    for other in statement.responses if not integral.is_sound else ():
        rival = statement.with_response(other)
        if rival != statement and (found := _integral(fit, rival)).is_sound:
            fit = fit_likelihood(MleFit, prepared(rival), TypedLikelihood(rival.density), cov, lags, own=own)
            integral = found
            break
    model = replace(fit.solution.model, family=replace(fit.family, integral=integral))  # type: ignore[type-var]
    return replace(fit, solution=replace(fit.solution, model=model)).tallied()


def _likeliest_response(statement: Statement, dataset: Dataset) -> Statement:
    """A column of two values, beside one of more, says which rows are censored."""
    if len(statement.responses) == 1:
        return statement
    y = TypedLikelihood(statement.density).response(dataset.rows.glimpse(SAMPLE))
    values = dict(zip(statement.density.columns, y.T, strict=True))
    return statement.with_response(min(statement.responses, key=lambda name: len(set(values[name])) <= 2))


def _integral(fit: MleFit, statement: Statement) -> Integral:
    block, model = fit.rows.sample(SAMPLE), fit.solution.model
    order = [fit.family.density.columns.index(name) for name in statement.density.columns]
    eta = model.predictor(block, fit.solution.gamma)[1]
    units = np.fmin(units_at(model, block, fit.solution.gamma), model.unit(eta))
    return integrate(statement.density, fit.family.response(block)[:, order], eta, units)


def _explained(error: Exception, family: TypedLikelihood, dataset: Dataset) -> Exception:
    """A failure that the density itself causes is named as such."""
    density, block = family.density, dataset.rows.sample(SAMPLE)
    y = family.response(block)

    def constant(values: Any) -> Any:
        return np.full(len(values), values.mean())

    guesses = family.guesses(y, [constant] * family.predictors)

    def impossible(part: Block) -> str | None:
        rows = family.response(part)
        lost = np.all([density(rows.T, eta[0]) == -np.inf for eta in guesses], axis=0)
        if not lost.any():
            return None
        values = ", ".join(f"{n} = {v:.15g}" for n, v in zip(density.columns, rows[lost][0], strict=True))
        return f"{dataset.account.origin.row_name(part.label[lost.argmax()])}, where {values}"

    never_began = isinstance(cause := error.__context__, Stalled) and cause.path[0][1] == np.inf
    if never_began and (row := dataset.rows.parts.first(impossible)):
        return DataError(
            f"The density is zero, infinite or undefined in row {row}, at every start that was tried. "
            "Correct the row, or the log-density."
        )
    if isinstance(cause, NoMaximum) and cause.cause == "boundary":
        return error  # a density that jumps at a moving bound is not integrated accurately
    with np.errstate(all="ignore"):
        bends = abs(np.einsum("nkk->nk", family.expand(y, guesses[0]).curvature)).mean(axis=0)
        units = np.fmin(bends**-0.5, np.fmax(abs(guesses[0][0]), 1))
    integral = integrate(density, y, guesses[0], units)
    if integral.depends_on:
        error.args = (f"{error} {integral_note(density, integral)}",)
    return error
