"""The textbook's optimisers, which keep their path so that it can be looked at."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.errors import DataError, read_count, require_choice
from linstat.core.types import Array
from linstat.solvers.model import GlmModel

METHODS = ("newton", "lbfgs", "gradient", "sgd", "minibatch")


@dataclass(frozen=True)
class Solver:
    """An optimiser of the log-likelihood, and its settings.

    Args:
        method: "newton", "lbfgs", "gradient" (all rows a step), "sgd" (one row) or "minibatch".
        step: What multiplies the mean gradient of a step's rows: a number, or a function of the epoch and
            of the step within it, both from zero. By default it adapts, halving after an epoch that worsens.
        decay: A numeric step is divided by 1 + decay · epoch.
        batch: The rows in a step of "minibatch".
        start: The coefficients to start from, or one number for all of them.
        iterations: The most epochs (passes over the data) to run.
        scale: Whether to iterate on centred and scaled columns. Coefficients are always in the data's units.
        shuffle: Whether each epoch visits the rows in a new order. It visits each once either way.
        seed: Seeds the shuffling.

    >>> Solver("minibatch", step=0.03, batch=10, iterations=3).batch
    10
    """

    method: str = "newton"
    step: float | Callable[[int, int], float] | None = None
    decay: float = 0.0
    batch: int = 32
    start: float | Sequence[float] = 0.0
    iterations: int = 2000
    scale: bool = True
    shuffle: bool = True
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("solver", self.method, METHODS)
        if not (self.step is None or callable(self.step) or self.step > 0) or not self.decay >= 0:
            raise DataError("A solver's step must be above zero, and its decay zero or more.")
        read_count("seed", self.seed, 0)
        if self.batch < 1 or self.iterations < 1:
            raise DataError("A solver's batch and iterations must be 1 or more.")


class _Surface:
    """The mean loss of rows in memory, in the coordinates that the solver climbs in."""

    def __init__(self, model: GlmModel, block: Block, scale: bool) -> None:
        self.model, self.block = model, block
        matrix = block.matrix()
        self.kept = np.setdiff1d(np.arange(matrix.shape[1]), model.basis.aliased)
        columns = np.eye(matrix.shape[1])[:, self.kept]
        if scale:
            first = int(block.layout.intercept)
            columns[:first, first:] = -matrix[:, self.kept[first:]].mean(axis=0)
            columns /= np.sqrt(((matrix @ columns) ** 2).mean(axis=0))
        self.x, self.to_design = matrix @ columns, model.for_each_predictor(columns)
        self.mass = np.ones(len(block)) if block.mass is None else block.mass
        self.total = self.mass.sum()
        self.mass = self.mass / self.mass.mean()

    def expand(self, at: Array, rows: slice | Array = slice(None)) -> tuple[float, Array, Array]:
        """The mean loss and mean score of some rows, and each row's share of the curvature."""
        x, offset = self.x[rows], self.block.offset
        eta = x @ self.model.arrange(at)
        loss, score, curvature = self.model.family.expand(
            self.block.y[rows], eta if offset is None else eta + offset[rows]
        )
        share = self.mass[rows] / len(x)
        return float(loss @ share), (x.T @ scaled(score, share)).ravel("F"), scaled(curvature, share)


def descend(
    model: GlmModel, block: Block, solver: Solver, arrived: Callable[[Array], bool]
) -> list[tuple[Array, float]]:
    """The design's coefficients and the loss after each epoch, until `arrived`, overflow or the last one."""
    surface = _Surface(model, block, solver.scale)
    size = len(surface.to_design)
    if np.size(solver.start) not in (1, size):
        raise DataError(f"The solver's start has {np.size(solver.start)} values, for {size} coefficients.")
    start = np.linalg.lstsq(surface.to_design, np.broadcast_to(solver.start, size).astype(float))[0]
    method = {"newton": _newton, "lbfgs": _lbfgs}.get(solver.method, _first_order)
    with np.errstate(all="ignore"):  # too long a step diverges, which is worth seeing
        path = [(surface.to_design @ start, surface.expand(start)[0] * surface.total)]
        for at in islice(method(surface, solver, start), solver.iterations):
            if not np.isfinite(loss := surface.expand(at)[0] * surface.total):
                break
            path.append((surface.to_design @ at, loss))
            if arrived(path[-1][0]):
                break
    return path


def _newton(surface: _Surface, solver: Solver, at: Array) -> Iterator[Array]:
    while True:
        loss, score, curvature = surface.expand(at)
        step = np.linalg.lstsq(DesignMatrix(surface.x).gram(np.nan_to_num(curvature)), np.nan_to_num(score))[
            0
        ]
        at = next((at + step / 2**k for k in range(60) if surface.expand(at + step / 2**k)[0] <= loss), at)
        yield at


def _lbfgs(surface: _Surface, solver: Solver, at: Array) -> Iterator[Array]:
    from scipy.optimize import minimize

    def objective(point: Array) -> tuple[float, Array]:
        loss, score, _ = surface.expand(point)
        return loss, -score

    points: list[Array] = []
    options = {"maxiter": solver.iterations, "ftol": 0, "gtol": 1e-12}
    minimize(
        objective,
        at,
        jac=True,
        method="L-BFGS-B",
        callback=lambda x: points.append(x.copy()),
        options=options,
    )
    yield from points


def _first_order(surface: _Surface, solver: Solver, at: Array) -> Iterator[Array]:
    size, rng = len(surface.x), np.random.default_rng(solver.seed)
    batch = {"gradient": size, "sgd": 1}.get(solver.method, solver.batch)
    loss, _, curvature = surface.expand(at)
    adaptive = 1 / np.trace(DesignMatrix(surface.x).gram(np.abs(curvature)))  # safely under the steepest bend
    for epoch in count():
        order = rng.permutation(size) if solver.shuffle and batch < size else np.arange(size)
        trial = at
        for i, first in enumerate(range(0, size, batch)):
            rows = order[first : first + batch]
            step = (
                solver.step(epoch, i)
                if callable(solver.step)
                else (solver.step or adaptive) / (1 + solver.decay * epoch)
            )
            # A short last batch takes a shorter step, so that every row counts the same.
            trial = trial + step * len(rows) / min(batch, size) * surface.expand(trial, rows)[1]
        after = surface.expand(trial)[0]
        if solver.step is None and not after < loss:
            adaptive /= 2
        else:
            at, loss, adaptive = trial, after, adaptive * 1.05
        yield at
