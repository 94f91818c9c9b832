"""A mixed model's intervals at some rows, and the influence of each fitted row."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.estimate import Estimate
from linstat.inference.influence import Measures
from linstat.inference.prediction import intervals_about, require_kind
from linstat.solvers.mixed.conditional import Conditional, working_weight
from linstat.solvers.mixed.solution import MixedSolution


def intervals(
    estimate: Estimate,
    solution: MixedSolution,
    known: Conditional | None,
    block: Block,
    kind: str,
    level: float,
    conditional: bool,
) -> pd.DataFrame:
    """`known` is needed where some row is of a fitted group."""
    require_kind(estimate, block, kind)
    if known is None:
        variance = solution.model.design_matrix(block).quadratic(estimate.matrix)
    else:
        variance = known.variance(block, estimate.matrix)
    if conditional or kind == "prediction":
        variance = variance + solution.unseen_variance(block, all_new=not conditional)
    return intervals_about(
        estimate, block, solution.predictor(block, conditional), np.sqrt(variance), kind, level
    )


class RowDeletion(NamedTuple):
    """What deleting each row would do, with the variances fixed."""

    eta: Array
    leverage: Array
    standardized: Array
    """The Pearson residual over its own standard deviation."""
    changes: Array
    """Of the working coefficients."""


def row_deletion(known: Conditional, block: Block) -> RowDeletion:
    solution = known.solution
    family, eta = solution.model.family, solution.predictor(block)
    leverage = working_weight(solution, block) * known.variance(block, solution.bread * solution.variance)
    leverage = np.clip(leverage / solution.variance, 0, 1 - 1e-12)
    pearson = scaled(
        family.pearson(block.y, eta), None if block.precision is None else np.sqrt(block.precision)
    )
    score = scaled(family.expand(block.y, eta).score, block.precision) / (1 - leverage)
    changes = known.unabsorbed(block) @ solution.bread * score[:, None]
    return RowDeletion(eta, leverage, pearson / np.sqrt(solution.variance * (1 - leverage)), changes)


def observations(solution: MixedSolution, rows: Rows) -> pd.DataFrame:
    known, family = Conditional.of(solution, rows), solution.model.family

    def of(block: Block) -> Array:
        eta, leverage, standardized, changes = row_deletion(known, block)
        moved = (changes @ solution.information * changes).sum(axis=1) / solution.variance
        fitted, dffits = family.mean(eta), standardized * np.sqrt(leverage / (1 - leverage))
        cooks = moved / max(len(solution.gamma), 1)
        return np.column_stack([fitted, block.y - fitted, leverage, standardized, cooks, dffits])

    return pd.DataFrame(
        np.concatenate(rows.parts.sum(lambda part: [of(part)])), rows.labels(), Measures._fields
    )


def dfbetas(estimate: Estimate, solution: MixedSolution, rows: Rows) -> pd.DataFrame:
    known = Conditional.of(solution, rows)
    changes = np.concatenate(rows.parts.sum(lambda part: [row_deletion(known, part).changes]))
    return pd.DataFrame(changes @ estimate.contrasts.T / estimate.se, rows.labels(), estimate.index)
