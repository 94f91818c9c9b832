"""The likelihood at several coefficient vectors in one pass, for the paths of penalised fits."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from linstat.core.block import BLOCK_CELLS, Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.layout import Layout
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.solvers.glm import solve_glm
from linstat.solvers.penalised.scaling import Scaled, rows_of
from linstat.solvers.solution import GlmSolution

Request = TypeVar("Request")
Reply = TypeVar("Reply")
Result = TypeVar("Result")

CACHED_CELLS = 16_000
"""A family's many temporaries stay in cache, and off the system's allocator, up to this size."""


class MeanLoss(NamedTuple):
    """Means over the rows at some coefficients."""

    loss: float
    """Half the deviance; infinite where the coefficients are impossible."""
    score: Array
    curvature: Array | None
    pearson: float = np.inf
    """The squared Pearson residual, where it was found."""


class Ask(NamedTuple):
    """The readings that one fit wants from a pass."""

    columns: Scaled
    total: float
    """The mass of its rows."""
    gammas: Sequence[Array]
    curved: Sequence[int] = ()
    """Which of them need their curvature."""
    kept: Array | None = None
    """Marks the folds to read, or is None for all rows."""


def _expansions(
    family: Family,
    block: Block,
    panel: DesignMatrix,
    weights: Array,
    curved: Sequence[int],
    kept: Array | None,
) -> tuple[Array, Array, Array]:
    """The sums behind a `MeanLoss` for each column of `weights`."""
    if kept is not None:
        used = np.flatnonzero(kept[block.fold])
        block, panel = block[used], rows_of(panel, used)
    with np.errstate(all="ignore"):  # a trial step may overflow; its loss then rules it out
        etas, mass = weights[: panel.dense.shape[1]].T @ panel.dense.T, block.mass
        if panel.sparse is not None:
            etas += (panel.sparse @ weights[panel.dense.shape[1] :]).T
        if block.offset is not None:
            etas += block.offset
        grams = np.empty((len(curved), panel.width, panel.width))
        for gram, which in zip(grams, curved, strict=True):
            gram[:] = panel.gram(scaled(family.information(etas[which]), mass))
        sums, step = np.empty((len(etas), 2)), max(CACHED_CELLS // (len(block) or 1), 1)
        least = 0.0 if family.name == "binomial" and block.trials is None else family.saturated(block.y)
        for start in range(0, len(etas), step):
            some = slice(start, start + step)
            loss, score, curvature = family.expand(block.y, etas[some])
            etas[some] = score if mass is None else score * mass
            sums[some, 0] = scaled((loss - least).T, mass).sum(axis=0)
            sums[some, 1] = np.einsum("ij,ij->i", etas[some], score / (curvature + 1e-300))
        return sums, panel.back(etas.T), grams


def shared_readings(rows: Rows, family: Family, asks: Sequence[Ask]) -> list[list[MeanLoss]]:
    """Answer every ask in one pass. Their columns have one origin, and so one panel."""
    shift = asks[0].columns.shift
    wanted = [(ask.columns.weights(np.column_stack(ask.gammas)), ask.curved, ask.kept) for ask in asks]

    def of(block: Block) -> tuple[tuple[Array, Array, Array], ...]:
        panel, bare = block.design_matrix(shift), replace(block, columns={})
        return tuple(_expansions(family, bare, panel, *each) for each in wanted)

    with np.errstate(all="ignore"):
        return [_means(ask, *sums) for ask, sums in zip(asks, rows.sum(of), strict=True)]


def readings(rows: Rows, family: Family, ask: Ask) -> list[MeanLoss]:
    """The mean loss and its derivatives at each gamma."""
    return shared_readings(rows, family, [ask])[0]


def _means(ask: Ask, sums: Array, scores: Array, grams: Array) -> list[MeanLoss]:
    scores = ask.columns.sums(scores).T.copy() / ask.total
    curvatures = {at: ask.columns.gram(gram) / ask.total for at, gram in zip(ask.curved, grams, strict=True)}
    sums[~(np.isfinite(sums[:, 0]) & np.isfinite(scores).all(axis=1))] = np.inf
    return [
        MeanLoss(loss, scores[at], curvatures.get(at), pearson)
        for at, (loss, pearson) in enumerate((sums / ask.total).tolist())
    ]


def in_lockstep(
    tasks: Sequence[Generator[Request, Reply, Result]], serve: Callable[[list[Request]], list[Reply]]
) -> list[Result]:
    """Run solvers that yield what they need from the rows, answering them all at once in each round."""
    results: dict[int, Result] = {}
    replies: dict[int, Any] = dict.fromkeys(range(len(tasks)))
    while replies:
        requests = {}
        for at, reply in replies.items():
            try:
                requests[at] = tasks[at].send(reply)
            except StopIteration as done:
                results[at] = done.value
        replies = dict(zip(requests, serve(list(requests.values())), strict=True)) if requests else {}
    return [results[at] for at in range(len(tasks))]


def batches(count: int, width: int, most: int = 32) -> list[range]:
    """Runs of fits that may share a pass: few enough that their curvatures take little memory."""
    size = min(max(BLOCK_CELLS // width**2, 1), most)
    return [range(count)[start : start + size] for start in range(0, count, size)]


def null_solution(rows: Rows, family: Family, nobs: int) -> GlmSolution:
    """The fit of the intercept alone, or of nothing where there is none. It keeps the offset."""
    bare = rows.map(lambda part: replace(part, columns={}), Layout(rows.layout.intercept, ()))
    return solve_glm(bare, family, nobs)


def saturated_loglik(rows: Rows, family: Family) -> float:
    """The log-likelihood at a deviance of zero, for a family without a dispersion."""

    def of(block: Block) -> float:
        each = family.constant(block.y, None, None, 1.0) - family.saturated(block.y)
        return scaled(each, block.mass).sum()

    return 0.0 if family.name == "binomial" else float(rows.sum(of))
