"""The marginal likelihood of binomial and count models, by Laplace's approximation, with its exact gradient.

The free numbers are the coefficients. A negative binomial's α follows the terms' matrices, as one more
variance.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.types import Array
from linstat.likelihood.family import ScalarFamily
from linstat.solvers.columns.basis import Basis
from linstat.solvers.linear import EPSILON
from linstat.solvers.mixed.ascent import Evaluation
from linstat.solvers.mixed.elimination import Elimination
from linstat.solvers.mixed.space import Gradients, Space
from linstat.solvers.mixed.structure import Structure

MOST_STEPS = 100


class Mode(NamedTuple):
    """The effects that are likeliest given the data, and the rows' log-densities there."""

    effects: Array
    pulls: Array
    """Σ⁻¹ times the effects, which stays finite where Σ is singular."""
    eta: Array
    height: float
    """The rows' loss and the effects' penalty."""
    score: Array
    weight: Array
    elimination: Elimination
    left: Array
    """The step in the effects that was too small to take."""


class LaplaceMarginal:
    """A `Marginal` of rows in memory. Each search for the modes starts from the last."""

    nudge = 1e-5
    nodes = 1

    def __init__(
        self, block: Block, family: ScalarFamily, basis: Basis, sizes: Array, structure: Structure
    ) -> None:
        self.block, self.family, self.structure, self.mass = block, family, structure, block.mass
        self.fixed, self.effects = basis.design_matrix(block), structure.matrix(block)
        total = len(block) if self.mass is None else self.mass.sum()
        spread = max(float(scaled(block.y, self.mass).sum() / total), 0.25)  # about a row's information
        widths = [term.width for term in structure.terms]
        floors = [term.groups / (total * spread) for term in structure.terms]
        if family.nuisance:
            widths, floors = [*widths, 1], [*floors, 1 / spread]
        self.space = Space(1 / sizes, tuple(widths), tuple(floors))
        self.gradients = Gradients(structure, self.space)
        self.last: Mode | None = None
        self._constants: dict[ScalarFamily, float] = {}

    def family_at(self, point: Array) -> Any:
        return replace(self.family, alpha=max(float(point[-1]), 0)) if self.family.nuisance else self.family  # type: ignore[call-arg]

    def __call__(self, point: Array, scoring: bool = True) -> Evaluation:
        try:
            with np.errstate(all="ignore"):  # a wild step overflows, and is then halved
                family, mode = self.family_at(point), self.mode(point)
                loss, gradient, precisions = self.integrate(point, family, mode)
                if not np.isfinite(loss + gradient.sum()):
                    return Evaluation(np.inf, point)
                information = self._scoring(family, mode, precisions) if scoring else None
        except np.linalg.LinAlgError:
            return Evaluation(np.inf, point)
        if scoring:
            self.last = mode
        constant = self._constant(family)
        rounding = 100 * EPSILON * (abs(loss) + abs(constant)) + 1e-10
        return Evaluation(loss - constant, gradient, information, rounding, mode if scoring else None)

    def integrate(self, point: Array, family: Any, mode: Mode) -> tuple[float, Array, list[Array]]:
        """The loss less its constant, its gradient, and each group's precision."""
        y, factors, elimination = self.block.y, self.structure.factors, mode.elimination
        variances = elimination.row_variances(self.effects)
        # The determinant depends on η through the weights, and η on the parameters through the modes too.
        tilt = scaled(family.curvature_slope(y, mode.eta), self.mass) * variances / 2
        tilts = self.effects.back(tilt)
        (absorbed,), (passed,) = elimination.solve(tilts[None])
        carried, precisions = self.effects.times(absorbed), elimination.precisions()
        pulls = [factor.of(mode.pulls) for factor in factors]
        gradient = self.gradients.vector(
            [
                blocks.sum(axis=2) / 2 + (factor.of(passed) - own / 2) @ own.T
                for factor, blocks, own in zip(factors, precisions, pulls, strict=True)
            ]
        )
        carried_on = carried - self.effects.times(mode.left)
        gradient[: self.fixed.width] = self.fixed.back(tilt - mode.score - mode.weight * carried_on)
        if family.nuisance:
            score, curvature = family.alpha_slopes(y, mode.eta)
            each = curvature * variances / 2 + score * carried_on - family.alpha_score(y, mode.eta)
            gradient[-1] = scaled(each, self.mass).sum()
        return mode.height + elimination.log_determinant / 2 + tilts @ mode.left, gradient, precisions

    def mode(self, point: Array) -> Mode:
        """Newton's method on the effects. Raises `LinAlgError` where it finds no finite mode."""
        family, factors, matrix = self.family_at(point), self.structure.factors, self.effects
        roots = self.structure.by_factor(self.space.roots(point))
        fixed = self.fixed.times(point[: self.fixed.width])
        fixed = fixed if self.block.offset is None else fixed + self.block.offset
        effects = pulls = np.zeros(self.structure.size)
        tolerance = 1e-9
        if last := self.last:  # its quadratic model foretells the new modes
            right = matrix.back(last.weight * (last.eta - fixed) + last.score)
            (effects,), (pulls,) = Elimination(factors, last.elimination.gram, roots).solve(right[None])
        eta = fixed + matrix.times(effects)
        if last and self.nodes == 1:  # Laplace's loss allows for a mode that is not quite reached
            moved = np.abs(eta - last.eta).max()
            tolerance = float(np.clip(1e-2 * moved**2, 1e-9, 1e-4))
        height, score, weight = self._expand(family, eta, float(effects @ pulls) / 2)
        for _ in range(MOST_STEPS):
            elimination = Elimination(factors, matrix.gram(weight), roots)
            (step,), (turn,) = elimination.solve((matrix.back(score) - pulls)[None])
            size = np.abs(step).max()
            if size < tolerance:
                return Mode(effects, pulls + turn, eta, height, score, weight, elimination, step)
            if not np.isfinite(size):
                break
            change, share = matrix.times(step), min(1.0, 10 / size)
            for _ in range(40):
                trial = effects + share * step, pulls + share * turn, eta + share * change
                after = self._expand(family, trial[2], trial[0] @ trial[1] / 2)
                if after[0] <= height + 1e-11 * abs(height) or size < 1e-4:
                    break
                share /= 2
            (effects, pulls, eta), (height, score, weight) = trial, after
        if last is None:
            raise np.linalg.LinAlgError("the effects have no finite mode")
        self.last = None
        return self.mode(point)

    def _expand(self, family: ScalarFamily, eta: Array, penalty: float) -> tuple[float, Array, Array]:
        loss, score, weight = (scaled(each, self.mass) for each in family.expand(self.block.y, eta))
        return float(loss.sum() + penalty), score, weight

    def _scoring(self, family: Any, mode: Mode, precisions: list[Array]) -> Array:
        """The information of the linear model that matches it at the mode."""
        information, free = self.gradients.information(precisions), self.fixed.width
        if free:
            cross = np.array([self.effects.back(mode.weight * column) for column in self.fixed.array().T])
            information[:free, :free] = (
                self.fixed.gram(mode.weight) - cross @ mode.elimination.solve(cross)[0].T
            )
        if family.nuisance:
            information[-1, -1] = scaled(family.information(mode.eta) ** 2, self.mass).sum() / 2
        return information

    def _constant(self, family: ScalarFamily) -> float:
        if family not in self._constants:
            each = family.constant(self.block.y, self.block.weight, self.block.trials, 1.0)
            self._constants = {family: float(scaled(each, self.block.count).sum())}
        return self._constants[family]
