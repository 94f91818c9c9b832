"""A typed log-density as the engine takes it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from linstat.core.block import Block
from linstat.core.types import Array
from linstat.likelihood.row import Expansion, Part, RowLikelihood
from linstat.likelihood.typed.function import LogDensity
from linstat.likelihood.typed.guesses import guesses
from linstat.likelihood.typed.integral import Integral
from linstat.likelihood.typed.quadrature import ROUGH

ROWS_AT_ONCE = 200
"""Each takes some hundreds of nodes to integrate."""


@dataclass(frozen=True)
class TypedLikelihood(RowLikelihood):
    """Its `mean` is its first parameter, whatever that stands for."""

    name = "typed"

    density: LogDensity
    integral: Integral = field(default_factory=Integral)
    """It is known only once there are estimates to integrate at."""

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        return tuple(part._replace(meaning=f"{part.name} parameter") for part in self.density.parameters)

    @property
    def kinked(self) -> tuple[str, ...]:
        return self.density.kinked

    @property
    def form(self) -> object:
        return self.parts, self.density.columns, self.density.program.steps

    @property
    def kind(self) -> str:
        integral = self.integral
        if not integral.is_complete or integral.support is None:
            return f"in proportion to the exponential of {self.density.text}"
        kind = f"a {'probability' if integral.support.discrete else 'density'} of the response"
        if integral.censoring:
            kind += f", censored according to {self.density.columns[integral.censoring.column]}"
        if integral.support.lower.atom or integral.support.upper.atom:
            kind += ", with a probability at its limit"
        return kind

    def response(self, block: Block) -> Array:
        return np.array([block.y, *(block.measured[name] for name in self.density.columns[1:])], float).T

    def expand(self, y: Array, eta: Array) -> Expansion:
        return self.density.expand(y, eta)

    def guesses(self, y: Array, smooths: Sequence[Callable[[Array], Array]]) -> list[Array]:
        return guesses(self.density, y, smooths)

    def tallies(self, y: Array) -> dict[str, Array]:
        if not (censoring := self.integral.censoring) or not censoring.side:
            return {}
        seen = y[:, censoring.column] == censoring.seen
        return {"uncensored": seen, "right-censored" if censoring.side > 0 else "left-censored": ~seen}

    def chances(self, y: Array, eta: Array) -> tuple[Array, Array] | None:
        integral, censoring = self.integral, self.integral.censoring
        if integral.support is None or not integral.is_sound:
            return None
        below, own = np.empty((2, len(y)))
        for start in range(0, len(y), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            found = integral.masses(self.density, y[rows], eta[rows], ROUGH)
            # With censoring, the total may fall short by the chance of never having the event.
            shares = np.exp(found.logs - integral.log_total) if censoring else found.shares()
            below[rows], own[rows] = (shares[:, found.sides == side].sum(axis=1) for side in (-1, 0))
        up_to = below + own
        if censoring:
            bound = y[:, censoring.column] != censoring.seen
            if censoring.side > 0:
                below, up_to = np.where(bound, up_to, below), np.where(bound, 1, up_to)
            else:
                below = np.where(bound, 0, below)
        return below.clip(0, 1), up_to.clip(0, 1)
