"""Whether the rows can tell a model's variances apart, judged from the cross-products before any search."""

from itertools import combinations

import numpy as np

from linstat.core.types import Array
from linstat.solvers.linear import root_of
from linstat.solvers.mixed.gaussian import MixedSums, group_grams
from linstat.solvers.mixed.space import Gradients, Space, eigen
from linstat.solvers.mixed.structure import GroupingFactor, Structure

NEGLIGIBLE = 1e-10


class Unidentified(Exception):
    """Some variances have no estimate. `terms` are numbers, and `column` is one of the first term's."""

    def __init__(self, cause: str, *terms: int, column: int = 0) -> None:
        self.cause, self.terms, self.column = cause, terms, column


def require_identified(sums: MixedSums, structure: Structure, nobs: int, has_noise: bool) -> tuple[int, ...]:
    """Raise `Unidentified`, or give the number of each factor's groups that have rows.

    Args:
        has_noise: Whether each row has a variance of its own that an effect a row could not be told from.
    """
    grams, factors = group_grams(sums, structure), structure.factors
    counts = tuple(int(np.count_nonzero(np.trace(gram))) for gram in grams)
    fixed = root_of(sums.fixed[:-1, :-1]).T @ sums.cross[:-1]
    for factor, gram, count in zip(factors, grams, counts, strict=True):
        for term, place in factor.terms.items():
            if count < 2:
                raise Unidentified("one level", term)
            if has_noise and count * (width := place.stop - place.start) >= nobs:
                raise Unidentified("a level a row" if width == 1 else "too many effects", term)
        if factor.width > 1:
            _require_varying_slopes(structure, factor, gram)
            _require_distinct(structure, factor, gram)
        taken = np.einsum("cjg,cjg->j", factor.of(fixed), factor.of(fixed)) / np.einsum("jjg->j", gram)
        for term, place in factor.terms.items():
            if taken[place].max() > 1 - NEGLIGIBLE:
                raise Unidentified("fixed too", term)
    _require_different_groups(sums, structure, counts)
    return counts


def _intercept(structure: Structure, factor: GroupingFactor) -> int | None:
    """The term among a factor's whose first column is constant."""
    own = {number: structure.terms[number] for number in factor.terms}
    return next((number for number, term in own.items() if term.is_intercept), None)


def _require_varying_slopes(structure: Structure, factor: GroupingFactor, gram: Array) -> None:
    if (intercept := _intercept(structure, factor)) is None:
        return
    ones = factor.terms[intercept].start
    sizes = np.where(gram[ones, ones] > 0, gram[ones, ones], 1)
    within = gram.sum(axis=2) - (gram[ones] / sizes) @ gram[ones].T
    for number, place in factor.terms.items():
        term, own = structure.terms[number], within[place, place]
        if term.basis is None:
            if not term.is_intercept and own[0, 0] < 1e-14 * gram[place.start, place.start].sum():
                raise Unidentified("constant slope", number)
            continue
        columns = np.linalg.solve(term.whiten, term.basis.from_design)[int(number == intercept) :]
        own = own[1:, 1:] if number == intercept else own
        for column in range(int(term.layout.intercept), term.width):
            slope = columns[:, column]
            if slope @ own @ slope < NEGLIGIBLE * (slope @ slope) * gram[ones, ones].sum():
                raise Unidentified("constant slope", number, column=column)


def _require_distinct(structure: Structure, factor: GroupingFactor, gram: Array) -> None:
    """Each of a factor's parameters must change the marginal covariance in a way of its own."""
    space = Space(np.zeros(0), tuple(term.width for term in structure.terms), ())
    gradients, place = Gradients(structure, space), structure.factors.index(factor)
    blocks = [
        gram if other is factor else np.zeros((other.width, other.width, 1)) for other in structure.factors
    ]
    own = gradients.places[place]
    bends, axes = eigen(gradients.information(blocks)[np.ix_(own, own)])
    if bends[0] < 1e-13 * bends[-1]:
        moving = own[np.abs(axes[:, 0]) > 1e-6]
        spans = {term: space.spans[term] for term in factor.terms}
        raise Unidentified(
            "overlap", *(t for t, s in spans.items() if ((s.start <= moving) & (moving < s.stop)).any())
        )


def _require_different_groups(sums: MixedSums, structure: Structure, counts: tuple[int, ...]) -> None:
    factors, skipped = structure.factors, structure.factors[0].span.stop
    for a, b in combinations(range(len(factors)), 2):
        terms = [_intercept(structure, factors[which]) for which in (a, b)]
        if counts[a] != counts[b] or terms[0] is None or terms[1] is None:
            continue
        rows, columns = (
            factor.span.start + factor.terms[term].start * factor.groups + np.arange(factor.groups)  # type: ignore[index]
            for factor, term in zip((factors[a], factors[b]), terms, strict=True)
        )
        shared = sums.effects.coupling[rows] if a == 0 else sums.effects.rest[rows - skipped]  # type: ignore[index]
        if (shared[:, columns - skipped] != 0).sum() == counts[a]:
            raise Unidentified("same groups", terms[0], terms[1])
