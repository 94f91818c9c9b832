"""The fixed effects averaged over the fitted rows, which is where adjusted means hold them."""

from dataclasses import dataclass

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.absorbed.hat import weights_of
from linstat.solvers.absorbed.levels import LevelCodes, Tables, looked_up, sum_by_level
from linstat.solvers.absorbed.model import Ties, WithinModel
from linstat.solvers.absorbed.projection import Projection
from linstat.solvers.absorbed.solve import WithinSolution
from linstat.solvers.absorbed.within import TIGHT


@dataclass(frozen=True, eq=False, kw_only=True)
class AveragedModel(WithinModel):
    """Its tables have one level, which every row has."""

    def entries(self, tables: Tables, block: Block) -> Array:
        return np.repeat(tables[0], len(block), axis=0)


def averaged(solution: WithinSolution, rows: Rows, by_weight: bool) -> tuple[AveragedModel, float]:
    """The model with one effect in place of all, and that effect's classical variance given the slopes.

    The average is on the response's scale, because the logarithms of small counts' means are biased.
    """
    model, family, effects = solution.model, solution.model.family, solution.predicting_model.intercepts
    assert model.ties is not None

    def of(block: Block) -> tuple[Array, Array]:
        own, count = looked_up(effects, block), block.mass if by_weight else block.count
        pulls = scaled(family.slope(own), count)
        return pulls[:, None], scaled(np.column_stack([family.mean(own), np.ones(len(own))]), count).sum(
            axis=0
        )

    pulls, (total, count) = sum_by_level(rows, of, 1)
    effect = family.predictor_of(np.atleast_1d(total / count))
    shares = tuple(own / pulls[0].sum() for own in pulls)

    def average(tables: Tables) -> Array:
        return np.asarray(
            sum(own.T @ np.nan_to_num(table) for own, table in zip(shares, tables, strict=True))
        )

    projection = Projection(LevelCodes.of(rows), weights_of(solution, rows))
    solved = projection.solve(shares, np.atleast_1d(1 / projection.masses[0].sum()), TIGHT)
    means, ties = average(model.means), Ties(model.ties.weights, (average(model.ties.tables),))
    intercepts = (effect + means @ solution.gamma,)
    one = AveragedModel(
        family, model.basis, means=(means,), intercepts=intercepts, absorbed=model.absorbed, ties=ties
    )
    return one, average(solved).item() * solution.dispersion
