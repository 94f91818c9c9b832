"""Adaptive Gauss-Hermite quadrature over one scalar effect a group, with its exact gradient."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from linstat.core.block import scaled
from linstat.core.system.threads import map_on_threads
from linstat.core.types import Array
from linstat.solvers.mixed.laplace import LaplaceMarginal, Mode

TINY = 1e-8
"""Below this share of its floor, a variance is so small that Laplace's approximation is exact."""
NODE_CELLS = 50_000


class ScalarEffect(NamedTuple):
    """One standard normal effect a group, with all other effects held at their modes."""

    codes: Array
    loading: Array
    """What it adds to each row's η."""
    modes: Array
    left: Array
    """The step in them that was too small to take."""


class QuadratureGain(NamedTuple):
    """What quadrature adds to Laplace's loss, and the derivatives of that."""

    loss: float
    in_eta: Array
    in_log_sd: float
    in_alpha: float


class QuadratureMarginal(LaplaceMarginal):
    """For a single term with a single column."""

    def integrate(self, point: Array, family: Any, mode: Mode) -> tuple[float, Array, list[Array]]:
        loss, gradient, precisions = super().integrate(point, family, mode)
        if self.nodes > 1:
            more, slopes = correction(self, point, mode, self.nodes)
            loss, gradient = loss + more, gradient + slopes
        return loss, gradient, precisions


def correction(marginal: LaplaceMarginal, point: Array, mode: Mode, nodes: int) -> tuple[float, Array]:
    """What quadrature adds to Laplace's loss and gradient.

    For one scalar effect this is exact. With more, each principal axis of each term is integrated with the
    rest held at their modes, which gauges Laplace's error and does not remove it.
    """
    space, family, matrix = marginal.space, marginal.family_at(point), marginal.effects
    loss, gradient, spectra = 0.0, np.zeros(space.size), space.spectra(point)
    slopes = [np.zeros((width, width)) for width in space.widths]
    for factor, codes, values in zip(*matrix, strict=True):
        for term, place in factor.terms.items():
            for variance, axis in zip(spectra[term][0], spectra[term][1].T, strict=True):
                if variance <= TINY * space.floors[term]:
                    continue
                sd = np.sqrt(variance)
                modes, left = (axis @ factor.of(each)[place] / sd for each in (mode.effects, mode.left))
                along = ScalarEffect(codes, sd * axis @ values[place], modes, left)
                found = _integrate(marginal, family, mode, along, nodes)
                loss += found.loss
                gradient[: len(space.units)] += marginal.fixed.back(found.in_eta)
                gradient[-1] += found.in_alpha
                slopes[term] += np.outer(axis, axis) * found.in_log_sd / (2 * variance)
    return loss, gradient + space.pack(np.zeros(len(space.units)), slopes)


def _integrate(
    marginal: LaplaceMarginal, family: Any, mode: Mode, along: ScalarEffect, nodes: int
) -> QuadratureGain:
    """With g(u) a group's loss and penalty, the integral of exp(-g) at nodes û + x/√h, where h = g″(û)."""
    (codes, loading, modes, left), y, mass = along, marginal.block.y, marginal.mass

    def by_group(values: Array) -> Array:
        return np.bincount(codes, values, len(modes))

    bend = 1 + by_group(mode.weight * loading**2)
    spread, (places, log_weights) = 1 / np.sqrt(bend), _rule(nodes)
    reach = loading * spread.take(codes)

    def at_nodes(run: Array) -> list[tuple[Array, Array, Array | None]]:
        with np.errstate(all="ignore"):
            eta = mode.eta + run[:, None] * reach
            loss, score, _ = family.expand(y, eta)
            alpha = family.alpha_score(y, eta) if family.nuisance else [None] * len(run)
            if mass is not None:
                loss, score = loss * mass, score * mass
        return list(zip(map(by_group, loss), score, alpha, strict=True))

    runs = np.array_split(places, min(nodes, 1 + nodes * len(y) // NODE_CELLS))
    losses, scores, alphas = zip(
        *(each for run in map_on_threads(at_nodes, runs) for each in run), strict=True
    )
    moves = places[:, None] * spread
    rises = np.array(losses) - (losses[nodes // 2] if nodes % 2 else at_nodes(np.zeros(1))[0][0])
    heights = log_weights[:, None] - np.nan_to_num(rises, nan=np.inf) - moves * (modes + moves / 2)
    total = special.logsumexp(heights, axis=0)
    shares = np.exp(heights - total)

    # The loss depends on the parameters directly, through û, and through h. Laplace's own part is left out.
    in_eta, in_log_sd, in_alpha = mode.score.copy(), modes @ by_group(mode.score * loading), 0.0
    in_mode, in_bend = np.zeros(len(modes)), np.zeros(len(modes))
    for share, move, score, alpha in zip(shares, moves, scores, alphas, strict=True):
        each = share.take(codes)
        pull = each * (score if np.isfinite(score.sum()) else np.where(each > 0, score, 0))
        pulls = by_group(pull * loading)
        in_eta -= pull
        in_log_sd -= (modes + move) @ pulls
        slope = share * (modes + move) - pulls
        in_mode += slope
        in_bend -= slope * move / (2 * bend)
        if alpha is not None:
            in_alpha -= scaled(each * np.where(each > 0, alpha, 0), mass).sum()
    tilt = scaled(family.curvature_slope(y, mode.eta), mass) * loading**2
    in_mode = (in_mode + in_bend * by_group(tilt * loading)) / bend
    through_bend, through_mode = in_bend.take(codes), in_mode.take(codes) * loading
    indirect = through_bend * tilt - through_mode * mode.weight
    in_log_sd += modes @ by_group(indirect * loading) + 2 * in_bend @ (bend - 1) + through_mode @ mode.score
    if family.nuisance:
        score, curvature = family.alpha_slopes(y, mode.eta)
        each = family.alpha_score(y, mode.eta) + through_bend * curvature * loading**2 + through_mode * score
        in_alpha += scaled(each, mass).sum()
    return QuadratureGain(
        float(in_mode @ (bend * left) - total.sum()), in_eta + indirect, float(in_log_sd), float(in_alpha)
    )


@cache
def _rule(nodes: int) -> tuple[Array, Array]:
    """The nodes for a standard normal, and the log of each one's weight over that density's shape."""
    places, weights = special.roots_hermitenorm(nodes)
    return places, np.log(weights / weights.sum()) + places**2 / 2
