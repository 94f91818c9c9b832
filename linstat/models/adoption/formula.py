"""A formula that gives the very columns that statsmodels fitted.

Its terms are the user's own, so that effects and tests by term make sense. A term that linstat cannot spell,
or would compute differently, is taken from statsmodels' design matrix instead.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linstat.core.errors import LinstatError
from linstat.core.types import Array
from linstat.design.dataset import prepare
from linstat.design.language.tokens import quote
from linstat.models.adoption.spelling import Spelling, coding_of, spell
from linstat.models.adoption.table import AdoptedTable

ABSENT = -1
_PLACEHOLDER = "row"


class TheirTerm(NamedTuple):
    factors: tuple[str, ...]
    """As Python source. Empty for a column of an array."""
    columns: range


class RightSide(NamedTuple):
    text: str
    variables: list[str]
    sources: Array
    """For each of linstat's columns, its place in statsmodels' design; `ABSENT` for one of zeros."""


@dataclass(frozen=True, eq=False)
class Translator:
    model: Any
    table: AdoptedTable

    def right_side(self) -> RightSide:
        terms, levels = _terms_of(self.model)
        ones = np.flatnonzero((self.model.exog == 1).all(axis=0))[:1].tolist()
        constant = [term for term in terms if not term.factors and list(term.columns) == ones]
        terms = [term for term in terms if term not in constant]
        alone = {term.factors[0]: term.columns for term in terms if len(term.factors) == 1}
        sources = dict.fromkeys(source for term in terms for source in term.factors)
        factors = {source: self._factor(source, levels.get(source), alone.get(source)) for source in sources}
        spelt = {term: _product([factors[source] for source in term.factors]) for term in terms}
        copied: dict[TheirTerm, Spelling] = {}
        while True:
            copied |= {term: self._copy(term) for term in terms if not spelt[term] and term not in copied}
            parts = [spelt[term] or copied[term] for term in terms]
            texts = [part.text for part in parts if part.text]
            text = " + ".join(texts if constant else ["0", *texts]) or "1"
            variables = [name for part in parts for name in part.variables]
            same, ours_empty = self._matches(Spelling(text, tuple(variables)))
            found = same.any(axis=0) | ~self.model.exog.any(axis=0)
            if found.all() and (same.any(axis=1) | ours_empty).all():
                return RightSide(text, variables, np.where(ours_empty, ABSENT, same.argmax(axis=1)))
            # Copying one term can change how the rest are coded, so they are then compared again.
            ours = [term for term in terms if spelt[term]]
            assert ours, "copied columns always match"
            spelt |= dict.fromkeys([term for term in ours if not found[term.columns].all()] or ours)

    def response(self, values: Array, name: str) -> Spelling:
        """The left side, whose source is `name`."""
        spelling = spell(name)
        if spelling and self._gives(spelling, values[:, None]):
            return spelling
        return _column(
            name
            if name in self.table.columns and self.table.holds(name, values)
            else self.table.add(name, values)
        )

    def _factor(self, source: str, levels: Sequence[Any] | None, columns: range | None) -> Spelling | None:
        """One factor of the terms. `columns` are those of its own term, if it has one."""
        if levels is not None:
            return self._categorical(source, levels)
        spelling = _column(source) if source in self.table.columns else spell(source)
        theirs = None if columns is None else self.model.exog[:, columns]
        if spelling and self._gives(spelling, theirs):
            return spelling
        if theirs is not None and theirs.shape[1] == 1:
            return _column(self.table.add(source, theirs[:, 0]))
        return None

    def _categorical(self, source: str, levels: Sequence[Any]) -> Spelling | None:
        def spelt(is_sorted: bool) -> Spelling | None:
            coding = coding_of(source, levels, self.model.exog_names, is_sorted)
            numbers = source in self.table.columns and not isinstance(levels[0], str | bool | np.bool_)
            return spell(f"Q({source!r})" if source in self.table.columns else source, coding, numbers)

        plain = spelt(is_sorted=True)
        if plain is None or not self._gives(plain, None):
            return None
        # linstat orders levels in its own way, as "9" before "10". Then the reference must be named.
        names = enumerate(self.model.exog_names)
        own = [place for place, name in names if name.startswith(f"{source}[") and "]:" not in name]
        own = [place for place in own if self.model.exog[:, place].any()]
        if self._matches(plain)[0][:, own].any(axis=0).all():
            return plain
        named = spelt(is_sorted=False)
        return named if named and self._gives(named, None) else None

    def _copy(self, term: TheirTerm) -> Spelling:
        """A term as a sum of the columns that statsmodels computed for it."""
        places = [place for place in term.columns if self.model.exog[:, place].any()]
        names = [self.table.add(str(self.model.exog_names[at]), self.model.exog[:, at]) for at in places]
        return Spelling(" + ".join(map(quote, names)), tuple(names))

    def _gives(self, spelling: Spelling, theirs: Array | None) -> bool:
        """Whether linstat can compute it for the rows used, and gets these columns if any are given."""
        if set(spelling.variables) <= self.table.columns.keys() - self.table.added:
            with suppress(LinstatError):
                ours = self._summaries(spelling._replace(text=f"0 + {spelling.text}"))
                return theirs is None or bool(_same(ours, _summarised(theirs)).any(axis=0).all())
        return False

    def _matches(self, right: Spelling) -> tuple[Array, Array]:
        """Which of linstat's columns (a row each) equal which of statsmodels', and which are all zeros."""
        ours = self._summaries(right)
        return _same(ours, _summarised(self.model.exog)), ours[1] == 0

    def _summaries(self, right: Spelling) -> Array:
        """Of the columns that linstat makes of a right side, in the rows used."""
        kept = self.table.kept
        data = {name: self.table.columns[name].array[kept] for name in right.variables}
        response = _PLACEHOLDER + "_" * max(map(len, data), default=0)
        data[response] = np.arange(len(kept), dtype=float)
        rows = prepare(f"{response} ~ {right.text}", pd.DataFrame(data, copy=False)).rows
        probe = _probe(len(kept))
        return rows.sum(lambda block: _summarised(block.matrix(), probe[block.position]))


def _probe(size: int) -> Array:
    return np.random.default_rng(0).uniform(-1, 1, size)


def _summarised(matrix: Array, probe: Array | None = None) -> Array:
    """Each column's product with a random vector, which tells it from any other, and its size."""
    return np.array([(_probe(len(matrix)) if probe is None else probe) @ matrix, np.abs(matrix).sum(axis=0)])


def _same(ours: Array, theirs: Array) -> Array:
    return (np.abs(ours[:, :, None] - theirs[:, None, :]) <= 1e-12 * theirs[1]).all(axis=0)


def _column(name: str) -> Spelling:
    return Spelling(quote(name), (name,))


def _product(factors: Sequence[Spelling | None]) -> Spelling | None:
    known = [factor for factor in factors if factor]
    if not known or len(known) < len(factors):
        return None
    return Spelling(":".join(f.text for f in known), tuple(name for f in known for name in f.variables))


def _terms_of(model: Any) -> tuple[list[TheirTerm], dict[str, Sequence[Any] | None]]:
    """The model's terms in the order in which they were written, and each factor's levels."""
    design: Any = getattr(model.data, "model_spec", None) or getattr(model.data, "design_info", None)
    if hasattr(design, "factor_infos"):  # patsy's
        levels = {factor.name(): info.categories for factor, info in design.factor_infos.items()}
        named = [
            ([factor.name() for factor in term.factors], span) for term, span in design.term_slices.items()
        ]
    elif hasattr(design, "encoder_state"):  # formulaic's
        levels = {source: state.get("categories") for source, (_, state) in design.encoder_state.items()}
        named = [
            ([factor.expr for factor in term.factors if factor.expr != "1"], span)
            for term, span in design.term_slices.items()
        ]
    else:
        levels, named = {}, []
    width = model.exog.shape[1]
    terms = [TheirTerm(tuple(sources), range(span.start, span.stop)) for sources, span in named]
    if sum(len(term.columns) for term in terms) != width:  # arrays, or a formula with `drop_cols`
        return [TheirTerm((), range(place, place + 1)) for place in range(width)], {}
    written = str(getattr(model, "formula", "")).partition("~")[2].replace(" ", "")

    def place(term: TheirTerm) -> tuple[int, list[int]]:
        return len(term.factors), sorted(written.find(source.replace(" ", "")) for source in term.factors)

    return sorted(terms, key=place), levels
