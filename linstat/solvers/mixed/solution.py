"""What the solver of a mixed model hands back."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block
from linstat.core.types import Array
from linstat.solvers.mixed.space import Space
from linstat.solvers.mixed.structure import Structure
from linstat.solvers.model import GlmModel
from linstat.solvers.solution import Solution


class LaplaceError(NamedTuple):
    """How far a better integral would move the estimates from those of Laplace's approximation."""

    coefficients: float
    """The largest move of any contrast, in its standard errors."""
    sd: float
    """The largest relative move of a term's standard deviation, among those that noise does not swamp."""

    @property
    def is_material(self) -> bool:
        return self.coefficients > 0.2 or abs(self.sd) > 0.03


@dataclass(frozen=True, eq=False, kw_only=True)
class MixedSolution(Solution):
    """`model` is the fixed part: its η is that of a group whose effects are zero."""

    model: GlmModel
    structure: Structure
    space: Space
    point: Array
    """The maximum, in `space`. A Gaussian model's Σ is relative to `variance`."""
    variance: float
    """σ², or 1 for a family that has none."""
    reml: bool
    nodes: int
    """Of the quadrature; 1 for Laplace's approximation, which is exact for a Gaussian model."""
    effects: Array
    """The conditional modes of the working columns' effects."""
    effect_covariances: tuple[Array, ...]
    """For each factor, every group's conditional covariance over `variance`."""
    counts: tuple[int, ...]
    """For each factor, the groups that have rows."""
    spread: Array
    """The covariance of `point`."""
    slopes: Array | None
    """For a Gaussian model, the derivative of the coefficients' covariance in each entry of `point`."""
    explained: float
    """The variance of the fixed part of η over the rows, at the scale of a Gaussian model's weights."""
    mean: float
    """Of the response."""
    steps: int
    distance: float
    """From the exact maximum, in standard errors, by the gradient."""
    laplace_error: LaplaceError | None = None

    @property
    def dispersion(self) -> float:
        return self.variance

    @cached_property
    def roots(self) -> list[Array]:
        """For each term, Λ with ΛΛ′ the covariance of its working columns' effects, in η's units."""
        roots = self.space.roots(self.point)[: len(self.structure.terms)]
        return [root * np.sqrt(self.variance) for root in roots]

    @cached_property
    def covariances(self) -> list[Array]:
        """For each term, the covariance of the effects as the formula has them."""
        roots = [term.to_design @ root for term, root in zip(self.structure.terms, self.roots, strict=True)]
        return [root @ root.T for root in roots]

    @property
    def ranks(self) -> list[int]:
        """Of each term's covariance. Below the term's width, the maximum is on an edge."""
        return [int(root.any(axis=0).sum()) for root in self.roots]

    def predictor(self, block: Block, conditional: bool = True) -> Array:
        """Each row's η. A block without groups is of the population."""
        eta = self.model.predictor(block, self.gamma)[1]
        if conditional and all(factor.name in block.groups for factor in self.structure.factors):
            return eta + self.structure.matrix(block).times(self.effects)
        return eta

    def unseen_variance(self, block: Block, all_new: bool = False) -> Array:
        """The variance that each row's η has from the effects of its groups that are new."""
        total = np.zeros(len(block))
        for term, root in zip(self.structure.terms, self.roots, strict=True):
            is_new = all_new or block.groups[term.grouping] < 0
            total += ((root.T @ term.values(block)) ** 2).sum(axis=0) * is_new
        return total

    def drawn_effects(self, rng: np.random.Generator) -> Array:
        """New effects for every group."""
        pairs = zip(self.structure.factors, self.structure.by_factor(self.roots), strict=True)
        return np.concatenate(
            [root @ rng.standard_normal((f.width, f.groups)) for f, root in pairs], axis=None
        )

    def draw(self, block: Block, rng: np.random.Generator) -> Array:
        """A response simulated with new effects for every group."""
        eta = self.predictor(block, conditional=False) + self.structure.matrix(block).times(
            self.drawn_effects(rng)
        )
        return self.model.family.draw(
            eta, rng, 1.0 if block.precision is None else block.precision, self.variance
        )
