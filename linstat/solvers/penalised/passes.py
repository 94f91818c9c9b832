"""The likelihood at many coefficient vectors in one pass, which the fits along a path and in folds share.

A fit that shares passes is a generator: it yields what it needs evaluated, and is sent the answer.
"""

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from linstat.core.block import BLOCK_CELLS, Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.solvers.newton import Point
from linstat.solvers.penalised.scaling import ScaledColumns

Question = TypeVar("Question")
Answer = TypeVar("Answer")
Result = TypeVar("Result")

CACHED_CELLS = 16_000
"""A family's many temporaries stay in cache, and off the system's allocator, up to this size."""


class Trials(NamedTuple):
    """The coefficients at which one fit wants half its mean deviance, with the derivatives."""

    columns: ScaledColumns
    nobs: float
    kept: Array | None
    """Marks the folds to read, or is None for all rows."""
    gammas: Sequence[Array]
    with_curvature: Sequence[int] = ()
    """Positions in `gammas`."""


SharedFit: TypeAlias = Generator[Trials, list[Point], Result]


def evaluate_together(rows: Rows, family: Family, fits: Sequence[Trials]) -> list[list[Point]]:
    """A point for each trial of each fit, from one pass. The fits' columns have the same shift."""
    shift = fits[0].columns.shift
    wanted = [(fit.columns.weights(np.array(fit.gammas).T), fit.with_curvature, fit.kept) for fit in fits]

    def of(block: Block) -> tuple[tuple[Array, Array, Array], ...]:
        matrix = block.design_matrix(shift)
        return tuple(_block_sums(family, block, matrix, *each) for each in wanted)

    with np.errstate(all="ignore"):
        return [_mean_points(fit, *sums) for fit, sums in zip(fits, rows.sum(of), strict=True)]


def _block_sums(
    family: Family,
    block: Block,
    matrix: DesignMatrix,
    weights: Array,
    with_curvature: Sequence[int],
    kept: Array | None,
) -> tuple[Array, Array, Array]:
    """The loss, the score and any curvature for each column of `weights`."""
    used = slice(None) if kept is None else np.flatnonzero(kept[block.fold])
    y, mass, offset = block.y[used], *(None if v is None else v[used] for v in (block.mass, block.offset))
    matrix = matrix if isinstance(used, slice) else take_rows(matrix, used)
    with np.errstate(all="ignore"):  # a trial step may overflow; its loss then rules it out
        etas = weights[: matrix.dense.shape[1]].T @ matrix.dense.T
        if matrix.sparse is not None:
            etas += (matrix.sparse @ weights[matrix.dense.shape[1] :]).T
        if offset is not None:
            etas += offset
        grams = np.empty((len(with_curvature), matrix.width, matrix.width))
        for gram, which in zip(grams, with_curvature, strict=True):
            gram[:] = matrix.gram(scaled(family.information(etas[which]), mass))
        losses, step = np.empty(len(etas)), max(CACHED_CELLS // (len(y) or 1), 1)
        saturated, scores = family.saturated(y), etas  # each row of scores overwrites its η
        masses = np.ones(len(y)) if mass is None else mass
        for start in range(0, len(etas), step):
            some = slice(start, start + step)
            loss, score, _ = family.expand(y, etas[some])
            scores[some] = scaled(score.T, mass).T
            losses[some] = (loss - saturated) @ masses
        return losses, matrix.back(scores.T), grams


def take_rows(matrix: DesignMatrix, used: Array) -> DesignMatrix:
    """These rows, in the matrix's own memory order."""
    dense = matrix.dense
    dense = dense.take(used, axis=0) if dense.flags.c_contiguous else dense.T.take(used, axis=1).T
    return DesignMatrix(dense, None if matrix.sparse is None else matrix.sparse[used])


def _mean_points(fit: Trials, losses: Array, scores: Array, grams: Array) -> list[Point]:
    scores = fit.columns.sums(scores).T.copy() / fit.nobs
    curvatures = {
        at: fit.columns.gram(gram) / fit.nobs for at, gram in zip(fit.with_curvature, grams, strict=True)
    }
    losses[~(np.isfinite(losses) & np.isfinite(scores).all(axis=1))] = np.inf
    return list(map(Point, (losses / fit.nobs).tolist(), scores, map(curvatures.get, range(len(losses)))))


def in_lockstep(
    fits: Sequence[Generator[Question, Answer, Result]], answer: Callable[[list[Question]], list[Answer]]
) -> list[Result]:
    """Run generators to their results, answering all that they yield in a round at once."""
    results: dict[int, Result] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(fits)))
    while answers:
        questions = {}
        for at, reply in answers.items():
            try:
                questions[at] = fits[at].send(reply)
            except StopIteration as done:
                results[at] = done.value
        answers = dict(zip(questions, answer(list(questions.values())), strict=True)) if questions else {}
    return [results[at] for at in range(len(fits))]


def batches(count: int, width: int, most: int = 32) -> list[range]:
    """Runs of fits that may share a pass: few enough that their curvatures take little memory."""
    size = min(max(BLOCK_CELLS // width**2, 1), most)
    return [range(count)[start : start + size] for start in range(0, count, size)]
