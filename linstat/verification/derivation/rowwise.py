"""The derived formulas at work on a block, in the same shapes for every family."""

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.types import Array
from linstat.likelihood.family import Family
from linstat.verification.derivation import softmax
from linstat.verification.derivation.densities import derived_for
from linstat.verification.derivation.symbolic import evaluate, magnitude


class ScalarRows:
    """For one observation in each row, given η of shape (n, 1): scores (n, 1) and information (n, 1, 1)."""

    def __init__(self, family: Family, block: Block, eta: Array, nuisance: float) -> None:
        self.derived = derived = derived_for(family, block)
        self.values = derived.values(block, derived.within_reach(block.y, eta[:, 0]), nuisance)

    def logdensity(self) -> Array:
        return self.derived.each(self.derived.logdensity, self.values)

    def rounding(self) -> Array:
        """The size of the log-density's terms."""
        return np.nan_to_num(magnitude(self.derived.logdensity, self.values), posinf=0)

    def score(self) -> Array:
        return self.derived.each(self.derived.score, self.values)[:, None]

    def expected(self) -> Array:
        return self.derived.each(self.derived.expected, self.values)[:, None, None]

    def observed(self) -> Array | None:
        """None where it is the expected information."""
        derived = self.derived
        canonical = derived.observed == derived.expected
        return None if canonical else derived.each(derived.observed, self.values)[:, None, None]

    def nuisance(self) -> Array | None:
        """Columns for the other parameter's score, its information, and the size of that score's terms."""
        derived, values = self.derived, self.values
        if derived.nuisance is None:
            return None
        rise, information = derived.nuisance_score, derived.nuisance_information
        return np.column_stack(
            [derived.each(rise, values), derived.each(information, values), magnitude(rise, values)]
        )


class ClassRows:
    """The same for m predictors against a reference class: scores (n, m) and information (n, m, m)."""

    def __init__(self, block: Block, eta: Array) -> None:
        self.derived = softmax.derive_softmax()
        self.values, self.weight = softmax.class_values(block.y, eta), block.weight

    def logdensity(self) -> Array:
        return scaled(evaluate(self.derived.logdensity, self.values), self.weight)

    def rounding(self) -> Array:
        return np.abs(self.logdensity())

    def score(self) -> Array:
        return scaled(evaluate(self.derived.score, self.values)[1:].T, self.weight)

    def expected(self) -> Array:
        chances = self.values[softmax.pi_k][1:]
        blocks = evaluate(self.derived.cross, {softmax.pi_k: chances[:, None], softmax.pi_l: chances})
        blocks[np.diag_indices(len(chances))] = evaluate(self.derived.own, {softmax.pi_k: chances})
        return scaled(blocks.transpose(2, 0, 1), self.weight)

    def observed(self) -> None:
        return None

    def nuisance(self) -> None:
        return None


def rowwise(family: Family, block: Block, eta: Array, nuisance: float) -> ScalarRows | ClassRows:
    """The formulas of this family, at these predictors and this value of its other parameter."""
    return ClassRows(block, eta) if family.has_classes else ScalarRows(family, block, eta, nuisance)
