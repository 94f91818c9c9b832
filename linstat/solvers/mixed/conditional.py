"""What the rows say of the fixed and random effects together, with the variances taken as known."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.mixed.elimination import Elimination
from linstat.solvers.mixed.gaussian import gather
from linstat.solvers.mixed.solution import MixedSolution


def working_weight(solution: MixedSolution, block: Block) -> Array:
    """The precision of one of each row's observations, in the linear model that matches the fit."""
    return scaled(solution.model.family.expand(block.y, solution.predictor(block)).curvature, block.precision)


@dataclass(frozen=True, eq=False)
class Conditional:
    """It holds sums over groups, and no rows."""

    solution: MixedSolution
    elimination: Elimination
    absorbed: Array
    """For each fixed column, the effects that best predict it. They fall as its coefficient rises."""

    @classmethod
    def of(cls, solution: MixedSolution, rows: Rows) -> Self:
        structure = solution.structure
        if not solution.model.family.is_least_squares:
            rows = rows.map(lambda part: replace(part, weight=working_weight(solution, part), trials=None))
        with np.errstate(divide="ignore"):
            sums = gather(rows, solution.model.basis, structure, solution.gamma)
        roots = structure.by_factor(solution.space.roots(solution.point))
        elimination = Elimination(structure.factors, sums.effects, roots)
        return cls(solution, elimination, elimination.solve(sums.cross[:-1])[0])

    def unabsorbed(self, block: Block) -> Array:
        """The block's fixed columns, less what its groups' effects take up of them."""
        effects, columns = (
            self.solution.structure.matrix(block),
            self.solution.model.design_matrix(block).array(),
        )
        return columns - np.array([effects.times(each) for each in self.absorbed]).reshape(-1, len(block)).T

    def variance(self, block: Block, covariance: Array) -> Array:
        """The mean squared error of each row's η in its known groups, given the coefficients' covariance."""
        columns, effects = self.unabsorbed(block), self.solution.structure.matrix(block)
        own = self.elimination.row_variances(effects) * self.solution.variance
        return np.asarray(own + (columns @ covariance * columns).sum(axis=1))
