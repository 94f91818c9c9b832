"""Whether one model is a special case of another, judged by what their columns span."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.inference.distributions import joint_test
from linstat.inference.estimate import Estimate
from linstat.inference.testing.restriction import Restriction, Test, test, why_wald_only
from linstat.solvers.linear import root_of
from linstat.solvers.solution import GlmSolution


def reduction(small: Estimate, small_rows: Rows, large: Estimate, rows: Rows) -> Restriction | None:
    """The restriction that turns the large model's columns into the small one's, or None if there is none."""
    inner, outer = small.solution.model, large.solution.model
    if small.design.layout.absorbed != large.design.layout.absorbed:
        return None
    inner, outer = inner.unprojected, outer.unprojected
    same_rows = _same_rows(small, small_rows, large)
    if same_rows is None or any(a.rank > b.rank for a, b in zip(inner.bases, outer.bases, strict=True)):
        return None
    firsts = {outer.bases[part]: outer.owners.index(part) for part in outer.owners}

    def of(block: Block) -> tuple[int, dict[int, tuple[Array, Array, Array]]]:
        other, sums = same_rows(block), {}
        wide, narrow = outer.each(outer.design_matrix(block)), inner.each(inner.design_matrix(other))
        for k in firsts.values():
            columns = narrow[k].array()
            weighted = scaled(columns, block.mass)
            sums[k] = (
                wide[k].gram(block.mass),
                wide[k].back(weighted),
                np.einsum("ij,ij->j", columns, weighted),
            )
        offsets = [0 if offset is None else offset for offset in (block.offset, other.offset)]
        return int(not np.allclose(offsets[0], offsets[1], rtol=1e-12, atol=1e-12)), sums

    offsets_differ, sums = rows.sum(of, cells=max(basis.rank for basis in inner.bases))
    held = {}
    for basis, k in firsts.items():
        gram, cross, squares = sums[k]
        root = root_of(gram)
        inside = root.T @ cross
        if offsets_differ or ((inside**2).sum(axis=0) < (1 - 1e-10) * squares).any():
            return None
        outside = np.linalg.qr(inside, mode="complete")[0][:, len(squares) :]
        held[basis] = np.linalg.solve(root.T, outside).T
        if inner.bases[outer.owners[k]].has_constant:
            held[basis][:, 0] = 0  # exactly, or a distant origin of the response would leak into the test
    return Restriction.of(large.solution, outer.diagonal(lambda basis: held.get(basis, np.zeros((0, 0)))))


def nested_test(small: Estimate, large: Estimate, held: Restriction, rows: Rows) -> tuple[Test, str]:
    """The test of the small model within the large, and its method."""
    less, more = small.solution, large.solution
    if why_wald_only(large) or more.is_least_squares:
        return test(large, held, None, None, "wald"), "wald"
    if more.model.firth:  # the two penalties differ, so the small model is fitted again under the large one's
        return test(large, held, None, rows, "lr"), "lr"
    gain = 2 * (more.loglik - less.loglik)
    if isinstance(less, GlmSolution) and isinstance(more, GlmSolution) and more.model.family.has_dispersion:
        gain = less.deviance - more.deviance
    gain = max(gain, 0.0)
    return Test(held.size, *joint_test(gain / more.dispersion, held.size, large.covariance.df), gain), "lr"


def overdispersion_test(poisson: Estimate, negative_binomial: Estimate) -> Test:
    """α = 0 is the edge of its range, so the statistic is zero half of the time and chi-square otherwise."""
    gain = max(2 * (negative_binomial.solution.loglik - poisson.solution.loglik), 0.0)
    return Test(1, gain, joint_test(gain, 1, np.inf)[1] / 2 if gain > 1e-9 else 1.0, gain)


def _same_rows(small: Estimate, small_rows: Rows, large: Estimate) -> Callable[[Block], Block] | None:
    """A way from a block of the large model's rows to the same rows as the small model sees them."""
    if small_rows.parts.in_memory:
        return lambda block: small_rows.take(block.position)
    design, known = small.design, large.design.variables
    same_offset = all(
        getattr(design.roles, r) == getattr(large.design.roles, r) for r in ("offset", "exposure")
    )
    if not same_offset or any(known.get(name) != variable for name, variable in design.variables.items()):
        return None
    return lambda block: replace(
        block,
        layout=design.layout,
        columns=design.evaluate({name: block.columns[name] for name in design.variables}),
    )
