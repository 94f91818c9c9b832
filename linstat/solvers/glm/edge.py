"""Binomial links that can carry a probability past 0 or 1, so that the maximum may lie on that edge.

Newton's method jams against such an edge even when the maximum is inside it. Moving each 0 and 1 of the
response inward by ε puts a logarithmic barrier there. As ε falls, the fit either settles, or follows it out.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from linstat.core.block import Block
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.maximum import newton_for
from linstat.solvers.model import GlmModel

BARRIERS = (1e-2, 1e-4, 1e-6, 1e-8, 1e-10)


class OnEdge(Exception):
    """The maximum gives some rows a probability of exactly 0 or 1."""

    def __init__(self, count: int, labels: list[object], ends: set[int]) -> None:
        self.count, self.labels, self.ends = count, labels, ends


def interior_start(model: GlmModel, rows: Rows, sizes: Array, gamma: Array) -> Array:
    """Coefficients beside the maximum, from rough ones. Raises `OnEdge` if it is not inside."""
    has_floor = model.family.link == "identity"

    def margins(gamma: Array, block: Block) -> Array:
        """How far each row's η is from the nearer edge."""
        eta = model.predictor(block, gamma)[1]
        return np.minimum(eta, 1 - eta) if has_floor else -eta

    def least(gamma: Array) -> float:
        return rows.sum(lambda block: float(margins(gamma, block).min()), min)

    if not has_floor and model.basis.has_constant and (margin := least(gamma)) <= 0:  # an offset may do it
        gamma = gamma + (margin - 0.1) * np.eye(len(gamma))[0]
    margin, before = np.inf, gamma
    for barrier in BARRIERS:
        inward = rows.map(partial(_clipped, barrier if has_floor else 0.0, 1 - barrier))
        newton = replace(newton_for(model, inward, sizes), tolerance=max(barrier**2, 1e-18), reuse_below=0.0)
        before, gamma = gamma, newton.maximise(partial(model.evaluate, inward), gamma)[-1][0]
        previous, margin = margin, least(gamma)
        if barrier <= 1e-6 and margin > previous / 2:
            return gamma

    def closing(block: Block) -> tuple[int, list[object], list[int]]:
        on_edge = margins(gamma, block) < margins(before, block) / 2
        means = model.family.mean(model.predictor(block, gamma)[1][on_edge])
        return int(on_edge.sum()), list(block.label[on_edge][:3]), np.unique(means.round()).tolist()

    count, labels, ends = rows.sum(closing)
    raise OnEdge(count, labels[:3], set(map(int, ends)))


def _clipped(low: float, high: float, block: Block) -> Block:
    return replace(block, y=np.clip(block.y, low, high))
