"""What ridge, the lasso and the elastic net share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import DataError, is_number, listing, require_choice
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.design.dataset import Dataset, prepare
from linstat.design.lifting import lift
from linstat.design.roles import Roles
from linstat.inference.influence import Measures
from linstat.inference.shrunk import ShrunkDeletion
from linstat.likelihood.catalogue import family_named
from linstat.likelihood.family import Family
from linstat.models.failures import named_failures, require_support
from linstat.models.fit import Fit
from linstat.solvers.glm.least_squares import gaussian_loglik
from linstat.solvers.glm.solve import TooFewRows, solve_glm
from linstat.solvers.penalised.scaling import Scaling, linear_predictor
from linstat.solvers.solution import Null

Grid: TypeAlias = int | Sequence[float] | Array | None

FAMILIES = ("gaussian", "binomial", "poisson")
LONGEST_GRID = 10_000
MOST_PRINTED = 40


@dataclass(frozen=True, eq=False)
class Trace:
    """The fits along a grid of penalties."""

    grid: Array
    measures: dict[str, Array]
    """A number for each penalty."""
    tables: dict[str, Array]
    """A row for each penalty and a column for each term."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PenalisedFit(Fit):
    """A maximum of a penalised likelihood. Its estimates are biased by design, so it has no tests."""

    abilities = frozenset({"coefficients", "penalty"})
    predictive_rule: ClassVar[str]
    """The rule that chooses the penalty which predicts best."""
    symbol: ClassVar[str]
    """The option that sets the penalty."""

    family: Family
    scaling: Scaling
    beta: Array
    deviance: float
    null: Null
    effective_df: float
    """The intercept counts as one."""
    rule: str | None
    """What chose the penalty; None if it was given."""
    choices: dict[str, float]
    """The penalty that each rule would choose."""
    trace: Trace

    @property
    def is_tuned(self) -> bool:
        return self.rule is not None

    @property
    def standardize(self) -> bool:
        return bool(self.options.get("standardize", True))

    @property
    def terms(self) -> pd.Index:
        return pd.Index(self.design.names, name="term")

    @property
    def coef(self) -> pd.Series:
        """The estimates by term, in the data's units."""
        return pd.Series(self.beta, self.terms, name="estimate", copy=True)

    @property
    def scale(self) -> pd.Series:
        """The penalty acts on each coefficient times this: its column's standard deviation, or else 1."""
        return pd.Series(
            self.scaling.unit[1:], self.terms[int(self.scaling.intercept) :], name="scale", copy=True
        )

    @property
    def deviations(self) -> pd.Series:
        """Each penalised column's standard deviation, with divisor n."""
        return pd.Series(self.scaling.deviation[1:], self.scale.index, name="sd", copy=True)

    @property
    def link(self) -> str:
        return self.family.parts[0].link

    @property
    def likelihood_kind(self) -> str:
        return self.family.kind

    @property
    def loglik(self) -> float:
        return float(self._logliks(np.array([self.deviance]))[0])

    @property
    def parameters(self) -> float:
        return self.effective_df + self.family.nuisance

    @property
    def path(self) -> pd.DataFrame:
        """A row for each penalty of the grid. `path["coef"]` has a column for each term."""
        trace = self.trace
        loglik, counted = self._logliks(trace.measures["deviance"]), trace.measures["effective_df"]
        counted = counted + self.family.nuisance
        criteria = {"aic": 2 * counted - 2 * loglik, "bic": np.log(self.nobs) * counted - 2 * loglik}
        measures = trace.measures | {"loglik": loglik} | criteria
        width, terms = len(self.terms), np.arange(1, 1 + len(self.terms))
        columns = pd.MultiIndex(
            [[*measures, *trace.tables], ["", *self.terms]],
            [
                np.repeat(
                    np.arange(len(measures) + len(trace.tables)),
                    [1] * len(measures) + [width] * len(trace.tables),
                ),
                np.concatenate([np.zeros(len(measures), dtype=int), *[terms] * len(trace.tables)]),
            ],
        )
        values = np.column_stack([*measures.values(), *trace.tables.values()])
        return pd.DataFrame(values, pd.Index(trace.grid, name=self.symbol), columns, copy=False)

    @property
    def notes(self) -> list[str]:
        flat = self.scale.index[self.scaling.inverse[1:] == 0]
        verb = "has one value" if len(flat) == 1 else "each have one value"
        return (
            [f"{listing(flat)} {verb} in every row used, and so a coefficient of zero."] if len(flat) else []
        )

    def expected(self, block: Block) -> Array:
        with np.errstate(over="ignore"):
            return self.family.mean(linear_predictor(block, self.beta))

    def coefficients(self) -> pd.DataFrame:
        """One row per term. `standardized` is the estimate per standard deviation of its column."""
        table = pd.DataFrame(self._coefficients() | {"standardized": self._standardized()}, self.terms)
        table.attrs["notes"] = self.notes
        return table

    def observations(self) -> pd.DataFrame:
        """Each observation's fitted mean, residual, and influence at this penalty."""
        rows, deletion = self.deletion
        return pd.DataFrame(rows.collect(deletion.measures), self.rows.labels(), Measures._fields, copy=False)

    @abstractmethod
    def _coefficients(self) -> dict[str, Array]:
        """The model's own columns of `coefficients`."""

    @abstractmethod
    def _as_ridge(self) -> tuple[Rows, Array, Scaling, float]:
        """The rows, coefficients, scaling and k of the ridge that responds to the data as this fit does."""

    @cached_property
    def deletion(self) -> tuple[Rows, ShrunkDeletion]:
        """What leaving out a row would do, with the rows in the form that it takes them."""
        rows, beta, scaling, k = self._as_ridge()
        return rows, ShrunkDeletion.of(rows, self.family, beta, scaling, self.nobs * k, self.nobs)

    def _standardized(self) -> Array:
        free = int(self.scaling.intercept)
        return np.append(np.full(free, np.nan), self.beta[free:] * self.scaling.deviation[1:])

    def _logliks(self, deviances: Array) -> Array:
        if self.family.has_dispersion:
            return np.array([gaussian_loglik(rss, self.nobs) for rss in deviances.tolist()])
        return self.null.loglik + (self.null.deviance - deviances) / 2

    def _statistics(self) -> dict[str, float]:
        values = {"effective_df": self.effective_df, "null_loglik": self.null.loglik}
        values |= {"deviance": self.deviance, "null_deviance": self.null.deviance}
        if self.family.has_dispersion:
            return values | {"r2": 1 - self.deviance / (self.null.deviance or np.nan)}
        return values | {"pseudo_r2": 1 - self.loglik / self.null.loglik}

    def _printed(self) -> Array:
        """The positions of the terms that its summary shows: the largest, where there are many."""
        sizes = np.nan_to_num(np.abs(self._standardized()), nan=np.inf)
        shown = np.sort(np.argsort(-sizes, kind="stable")[:MOST_PRINTED])
        return shown if len(sizes) <= MOST_PRINTED else shown[sizes[shown] > 0]

    def _summary_table(self) -> pd.DataFrame:
        return self.coefficients().iloc[self._printed()]

    def _footing(self) -> list[str]:
        shown, terms = len(self._printed()), len(self.beta)
        partial = f"Shown are the {shown:,} largest of {terms:,} coefficients; coefficients() has them all."
        return [partial, *super()._footing()] if shown < terms else super()._footing()


F = TypeVar("F", bound=PenalisedFit)


def by_family(usual: type[F], binomial: type[F], **fields: Any) -> F:
    """The fit with these fields, of the class that suits its family."""
    return (binomial if fields["options"]["family"] == "binomial" else usual)(**fields)


def prepare_penalised(
    formula: str, data: Any, roles: Roles, family: str, event: object, memory: int | str | None
) -> tuple[Dataset, Family]:
    """The rows and the family of a penalised fit."""
    require_choice("In a penalised fit, family", family, FAMILIES)
    if event is not None and family != "binomial":
        raise DataError(f'event goes with family="binomial", not with "{family}".')
    if roles.exposure is not None and family != "poisson":
        raise DataError(f'exposure goes with family="poisson", not with "{family}". Use offset.')
    formula, roles = lift(formula, roles, rates=family == "poisson")
    dataset = prepare(
        formula,
        data,
        roles,
        response="event" if family == "binomial" else "number",
        event=event,
        memory=memory,
    )
    if not dataset.design.layout.terms:
        raise DataError("The formula has no predictor, so there is nothing to penalise. Add one, or use glm.")
    distribution = family_named(family)
    require_support(dataset, distribution)
    return dataset, distribution


def read_penalty(option: str, value: object, rules: Sequence[str]) -> float | str:
    """A number from zero, or the name of a rule."""
    if isinstance(value, str):
        require_choice(option, value, rules)
        return value
    if not is_number(value) or not 0 <= float(value) < 1e100:
        raise DataError(
            f"{option} is a finite number from zero, or {listing(map(repr, rules), 'or')}; it cannot be "
            f"{value!r}. For several values, use grid."
        )
    return float(value)


def read_grid(grid: Any) -> int | list[float] | None:
    """A number of penalties, or the distinct penalties in ascending order."""
    problem = DataError(
        f"grid is a list of up to {LONGEST_GRID:,} penalties from zero, or how many to try (3 or more)."
    )
    if grid is None or (isinstance(grid, Integral) and 3 <= int(grid) <= LONGEST_GRID):
        return None if grid is None else int(grid)
    try:
        values = np.asarray(grid, dtype=float)
    except (TypeError, ValueError):
        raise problem from None
    if (
        values.ndim != 1
        or not 0 < len(values) <= LONGEST_GRID
        or not ((values >= 0) & (values < 1e100)).all()
    ):
        raise problem
    return np.unique(values).tolist()


def unpenalised(dataset: Dataset, family: Family, wanted_by: str) -> Array:
    """The maximum-likelihood coefficients, or an error that says what needs them and why there are none."""
    names, nobs = dataset.design.names, dataset.account.nobs
    with named_failures(dataset, family):
        try:
            if nobs < len(names):
                raise TooFewRows(len(names))
            solution = solve_glm(dataset.rows, family, nobs)
        except TooFewRows:
            cause = f"{nobs:,} rows are too few for {len(names):,} coefficients"
        else:
            aliased = [names[column] for column in solution.model.basis.aliased]
            if not aliased:
                return solution.beta
            cause = f"other columns determine {listing(aliased)}"
    raise DataError(
        f"{wanted_by} needs the unpenalised fit, which is undefined here: {cause}. "
        "Use a positive penalty, or the default rule."
    )


def require_variation(scaling: Scaling) -> None:
    if not scaling.inverse[1:].any():
        raise DataError(
            "No predictor varies in the rows used, so there is nothing to penalise. Check the columns."
        )
