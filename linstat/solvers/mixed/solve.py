"""The maximum of a mixed model's marginal likelihood on some rows."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any, NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.layout import Layout
from linstat.core.rows import Rows
from linstat.core.system.threads import single_threaded_blas
from linstat.core.types import Array
from linstat.likelihood.counts import Poisson
from linstat.likelihood.family import ScalarFamily
from linstat.solvers.columns.aliasing import survey
from linstat.solvers.columns.basis import Basis
from linstat.solvers.columns.centring import OutOfRange
from linstat.solvers.glm.solve import TooFewRows, solve_glm
from linstat.solvers.linear import root_of
from linstat.solvers.mixed.ascent import Marginal, VariancePeak, ascend
from linstat.solvers.mixed.gaussian import GaussianMarginal, gather
from linstat.solvers.mixed.identification import Unidentified, require_identified
from linstat.solvers.mixed.quadrature import QuadratureMarginal, correction
from linstat.solvers.mixed.solution import LaplaceError, MixedSolution
from linstat.solvers.mixed.structure import Structure, TermColumns
from linstat.solvers.model import GlmModel
from linstat.solvers.newton import Stalled

THREADED_FROM = 500
"""Dense effects from which factoring them is worth BLAS's threads."""
RIVALS_BELOW = 5_000
"""Rows. With more, a likelihood has one peak in practice."""
NODES = (7, 15, 31, 63, 127)
"""Those that are tried in turn, where Laplace's approximation will not do."""
ENDLESS_SD = 100.0
"""On the link's scale. A search that passes it is on its way to infinity."""


class WantedTerm(NamedTuple):
    """Effects that may be correlated with each other, and with no others."""

    grouping: str
    groups: int
    layout: Layout
    column: int | None
    """The one column of the layout that it has, or None for all."""


def solve_mixed(
    rows: Rows, family: ScalarFamily, wanted: Sequence[WantedTerm], nobs: int, reml: bool, nodes: int | None
) -> MixedSolution:
    """With `nodes` None, quadrature replaces Laplace's approximation where it can and that matters.

    Raises `Unidentified`, or what `solve_glm` does.
    """
    sizes = [term.groups * (term.layout.width if term.column is None else 1) for term in wanted]
    with single_threaded_blas() if sum(sizes) - max(sizes) < THREADED_FROM else nullcontext():
        if family.is_least_squares:
            return _gaussian(rows, family, wanted, nobs, reml)
        return _generalised(rows, family, wanted, nobs, nodes)


def _gaussian(
    rows: Rows, family: ScalarFamily, wanted: Sequence[WantedTerm], nobs: int, reml: bool
) -> MixedSolution:
    found = survey(rows)
    basis, gram, total = found.basis, found.moments.gram, found.norms[0] ** 2
    if nobs <= basis.rank:
        raise TooFewRows(basis.rank)
    root = root_of(gram)
    least_squares = root @ (found.moments.cross @ root)
    least_squares[:1] += found.centre
    structure = _structure(rows, wanted, total, nobs, {rows.layout: (basis, gram)})
    sums = gather(rows, basis, structure, least_squares)
    counts = require_identified(sums, structure, nobs, has_noise=True)
    if not sums.fixed[-1, -1] > 1e-26 * (found.moments.square + total * found.centre**2):
        raise Unidentified("exact")
    marginal = GaussianMarginal(sums, structure, nobs, reml)
    start = marginal.start()
    try:
        peak = _highest(marginal, start, rows.size)
    except Stalled:
        far = marginal(start * (1e9 / start.max())).details
        if far is None or far.variance * nobs < 1e-7 * sums.fixed[-1, -1]:
            raise Unidentified("exact") from None
        raise
    details, observed = peak.at.details, peak.observed
    if details.variance * nobs < 1e-13 * sums.fixed[-1, -1]:
        raise Unidentified("exact")
    assert observed is not None
    gamma = least_squares + details.shift
    # The restricted likelihood depends on the scale of the fixed columns, and is given for the formula's.
    rescaled = np.linalg.slogdet(np.delete(basis.to_design, basis.aliased, axis=0))[1] if reml else 0.0
    return MixedSolution(
        **_shared(GlmModel(family, basis), structure, marginal, peak, gamma, gram / nobs),
        information=details.information,
        loglik=float(rescaled - peak.at.loss),
        nobs=nobs,
        variance=details.variance,
        reml=reml,
        nodes=1,
        effects=details.effects,
        counts=counts,
        slopes=observed.slopes(lambda at: at.details.variance * np.linalg.inv(at.details.information)),
        mean=float(found.centre + found.moments.cross[0] / total) if basis.has_constant else np.nan,
    )


def _generalised(
    rows: Rows, family: ScalarFamily, wanted: Sequence[WantedTerm], nobs: int, nodes: int | None
) -> MixedSolution:
    pooled, block = solve_glm(rows, Poisson() if family.nuisance else family, nobs), rows.whole()
    basis, mass = pooled.model.basis, scaled(np.ones(len(block)), block.mass)
    structure = _structure(rows, wanted, total := mass.sum(), total, {})
    sums = gather(rows, basis, structure, np.zeros(basis.rank))
    is_binary = family.name == "binomial" and (block.trials is None or block.trials.max() == 1)
    counts = require_identified(sums, structure, nobs, has_noise=is_binary)
    if family.name == "binomial":
        _require_mixed_outcomes(block, structure)
    marginal = QuadratureMarginal(block, family, basis, pooled.sizes, structure)
    matrices = [np.eye(width) * 0.5 / width for width in marginal.space.widths]
    marginal.nodes, error = nodes or 1, None
    peak = _highest(marginal, marginal.space.pack(pooled.gamma, matrices), rows.size)
    if marginal.nodes == 1:
        error = _laplace_error(marginal, peak)
        if nodes is None and error.is_material and marginal.space.widths[: len(wanted)] == (1,):
            peak = _by_quadrature(marginal, peak)
    for term, matrix in enumerate(marginal.space.matrices(peak.point)[: len(wanted)]):
        if np.trace(matrix) > ENDLESS_SD**2:
            raise Unidentified("separated groups", term)
    model, free = GlmModel(marginal.family_at(peak.point), basis), basis.rank
    shared = _shared(model, structure, marginal, peak, peak.point[:free], sums.fixed[:-1, :-1] / total)
    return MixedSolution(
        **shared,
        information=np.linalg.inv(shared["spread"][:free, :free]),
        loglik=-peak.at.loss,
        nobs=nobs,
        variance=1.0,
        reml=False,
        nodes=marginal.nodes,
        effects=peak.at.details.effects + peak.at.details.left,
        counts=counts,
        slopes=None,
        mean=float(mass @ block.y / total),
        laplace_error=error,
    )


def _shared(
    model: GlmModel,
    structure: Structure,
    marginal: Marginal,
    peak: VariancePeak,
    gamma: Array,
    moments: Array,
) -> dict[str, Any]:
    """The fields that both kinds of model fill alike. `moments` are the working columns' mean products."""
    first = int(model.basis.has_constant)
    slopes, means = gamma[first:], moments[0, 1:] / np.sqrt(moments[0, 0]) if first else np.zeros(len(gamma))
    return {
        "model": model,
        "gamma": gamma,
        "beta": model.to_design @ gamma,
        "sizes": np.sqrt(moments.diagonal()),
        "structure": structure,
        "space": marginal.space,
        "point": peak.point,
        "effect_covariances": tuple(np.array(each) for each in peak.at.details.elimination.covariances()),
        "spread": peak.covariance(marginal.space),
        "explained": float(slopes @ moments[first:, first:] @ slopes - (means @ slopes) ** 2),
        "steps": peak.steps,
        "distance": peak.distance,
    }


def _structure(
    rows: Rows,
    wanted: Sequence[WantedTerm],
    total: float,
    norm: float,
    known: dict[Layout, tuple[Basis, Array]],
) -> Structure:
    """Working columns whose weighted squares sum to `norm`. `total` is the sum of the weights."""
    terms = []
    for number, (grouping, groups, layout, column) in enumerate(wanted):
        if layout.intercept and (column == 0 or not layout.terms):
            terms.append(TermColumns(grouping, groups, layout, None, np.full((1, 1), np.sqrt(norm / total))))
            continue
        if layout not in known:
            try:
                found = survey(rows.map(lambda part: part, layout))
            except OutOfRange:
                raise Unidentified("out of range", number) from None
            known[layout] = found.basis, found.moments.gram
        basis, gram = known[layout]
        if len(basis.aliased) and column in (None, *basis.aliased):
            raise Unidentified("aliased", number, column=int(basis.aliased[0]) if column is None else 0)
        if column is None:
            terms.append(TermColumns(grouping, groups, layout, basis, root_of(gram / norm)))
        else:
            own = basis.from_design[:, column]
            whiten = np.full((1, 1), np.sqrt(norm / (own @ gram @ own)))
            terms.append(TermColumns(grouping, groups, layout, None, whiten, column))
    return Structure(tuple(terms))


def _highest(marginal: Marginal, start: Array, rows: int) -> VariancePeak:
    """Where few groups leave a variance in doubt there may be a second peak, so other starts are tried."""
    space, best = marginal.space, ascend(marginal, start)
    if rows > RIVALS_BELOW or not _is_doubtful(marginal, best):
        return best
    free, count = best.point[: len(space.units)], len(space.widths)
    sizes = [np.full(count, 0.0), np.full(count, 30.0), *(30.0 * np.eye(count) if count > 1 else ())]
    starts = [
        [size * np.eye(width) for size, width in zip(each, space.widths, strict=True)] for each in sizes
    ]
    found = space.matrices(best.point)
    for term, (variances, axes) in enumerate(space.spectra(best.point)):
        if len(variances) > 1:  # all of a term's variance on another axis
            lines = [axes[:, -1], (axes[:, 0] + axes[:, -1]) / 2, (axes[:, 0] - axes[:, -1]) / 2]
            size = variances.sum() + 1
            starts += [[*found[:term], size * np.outer(v, v), *found[term + 1 :]] for v in lines]
    for matrices in starts:
        with suppress(Stalled):
            rival = ascend(marginal, space.pack(free, matrices), roughly=0.01)
            if rival.at.loss < best.at.loss - 1e-7:
                best = ascend(marginal, rival.point, rival.learnt)
    return best


def _is_doubtful(marginal: Marginal, peak: VariancePeak) -> bool:
    """Whether some variance is within two standard errors of zero."""
    space, covariance = marginal.space, peak.covariance(marginal.space)
    for span, width, (variances, axes) in zip(
        space.spans, space.widths, space.spectra(peak.point), strict=True
    ):
        along = space.entries(np.outer(axes[:, -1], axes[:, -1]))
        if variances[-1] ** 2 <= (2.25 if width > 1 else 4) * along @ covariance[span, span] @ along:
            return True
    return False


def _laplace_error(marginal: QuadratureMarginal, peak: VariancePeak) -> LaplaceError:
    """By one Newton step on the likelihood as quadrature gives it."""
    space, covariance = marginal.space, peak.covariance(marginal.space)
    move, free = -covariance @ correction(marginal, peak.point, peak.at.details, 5)[1], len(space.units)
    coefficients = np.sqrt(move[:free] @ np.linalg.solve(covariance[:free, :free], move[:free]))
    changes = [0.0]
    for span, width in list(zip(space.spans, space.widths, strict=True))[: len(marginal.structure.terms)]:
        trace = space.entries(np.eye(width))
        if abs(shift := trace @ move[span]) > 0.2 * np.sqrt(trace @ covariance[span, span] @ trace) + 1e-12:
            changes.append(np.sqrt(max(1 + shift / (trace @ peak.point[span]), 0)) - 1)
    return LaplaceError(float(coefficients), float(max(changes, key=abs)))


def _by_quadrature(marginal: QuadratureMarginal, peak: VariancePeak) -> VariancePeak:
    """With enough nodes that twice as many would move no estimate by a thousandth of a standard error."""
    for marginal.nodes in NODES:
        peak = ascend(marginal, peak.point)
        here, finer = (
            correction(marginal, peak.point, peak.at.details, n)
            for n in (marginal.nodes, 2 * marginal.nodes + 1)
        )
        change = finer[1] - here[1]
        if change @ peak.covariance(marginal.space) @ change < 1e-6:
            break
    return peak


def _require_mixed_outcomes(block: Block, structure: Structure) -> None:
    """If no group has both outcomes, the larger its effects, the better they fit."""
    for number, term in enumerate(structure.terms):
        codes = block.groups[term.grouping]
        events, others = np.bincount(codes, block.y), np.bincount(codes, 1 - block.y)
        if term.is_intercept and not (events * others).any():
            raise Unidentified("separated groups", number)


def marginal_of(solution: MixedSolution, rows: Rows) -> tuple[Marginal, Array]:
    """The likelihood that a solution maximises, with any σ² among its parameters, and the maximum there."""
    model, structure = solution.model, solution.structure
    if model.family.is_least_squares:
        sums = gather(rows, model.basis, structure, solution.gamma)
        gaussian = GaussianMarginal(sums, structure, solution.nobs, solution.reml, free_variance=True)
        return gaussian, np.append(np.log(solution.variance), solution.point)
    family: Any = model.family
    marginal = QuadratureMarginal(rows.whole(), family, model.basis, solution.sizes, structure)
    marginal.nodes = solution.nodes
    return marginal, solution.point
