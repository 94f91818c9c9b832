"""A mixed fit written out as plain matrices."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from linstat.core.block import Block, scaled
from linstat.core.types import Array
from linstat.solvers.mixed.solution import MixedSolution
from linstat.verification.derivation.densities import derived_for


def effect_columns(solution: MixedSolution, block: Block, mixtures: Sequence[Array]) -> list[Any]:
    """For each term, sparse columns group by group: its working columns times its matrix of `mixtures`."""
    found = []
    for term, mixture in zip(solution.structure.terms, mixtures, strict=True):
        values, width = term.values(block).T @ mixture, mixture.shape[1]
        columns = block.groups[term.grouping][:, None] * width + np.arange(width)
        entries = values.ravel(), columns.ravel(), np.arange(len(block) + 1) * width
        found.append(sparse.csr_array(entries, (len(block), term.groups * width)))
    return found


def reported_effects(solution: MixedSolution) -> list[Array]:
    """For each term, the modes of its working columns' effects: a row a group."""
    factors = solution.structure.factors
    found = {term: f.of(solution.effects)[place].T for f in factors for term, place in f.terms.items()}
    return [found[term] for term in sorted(found)]


def rows_expanded(family: Any, block: Block, eta: Array, variance: float) -> list[Array]:
    """Each row's log-density, score and curvature, from the density as SymPy has differentiated it."""
    derived = derived_for(family, block)
    values = derived.values(block, derived.within_reach(block.y, eta), family.overdispersion or variance)
    parts = derived.logdensity, derived.score, derived.observed
    return [scaled(derived.each(part, values), block.count) for part in parts]


def restricted_constant(solution: MixedSolution) -> float:
    """What turns a restricted likelihood of the working columns into that of the formula's."""
    basis = solution.model.basis
    return float(np.linalg.slogdet(np.delete(basis.to_design, basis.aliased, axis=0))[1])
