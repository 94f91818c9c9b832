"""A typed log-density as a function of columns and linear predictors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linstat.core.types import Array
from linstat.design.language.expression import COMPARISONS, Node
from linstat.design.notation.logdensity import ExpandedTree, read_logdensity
from linstat.design.notation.trees import is_call, names_in, rewritten, subscripted, with_args
from linstat.design.notation.trees import name as name_node
from linstat.likelihood.row import Expansion, Part
from linstat.likelihood.typed.jets import Program, zero_wins
from linstat.likelihood.typed.terms import Term, term_of

INVERSE_LINKS = {"log": "exp", "logit": "expit", "probit": "Phi"}


def read(text: str, where: str, known: Sequence[str]) -> ExpandedTree:
    """Its tree, in which y_i is y, and a named density is zero outside its support."""

    def plain(node: Node) -> Node:
        base, index = subscripted(node.value)
        is_row = node.kind == "name" and index == "i" and node.value not in known and base in known
        return name_node(base) if is_row else node

    found = read_logdensity(text, known, where, guarded=True)
    return ExpandedTree(
        rewritten(found.tree, plain), outcomes=[rewritten(each, plain) for each in found.outcomes]
    )


@dataclass(frozen=True)
class LogDensity:
    """`y` has a column for each of `columns`, and `eta` one for each parameter.

    >>> poisson = LogDensity("y*log(m) - m", "", (Part("m", "log"),), ("y",))
    >>> [each.item() for each in poisson.expand(np.array([[3.0]]), np.zeros((1, 1)))]
    [1.0, 2.0, 1.0]
    """

    text: str
    where: str
    parameters: tuple[Part, ...]
    columns: tuple[str, ...]
    """The response first."""

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Of the parameters."""
        return tuple(part.name for part in self.parameters)

    @cached_property
    def tree(self) -> Node:
        return read(self.text, self.where, self.names + self.columns).tree

    @cached_property
    def plain_tree(self) -> Node:
        """Without the conditions that every row of a fit meets. Only a mixture's components need theirs."""
        return _unguarded(self.tree, self.columns[0], in_mixture=False)

    @cached_property
    def program(self) -> Program:
        leaves: dict[str, Term] = {name: ("column", j) for j, name in enumerate(self.columns)}
        for k, part in enumerate(self.parameters):
            is_linked = part.link in INVERSE_LINKS
            leaves[part.name] = (INVERSE_LINKS[part.link], ("eta", k)) if is_linked else ("eta", k)
        return Program(term_of(self.tree, leaves))

    @cached_property
    def kinked(self) -> tuple[str, ...]:
        """The parameters in which it may have a corner or a jump."""
        return tuple(name for name in self.names if name in _kinked(self.tree))

    def __call__(self, columns: Sequence[Any] | Array, eta: Sequence[Any] | Array) -> Array:
        """Its values at arrays that broadcast. Where it is undefined, the density is zero."""
        value = self.program.run(columns, eta).value
        if np.isnan(value).any():
            value = self.program.run(columns, eta, times=zero_wins).value
        return np.where(value < np.inf, value, -np.inf)

    def expand(self, y: Array, eta: Array) -> Expansion:
        y = y.reshape(len(y), len(self.columns))
        found = self._expand(y, eta)
        with np.errstate(all="ignore"):
            if not np.isfinite(sum(each.sum() for each in found)):  # the careful product is slower
                again = ~np.isfinite(found.loss + found.score.sum(axis=1) + found.curvature.sum(axis=(1, 2)))
                for each, mended in zip(
                    found, self._expand(y[again], eta[again], times=zero_wins), strict=True
                ):
                    each[again] = mended
        return found

    def _expand(self, y: Array, eta: Array, **options: Any) -> Expansion:
        n, m = eta.shape
        # What depends on a constant parameter alone, such as lgamma(nu/2), is then computed once.
        predictors = [each[0] if n and (each == each[0]).all() else each for each in eta.T]
        jet = self.program.run(y.T, predictors, differentiate=True, **options)
        loss, score, curvature = np.zeros(n), np.zeros((m, n)), np.zeros((m, m, n))
        loss -= jet.value
        for key, values in jet.derivatives.items():
            if len(key) == 1:
                score[key] = values
            else:
                curvature[key] = curvature[key[::-1]] = -values
        return Expansion(loss, score.T, curvature.transpose(2, 0, 1))


def _unguarded(node: Node, response: str, in_mixture: bool) -> Node:
    last = node.args[-1] if node.is_operator("+") else node
    if is_call(last, "support") and not (in_mixture and response in names_in(last)):
        return _unguarded(node.args[0], response, in_mixture)
    in_mixture |= node.is_operator("+") and any(map(_has_density_factor, node.args))
    return with_args(node, *(_unguarded(arg, response, in_mixture) for arg in node.args))


def _has_density_factor(node: Node) -> bool:
    return is_call(node, "exp") or (node.is_operator("*", "/") and any(map(_has_density_factor, node.args)))


def _kinked(node: Node) -> set[str]:
    if is_call(node, "support"):
        return set()
    if is_call(node, "abs", "sign", "max", "min") or node.is_operator(*COMPARISONS, "="):
        return set(names_in(node))
    return set().union(*map(_kinked, node.args))
