"""A Gaussian mixed model's likelihood, full or restricted, from cross-products that one pass gathers.

Σ is relative to the residual variance σ². The coefficients are profiled out, and so is σ² unless it is asked
for as a parameter.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.parts import add
from linstat.core.rows import Rows
from linstat.core.system.threads import map_on_threads
from linstat.core.types import Array
from linstat.solvers.columns.basis import Basis
from linstat.solvers.linear import EPSILON, root_of
from linstat.solvers.mixed.ascent import Evaluation
from linstat.solvers.mixed.coupling import lasting_coupling
from linstat.solvers.mixed.elimination import Elimination
from linstat.solvers.mixed.space import Gradients, Space
from linstat.solvers.mixed.structure import EffectsGram, Structure, diagonal_blocks

SLICE_CELLS = 1_000_000


class MixedSums(NamedTuple):
    """Cross-products of Z and of U, which is the fixed columns and then the response's residual."""

    effects: EffectsGram
    cross: Array
    """U′WZ."""
    fixed: Array
    """U′WU."""
    log_weights: float


class GaussianDetails(NamedTuple):
    shift: Array
    """The coefficients, less those that the response's residual was taken from."""
    information: Array
    """X′V⁻¹X."""
    variance: float
    """σ²."""
    effects: Array
    elimination: Elimination | None


def gather(rows: Rows, basis: Basis, structure: Structure, gamma: Array) -> MixedSums:
    """One pass, in memory that grows with the groups. The response is taken less the fit `gamma`."""

    def of(block: Block) -> MixedSums:
        fixed, effects, mass = basis.design_matrix(block), structure.matrix(block), block.mass
        residual = block.y - fixed.times(gamma) - (0 if block.offset is None else block.offset)
        columns = np.vstack([fixed.array().T, residual])
        weighted = columns if mass is None else columns * mass
        logs = 0.0 if block.weight is None else scaled(np.log(block.weight), block.count).sum()
        cross = np.array([effects.back(column) for column in weighted])
        return MixedSums(effects.gram(mass), cross, weighted @ columns.T, logs)

    # A slice's sums have an entry for every group, so slices are far longer than the usual blocks.
    step = max(SLICE_CELLS // (basis.rank + 1), structure.size, structure.dense_size**2 // 8)

    def over(part: Block) -> MixedSums | None:
        if len(part) <= step:
            return of(part) if len(part) else None
        runs = np.array_split(np.arange(0, len(part), step), 2)
        sums = map_on_threads(lambda run: reduce(_join, (of(part[i : i + step]) for i in run)), runs)
        return reduce(_join, sums)

    found = rows.parts.sum(over, _join)
    assert found is not None
    return found


def group_grams(sums: MixedSums, structure: Structure) -> list[Array]:
    """For each factor, every group's Z′WZ."""
    skipped, rest = structure.factors[0].span.stop, sums.effects.rest
    later = [(f, f.span.start - skipped) for f in structure.factors[1:]]
    return [sums.effects.first, *(diagonal_blocks(rest[start:, start:], f) for f, start in later)]  # type: ignore[index]


def _join(left: MixedSums | None, right: MixedSums | None) -> MixedSums:
    total: MixedSums = add(left, right)
    return total


class GaussianMarginal:
    """A `Marginal`. With `free_variance`, its one free number is log σ²."""

    def __init__(
        self, sums: MixedSums, structure: Structure, nobs: int, reml: bool, free_variance: bool = False
    ) -> None:
        self.sums, self.structure, self.reml = sums, structure, reml
        self.df = nobs - (len(sums.fixed) - 1 if reml else 0)
        terms = structure.terms
        widths, floors = tuple(t.width for t in terms), tuple(t.groups / nobs for t in terms)
        self.space = Space(np.ones(int(free_variance)), widths, floors)
        self.gradients = Gradients(structure, self.space)
        coupling = sums.effects.coupling
        self.coupling = None if coupling is None else lasting_coupling(coupling, structure.factors[0])
        self.nudge = 1e-6

    def start(self) -> Array:
        """Each term's share of the residuals' variance, by moments, as if it were the only term."""
        sums, shares = self.sums, np.zeros(len(self.structure.terms))
        variance = sums.fixed[-1, -1] / self.df
        for factor, gram in zip(self.structure.factors, group_grams(sums, self.structure), strict=True):
            for term, place in factor.terms.items():
                sizes, totals = np.trace(gram[place, place]), factor.of(sums.cross[-1])[place]
                excess = (totals**2).sum() / variance - sizes.sum()
                shares[term] = (place.stop - place.start) ** 2 * excess / (sizes @ sizes)
        shares = np.maximum(shares, np.minimum(self.space.floors, 0.1))
        relative = zip(shares / max(1 - shares.sum(), 0.1), self.space.widths, strict=True)
        return self.space.pack(np.zeros(0), [share / width * np.eye(width) for share, width in relative])

    def eliminate(self, point: Array) -> Elimination:
        roots = self.structure.by_factor(self.space.roots(point))
        return Elimination(self.structure.factors, self.sums.effects, roots, self.coupling)

    def __call__(self, point: Array, scoring: bool = True) -> Evaluation:
        try:
            with np.errstate(all="ignore"):
                return self._evaluate(point, scoring)
        except np.linalg.LinAlgError:
            return Evaluation(np.inf, point)

    def _evaluate(self, point: Array, scoring: bool) -> Evaluation:
        sums, factors, free = self.sums, self.structure.factors, len(self.space.units)
        elimination = self.eliminate(point)
        effects, left = elimination.solve(sums.cross)
        reduced = sums.fixed - sums.cross @ effects.T
        root = root_of(reduced[:-1, :-1])
        explained = reduced[-1, :-1] @ root
        shift, squares = root @ explained, reduced[-1, -1] - explained @ explained
        if not squares > 0:
            return Evaluation(np.inf, point)
        variance = np.exp(point[0]) if free else squares / self.df
        loss = elimination.log_determinant - sums.log_weights
        loss += self.df * np.log(2 * np.pi * variance) + squares / variance
        precisions, pulls = elimination.precisions(), left[-1] - shift @ left[:-1]
        if self.reml:
            loss -= 2 * np.log(root.diagonal()).sum()
            spent = root.T @ left[:-1]
            for factor, blocks in zip(factors, precisions, strict=True):
                blocks -= np.einsum("cjg,ckg->jkg", factor.of(spent), factor.of(spent))
        traces = self.gradients.vector([blocks.sum(axis=2) for blocks in precisions])
        seen = self.gradients.vector([factor.of(pulls) @ factor.of(pulls).T for factor in factors]) / variance
        gradient, information = (traces - seen) / 2, None
        if free:
            gradient[0] = (self.df - squares / variance) / 2
        if scoring:
            information = self.gradients.information(precisions)
            if free:
                information[0] = information[:, 0] = traces / 2
                information[0, 0] = self.df / 2
            else:
                information -= np.outer(traces, traces / (2 * self.df))
            cancellation = sums.fixed[-1, -1] / squares
            self.nudge = max(1e-6, min(10 * np.sqrt(EPSILON * cancellation), 1e-2))
        rounding = 20 * EPSILON * (abs(loss) + self.df * sums.fixed[-1, -1] / squares)
        modes = effects[-1] - shift @ effects[:-1]
        details = GaussianDetails(
            shift, reduced[:-1, :-1], float(variance), modes, elimination if scoring else None
        )
        return Evaluation(float(loss / 2), gradient, information, rounding, details)
