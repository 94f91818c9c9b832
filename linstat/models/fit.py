"""What every fitted model has."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, ClassVar, Literal, NamedTuple, Self, TypeVar, cast

import numpy as np
import pandas as pd

from linstat.core.block import Block, stack
from linstat.core.errors import DataError, listing
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.design.dataset import Account, Dataset
from linstat.design.design import Design
from linstat.design.rows.model_frame import model_frame
from linstat.inference.scores import Forecast, numeric_scores
from linstat.models.catalogue import MODELS, ModelSpec
from linstat.models.text import in_a_line, in_notebook, plain, printable, text_table

Method = TypeVar("Method", bound=Callable[..., Any])


def streams(method: Method) -> Method:
    """Let a method that gives a row for each of new data's take a large table a chunk at a time."""

    @wraps(method)
    def by_piece(fit: "Fit", data: Any = None, *args: Any, **options: Any) -> Any:
        if data is None:
            return method(fit, data, *args, **options)
        pieces = fit.design.pieces(data)
        fit = fit if pieces.in_memory else fit.portable()
        tables = pieces.sum(lambda piece: [method(fit, piece, *args, **options)])
        return pd.concat(tables) if len(tables) > 1 else tables[0]

    return cast(Method, by_piece)


class Grouping(NamedTuple):
    """A column that sorts a fit's rows into groups, and has no coefficients."""

    role: Literal["fixed effects", "groups", "clusters"]
    column: str
    size: int
    """The number of groups."""


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Fit(ABC):
    """An immutable fitted model. It holds its estimates, and a reference to its rows in `dataset`."""

    model: ClassVar[str]
    """The name of the function that fits it."""
    abilities: ClassVar[frozenset[str]] = frozenset()
    """What it can do beyond every fit: see `models.abilities`."""
    models_predictors: ClassVar[bool] = False
    """Whether its likelihood is of the predictors as well as the response."""
    headline: ClassVar[tuple[str, ...]] = ("loglik", "aic", "bic")
    """The statistics that its summary shows."""
    _unscorable: ClassVar[str] = "No row of the data is complete"

    design: Design
    account: Account
    options: dict[str, Any]
    """The options that were given, so that `model(formula, data, **options)` fits it again."""
    dataset: Dataset | None = field(default=None, metadata={"saved": False})

    @property
    @abstractmethod
    def title(self) -> str:
        """What kind of model it is, as in "Logistic regression"."""

    @property
    @abstractmethod
    def loglik(self) -> float:
        """The log-likelihood, with its constants and maximised over any dispersion."""

    @property
    @abstractmethod
    def parameters(self) -> float:
        """The number of estimated parameters that AIC and BIC count, sigma included."""

    @abstractmethod
    def expected(self, block: Block) -> Array:
        """The mean response at a block's rows; for a model of classes, a column of probabilities for each."""

    @abstractmethod
    def refit(self, rows: Rows) -> Self:
        """The same model, with the same design and settings, on other rows: a sample, a fold or a subset."""

    def refit_without(self, rows: Rows, positions: Array) -> Self:
        """The same model on its own `rows`, less the few at these positions."""
        return self.refit(rows.without(positions))

    @property
    def short_title(self) -> str:
        """The kind of model without its link or its settings, as in "Poisson regression"."""
        return self.title

    @property
    def link(self) -> str:
        """The scale on which its coefficients act."""
        return "identity"

    @property
    def ratio_kind(self) -> str | None:
        """The name of an exponentiated coefficient, such as "odds ratio", or None."""
        return None

    @property
    def spec(self) -> ModelSpec:
        """Its model's entry in the catalogue."""
        return MODELS[self.model]

    @property
    def formula(self) -> str:
        return self.design.formula

    @property
    def nobs(self) -> int:
        """The number of observations: the rows used, each counted by its frequency."""
        return self.account.nobs

    @property
    def aic(self) -> float:
        return 2 * self.parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        return math.log(self.nobs) * self.parameters - 2 * self.loglik

    @property
    def has_sampling_weights(self) -> bool:
        """Whether its weights are a sample's, taken relative to their mean, and not precisions."""
        return False

    @property
    def loglik_name(self) -> str:
        """What a table calls the thing that its solver maximised."""
        return "log-likelihood" if self.has_likelihood else "pseudo-log-likelihood"

    @property
    def has_likelihood(self) -> bool:
        """Whether what it maximises is a true likelihood. If not, `loglik`, `aic` and `bic` are NaN."""
        return True

    @property
    def spans_constant(self) -> bool:
        """Whether it can fit a constant. If not, its R² measures variation about zero."""
        return self.design.layout.intercept

    @property
    def predicts_response(self) -> bool:
        """Whether what it predicts is the response, so that the two can be compared."""
        return True

    @property
    def is_tuned(self) -> bool:
        """Whether its rows chose a penalty or a bandwidth, which `refit` then keeps."""
        return False

    @property
    def notes(self) -> list[str]:
        """Remarks that are printed with it, such as which columns are aliased."""
        return []

    @property
    def groupings(self) -> list[Grouping]:
        """Its absorbed effects, the groups of its random effects, and its clusters."""
        column, clusters = self.design.roles.cluster, self.account.clusters
        return [Grouping("clusters", column, clusters)] if column and clusters else []

    @property
    def ancillary(self) -> dict[str, float]:
        """Estimates outside `coef` that a paper's table gives, such as cutpoints, under their rows' names."""
        return {}

    @property
    def rows_used(self) -> str:
        """A sentence on the rows used and dropped."""
        account = self.account
        used = f"{account.used:,} of {account.read:,} rows used"
        if account.nobs != account.used:
            used += f", standing for {account.nobs:,} observations"
        dropped = ", ".join(f"{rows:,} {cause}" for cause, rows in account.dropped.items())
        return f"{used} (dropped: {dropped})." if dropped else f"{used}."

    @property
    def roles_used(self) -> str:
        """A sentence on the columns outside the formula that its numbers depend on; empty if none does."""
        names = _ROLE_NAMES | {"weights": "sampling weights"} if self.has_sampling_weights else _ROLE_NAMES
        given = self.design.roles.given
        used = [f"{names[role]} {column}" for role, column in given.items() if role in names]
        if not used:
            return ""
        sentence = f"With {listing(used, most=len(names))}."
        effective = self.account.effective
        return sentence if effective is None else f"{sentence} The effective sample size is {effective:,.0f}."

    @property
    def likelihood_kind(self) -> str:
        """What its likelihood is of. Only likelihoods of one kind compare."""
        return "a density of the response"

    @property
    def rows(self) -> Rows:
        """The rows that it was fitted to. Raises `DataError` if they are absent or have changed."""
        if self.dataset is None:
            raise DataError(
                "This needs the fitted rows, which a loaded fit does not hold. Fit the model again."
            )
        self.dataset.loaded.check_unchanged()
        return self.dataset.rows

    def dataset_of(self, rows: Rows) -> Dataset:
        """Its dataset with other rows in it, for `refit`."""
        assert self.dataset is not None
        nobs = rows.size
        if self.design.roles.frequencies:
            nobs = rows.parts.sum(lambda part: len(part) if part.count is None else int(part.count.sum()))
        account = replace(self.account, used=rows.size, nobs=nobs, effective=None)
        return replace(self.dataset, rows=rows, account=account)

    def model_frame(self) -> pd.DataFrame:
        """The columns that it uses, in the rows that it uses, as they were read. Dates are counted in days.

        >>> import linstat
        >>> fit = linstat.ols("y ~ x", {"x": ["1%", "2%", None, "4%"], "y": [1, 3, 2, 4]})
        >>> fit.model_frame()["x"].tolist()
        [1.0, 2.0, 4.0]
        """
        return model_frame(self.dataset_of(self.rows))

    def statistics(self) -> pd.Series:
        """The model's one-row summary.

        >>> import linstat
        >>> float(linstat.ols("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 4]}).statistics()["r2"].round(2))
        0.64
        """
        common = {"nobs": self.nobs, "parameters": self.parameters, "loglik": self.loglik}
        if self.account.effective is not None:
            common["effective_nobs"] = self.account.effective
        return pd.Series(common | {"aic": self.aic, "bic": self.bic} | self._statistics(), dtype=float)

    def predict(self, data: Any = None) -> pd.Series:
        """The mean response, or the likeliest class, for `data` or else for the rows used.

        A row that lacks a predictor gets NaN.

        >>> import linstat
        >>> linstat.ols("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 4]}).predict({"x": [5]}).round(1).tolist()
        [4.5]
        """
        table = self._expected_table(data)
        if table.shape[1] == 1:
            return table.iloc[:, 0].rename(self.design.response.label)
        values = table.to_numpy()
        codes = np.where(np.isnan(values[:, 0]), -1, values.argmax(axis=1))
        classes = pd.Categorical.from_codes(codes, self.design.response.levels)
        return pd.Series(classes, table.index, name=self.design.response.label)

    def score(self, data: Any) -> pd.Series:
        """How well it predicts other rows: `rmse`, `mae` and `r2`, or `accuracy`, `log_loss` and `brier`.

        Two classes have an `auc` too.

        >>> import linstat
        >>> fit = linstat.ols("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 4]})
        >>> float(fit.score({"x": [5, 6], "y": [5, 5]})["mae"].round(1))
        0.4
        """
        block = self._scored(data, self.portable().expected)
        expected, levels = block.columns["value"], self.design.response.levels
        if levels is None:
            scores = numeric_scores(block, expected)
        else:
            scores = Forecast.of(block, levels, expected).scores()
        nobs = len(block) if block.count is None else block.count.sum()
        return pd.Series({"nobs": nobs} | scores, dtype=float)

    def rows_to_score(self, data: Any) -> Block:
        """The rows of other data that have the response and every predictor."""
        return self._scored(data, None)

    def _scored(self, data: Any, measure: Callable[[Block], Array] | None) -> Block:
        """Those rows. With a `measure`, its "value" is kept in place of their predictors."""
        fit = self.portable()

        def of(piece: Any) -> list[Block]:
            block = fit._encode(piece, response=True)[0]
            if measure and len(block):
                block = replace(block, columns={"value": Rows.of(block).collect(measure)})
            return [block] if len(block) else []

        if not (blocks := self.design.pieces(data, response=True).sum(of)):
            raise DataError(f"{self._unscorable}, so there is nothing to score.")
        return stack(blocks)

    def _statistics(self) -> dict[str, float]:
        """The model's own entries of `statistics`."""
        return {}

    def _summary_table(self) -> pd.DataFrame | None:
        """The table that it prints."""
        return None

    def _encode(self, data: Any, response: bool = False) -> tuple[Block, pd.Index]:
        """The complete rows of new data, and the index of all its rows."""
        return self.design.encode(data, response)

    @streams
    def _expected_table(self, data: Any) -> pd.DataFrame:
        if data is None:
            rows = self.rows
            return pd.DataFrame(rows.collect(self.portable().expected), rows.labels())
        block, index = self._encode(data)
        values = Rows.of(block).collect(self.expected) if len(block) else self.expected(block)
        return spread(pd.DataFrame(values), block, index)

    def portable(self) -> Self:
        """Itself without its rows, to be carried by a pass."""
        return replace(self, dataset=None)

    def _heading(self) -> list[str]:
        response, lines = self.design.response, [f"{self.title}: {self.formula}", self.rows_used]
        if response.event:
            lines.append(f"The event is {response.label} = {response.event}.")
        return [*lines, self.roles_used] if self.roles_used else lines

    def _headline(self) -> str:
        values = self.statistics()
        names = [name for name in self.headline if name in values]
        if not self.has_likelihood:
            names = [name for name in names if not math.isnan(values[name])]
        return in_a_line(values[names].to_dict(), centred=self.spans_constant)

    def _footing(self) -> list[str]:
        return list(filter(None, [self._headline(), *self.notes]))

    def _text(self, table: pd.DataFrame | None, footing: list[str]) -> str:
        body = [] if table is None else ["", text_table(table), ""]
        return printable("\n".join([*map(plain, self._heading()), *body, *map(plain, footing)]))

    def __repr__(self) -> str:
        return self._text(self._summary_table(), self._footing())

    def _repr_html_(self) -> str:
        table = self._summary_table()
        return in_notebook(self._heading(), [] if table is None else [table], self._footing())


class Classifier:
    """For a fit whose response is an event or a class."""

    def probabilities(self: Any, data: Any = None) -> pd.DataFrame:
        """Each class's probability, for `data` or else for the rows used.

        >>> import linstat
        >>> fit = linstat.logistic("y ~ 1", {"y": ["no", "yes", "yes", "yes"]})
        >>> fit.probabilities().iloc[0].round(2).to_dict()
        {'no': 0.25, 'yes': 0.75}
        """
        table = self._expected_table(data)
        if table.shape[1] == 1:
            table.insert(0, "rest", 1 - table[0])
        return table.set_axis(pd.Index(self.design.response.levels or ("0", "1"), name="class"), axis=1)


def spread(table: pd.DataFrame, block: Block, index: pd.Index) -> pd.DataFrame:
    """Results for a block of complete rows, put among all rows with NaN for the rest."""
    if len(block) < len(index):
        table = table.set_axis(block.position).reindex(range(len(index)))
    return table.set_axis(index)


def options_of(dataset: Dataset, own: dict[str, Any]) -> dict[str, Any]:
    """A fit's `options`: the model's own that are not None, then those that name columns."""
    given = {name: value for name, value in own.items() if value is not None} | dataset.design.roles.options
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in given.items()}


def holding(dataset: Dataset, options: dict[str, Any]) -> dict[str, Any]:
    """The fields that every fit has."""
    return {"design": dataset.design, "account": dataset.account, "options": options, "dataset": dataset}


_ROLE_NAMES = {
    role: role.replace("_", " ")
    for role in ("weights", "sampling_weights", "frequencies", "trials", "offset", "exposure")
}
