"""What deleting one observation would do: exactly for least squares, and else by one Newton step."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.errors import DataError
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.linear import EPSILON
from linstat.solvers.solution import GlmSolution, Solution

FULL_LEVERAGE = 1 - 1e-9
"""A row with more leverage than this alone determines a coefficient, so it has no deletion measures."""


class Measures(NamedTuple):
    """An entry a row. With frequencies, each describes one of the identical observations."""

    fitted: Array
    residual: Array
    leverage: Array
    studentized: Array
    cooks_d: Array
    dffits: Array


@dataclass(frozen=True, eq=False)
class Deletion:
    """The effect of deleting each row of a block."""

    solution: Solution
    matrix: Any
    """The rows' working columns."""
    eta: Array
    leverage: Array
    score: Array
    """The row's score in η under the fit without it. Deleting it moves gamma by -bread · z · score."""
    moved: Array
    """How far gamma moves, as a squared length in the information's metric."""
    shift: Array
    """How far the row's own η moves, in the opposite direction. So eta - shift is its leave-one-out η."""
    drop: Array
    """The fall in the deviance; NaN where there is no deviance."""
    scale: Array
    """The root of the dispersion without the row."""

    @classmethod
    def of(cls, solution: Solution, block: Block) -> "Deletion":
        model, precision = solution.model, block.precision
        matrix, eta = model.predictor(block, solution.gamma)
        variance = model.variance(matrix, solution.bread) + model.absorbed_variance(block)
        weight = scaled(model.information(block, eta), precision)
        weight, variance = np.ascontiguousarray(weight), np.ascontiguousarray(variance)
        own = scaled(model.expand(block, eta).score, precision)
        score = deleted_scores(own, weight, variance, 1.0)
        if eta.ndim == 1:
            leverage, shift = np.minimum(weight * variance, 1), variance * score
            score[leverage > FULL_LEVERAGE] = shift[leverage > FULL_LEVERAGE] = np.nan
            moved, gained = score * shift, own * shift
        else:
            leverage, shift = (
                np.einsum("nij,nij->n", weight, variance),
                np.einsum("nij,nj->ni", variance, score),
            )
            moved, gained = (score * shift).sum(axis=1), (own * shift).sum(axis=1)
        drop, scale = np.full(len(block), np.nan), np.ones(len(block))
        if not isinstance(solution, GlmSolution):
            return cls(solution, matrix, eta, leverage, score, moved, shift, drop, scale)
        family = solution.model.family
        drop = scaled(family.deviance(block.y, eta), precision) + gained
        if family.has_dispersion:
            defined = solution.residual_df > 1 and not solution.is_exact
            rest = scaled(family.pearson(block.y, eta) ** 2, precision) + gained
            left = np.maximum(solution.pearson - rest, 1e-15 * solution.pearson)
            scale = np.sqrt(left / (solution.residual_df - 1)) if defined else np.full(len(block), np.nan)
        return cls(solution, matrix, eta, leverage, score, moved, shift, drop, scale)

    def measures(self, block: Block) -> Measures:
        """For classes, `fitted` is the probability of the class that was seen."""
        family = self.solution.model.family
        fitted, y = family.mean(self.eta), block.y
        if fitted.ndim == 2:
            fitted, y = fitted[np.arange(len(y)), y.astype(int)], np.ones(len(y))
        residual = y - fitted
        signed = np.sign(residual) / self.scale
        cooks = self.moved / (self.solution.rank * self.solution.dispersion or np.nan)
        return Measures(
            fitted, residual, self.leverage, signed * np.sqrt(self.drop), cooks, signed * np.sqrt(self.moved)
        )

    def changes(self) -> Array:
        """The design's coefficients with each row, less those without it: a row for each row."""
        model, scores = self.solution.model, self.score.reshape(len(self.eta), -1).T
        toward = self.solution.bread @ model.to_design.T
        each = zip(model.each(self.matrix), model.spans, scores, strict=True)
        return np.asarray(sum(own.times(toward[span]) * score[:, None] for own, span, score in each))


def exactly_leveraged(
    solution: Solution, rows: Rows, purpose: str, remedy: str, new_rows: bool = False
) -> Solution:
    """A solution with absorbed effects, made ready for `Deletion`, or for intervals at `new_rows`."""
    from linstat.solvers.absorbed.hat import MOST_LEVELS, has_exact_leverages, with_leverages

    if not has_exact_leverages(rows):
        raise DataError(
            f"{purpose} needs each row's leverage, and for that the absorbed factors besides the largest may "
            f"have {MOST_LEVELS:,} levels in all. {remedy}"
        )
    return with_leverages(solution, rows, new_rows)


def deleted_scores(score: Array, weight: Array, variance: Array, power: float) -> Array:
    """Scores over (1 - leverage) to a power, or its matrix form for classes; zero at full leverage."""

    def inflation(leverage: Array) -> Array:
        return np.where(leverage > FULL_LEVERAGE, 0, np.maximum(1 - leverage, 1e-300) ** -power)

    if score.ndim == 1:
        return score * inflation(weight * variance)
    if power == 1:
        hat = np.ascontiguousarray(weight) @ np.ascontiguousarray(variance)
        # Either sum bounds every squared leverage. The first is quicker, and the second closer.
        bound = np.einsum("nij,nij->n", hat, hat).max(initial=1e-300)
        terms = np.log(EPSILON) / np.log(min(bound, 0.99) ** 0.5)
        if terms < score.shape[1] / 2:  # with many classes, a geometric series is quicker than solving
            total = own = score[:, :, None]
            for _ in range(int(terms) + 1):
                total = own + hat @ total
            return total[:, :, 0]
        if bound < 0.99 or np.einsum("nij,nji->n", hat, hat).max() < 0.99:
            return np.linalg.solve(np.eye(score.shape[1]) - hat, score[:, :, None])[:, :, 0]
    # With variance = LL′, the hat block weight · variance is similar to the symmetric L′ · weight · L.
    ridge = 1e-300 * np.eye(score.shape[1])
    lower = np.linalg.cholesky(variance + ridge)
    upper = lower.transpose(0, 2, 1)
    leverages, axes = np.linalg.eigh(upper @ weight @ lower)
    along = axes.transpose(0, 2, 1) @ upper @ score[:, :, None]
    # An observed information can give a wild row more than full leverage. Its score then stands as it is.
    factors = np.where(leverages > 1 + 1e-6, 1, inflation(leverages))
    return np.linalg.solve(upper, axes @ (along * factors[:, :, None]))[:, :, 0]
