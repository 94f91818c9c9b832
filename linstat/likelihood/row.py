"""What the engine needs of any model whose rows are independent: a row's log-density, to second order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.types import Array
from linstat.likelihood.links import LINKS


class Expansion(NamedTuple):
    """Each row's log-density to second order in η, at unit precision and dispersion."""

    loss: Array
    """Minus the log-density, less the likelihood's `constant`."""
    score: Array
    """The log-density's first derivative."""
    curvature: Array
    """Minus its second derivative: the observed information."""


class Part(NamedTuple):
    """A parameter of the distribution, which through its link is linear in a design of its own."""

    name: str
    link: str = "identity"
    predictors: int = 1
    """How many linear predictors share that design, as the classes of a multinomial do."""
    meaning: str = ""
    """What a report calls it, as in "latent mean", if not by its name."""
    event: str = ""
    """What its coefficients change the odds of, if it is a chance: "an excess zero", say."""
    vanishing: str = ""
    """What to tell the user where the likelihood keeps rising as it falls to its least value."""

    @property
    def linked(self) -> str:
        """As in "log(rate)"."""
        return self.name if self.link == "identity" else f"{self.link}({self.name})"


@dataclass(frozen=True)
class RowLikelihood(ABC):
    """The distribution of a row's response, given its linear predictors η. Only `parts` and `expand` are due.

    With m predictors, η and the score have shape (n, m), and the curvature (n, m, m). A GLM's family with
    one predictor drops those axes. A weight multiplies the row's log-density.
    """

    name: ClassVar[str]
    has_dispersion: ClassVar[bool] = False
    """Whether a free dispersion φ, which is not a part, scales the variance."""
    has_classes: ClassVar[bool] = False
    """Whether the response is a class, so that `mean` gives each class's probability."""
    has_cutpoints: ClassVar[bool] = False
    """Whether the classes are ordered, and cutpoints take the place of the first part's intercept."""
    discrete: ClassVar[bool] = False
    """Whether the response is a count, or a share of trials."""
    is_binary: ClassVar[bool] = False
    """Whether the response is an event, or the share of some trials that were events."""
    is_positive: ClassVar[bool] = False
    """Whether the response, and so its mean, must be above zero."""
    is_quasi: ClassVar[bool] = False
    """Whether it states only a mean and a variance, and so is no distribution."""
    support: ClassVar[str] = "any number"
    advice: ClassVar[str] = "Correct the row, or choose another family."
    """For a response outside its `support`."""

    @property
    @abstractmethod
    def parts(self) -> tuple[Part, ...]:
        """In the order of η's columns. An offset is added to the first."""

    @abstractmethod
    def expand(self, y: Array, eta: Array) -> Expansion:
        """The loss and its derivatives."""

    @property
    def predictors(self) -> int:
        """The number of linear predictors in a row."""
        return sum(part.predictors for part in self.parts)

    @property
    def nuisance(self) -> int:
        """The number of estimated parameters besides the coefficients."""
        return int(self.has_dispersion)

    @property
    def is_least_squares(self) -> bool:
        return False

    @property
    def kind(self) -> str:
        """What the likelihood is of. Only likelihoods of one kind compare."""
        return f"a {'probability' if self.discrete or self.has_classes else 'density'} of the response"

    @property
    def form(self) -> object:
        """What two likelihoods share if one can be the other with fewer terms."""
        return self.parts, self.kind

    @property
    def kinked(self) -> tuple[str, ...]:
        """The parts in which the log-density has a corner or a jump, so that its maximum may lie on one."""
        return ()

    def response(self, block: Block) -> Array:
        """The `y` that the other methods take. A density of several columns stacks `block.measured` on it."""
        return block.y

    def guess(self, y: Array, smooth: Callable[[Array], Array]) -> Array:
        """A rough η for some rows. `smooth` gives any values' least-squares fit on the first design."""
        return np.zeros((len(y), self.predictors))

    def guesses(self, y: Array, smooths: Sequence[Callable[[Array], Array]]) -> list[Array]:
        """Several, where there may be several peaks. There is a smoother for each predictor's design."""
        return [self.guess(y, smooths[0])]

    def constant(self, y: Array, weight: Array | None, trials: Array | None, dispersion: float) -> Array:
        """The part of the log-density that `expand` leaves out, being free of η."""
        return np.zeros(len(y))

    def in_support(self, y: Array) -> Array:
        """Which responses the distribution can give."""
        return np.ones(len(y), dtype=bool)

    def mean(self, eta: Array) -> Array:
        """What predictions and effects are of: the expected response, or by default the first parameter."""
        return LINKS[self.parts[0].link].inverse(eta[:, 0])

    def slope(self, eta: Array) -> Array:
        """The derivative of `mean` in η, shaped (n, m), or (n, classes, m)."""
        slopes = np.zeros_like(eta)
        slopes[:, 0] = LINKS[self.parts[0].link].slope(eta[:, 0])
        return slopes

    def slope_sums(self, eta: Array, columns: Array) -> Array | None:
        """Σ column · `slope`, shaped (columns, classes, m), if that can be had without each row's slope."""
        return None

    def tallies(self, y: Array) -> dict[str, Array]:
        """Kinds of row whose number a reader should know, as masks: the censored, say."""
        return {}

    def chances(self, y: Array, eta: Array) -> tuple[Array, Array] | None:
        """P(Y < y) and P(Y ≤ y), which give quantile residuals; None if they are not known."""
        return None
