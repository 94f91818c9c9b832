"""A log-density, taken for one observation or for a whole sample, as the claims about it require."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from linstat.core.errors import FormulaError, suggestion
from linstat.design.language.expression import Node
from linstat.design.notation.logdensity import logged
from linstat.design.notation.trees import call, is_call, names_in, subscripted
from linstat.verification.user.marked import Reading, setting
from linstat.verification.user.numeric.arithmetic import PRECISE, Assignment, TooLarge, Undefined
from linstat.verification.user.numeric.domain import Domain, kinks
from linstat.verification.user.numeric.evaluation import Namespace
from linstat.verification.user.numeric.operations import Evaluator
from linstat.verification.user.numeric.shapes import SCALAR, UNNAMED_SIZE, ShapeError
from linstat.verification.user.problem import Problem, has_reduction, require_known, upper_limit

_USUAL_OUTCOMES = ("y", "Y", "x", "X", "k", "t", "z")


def read_density(problem: Problem, given: object) -> Node:
    """The log-density as written. The problem learns what its names stand for."""
    written = logged(problem.parse(given))
    raw = problem.definitions.written_out(written)
    used = names_in(raw)
    problem.known |= set(used)
    if not problem.has_matrices and not has_reduction(raw):
        _learn_spellings(problem, used)
    reached = {word for each in used for word in (each, each.rpartition("_")[0])}
    reached |= {word.upper() for word in reached if word.upper() in problem.declared}
    for word in problem.names:
        if word not in reached:
            raise FormulaError(
                f"wrt names {word!r}, which is not in the log-density. {suggestion(word, used)}"
            )
    require_known(problem.conditions, reached)
    return written


def _learn_spellings(problem: Problem, used: list[str]) -> None:
    """In one observation's log-density, x_i is just x, and claims may write it x, x_i, X or X_i."""
    problem.literal |= {word for word in used if subscripted(word)[1] != "i" or word in problem.names}
    assumed = names_in(*(side for each in problem.conditions for side in (each.left, each.right)))
    for word in (word for word in used + assumed if word not in problem.names):
        base = word[:-2] if word.endswith("_i") and word[:-2] not in used else word
        problem.known.add(base)
        spellings = {word, f"{base}_i", base.swapcase(), f"{base.swapcase()}_i"}
        taken = {*used, *problem.names, *problem.definitions.bodies} - {word}
        problem.aliases |= dict.fromkeys(spellings - taken - {base, "N"}, base)


class Likelihood:
    """A log-density with its names' shapes, and the points at which it can be tried.

    Args:
        claims: As written. If they sum over a sample, so does a log-density of one observation.
        estimating: Whether they are estimators, which belong to a sample even if they hold no sum.
    """

    def __init__(
        self, problem: Problem, density: Node, claims: Sequence[Node], seed: int, estimating: bool = False
    ) -> None:
        self.problem, self.expansion = problem, problem.expansion(density)
        self.tree, self.claims = self.expansion.tree, [problem.plain(claim) for claim in claims]
        self.conditions = problem.assumed(self.expansion)
        trees = [self.tree, *(side for each in self.conditions for side in (each.left, each.right))]
        own = names_in(*trees)
        self.data = [word for word in own if word not in problem.names and not word.startswith("entry_")]
        if estimating and not self.data:
            raise FormulaError(
                "The log-density holds no data. Give its support with assume, as in 0 < x < theta."
            )
        self.is_of_one = not problem.has_matrices and not has_reduction(self.tree)
        used = set(names_in(*self.claims))
        sample = upper_limit(self.tree, *self.claims) or ("N" if "N" in used - set(own) else "n")
        observed: dict[str, str] = {}
        speaks_of_sample = has_reduction(*self.claims) or sample in used - set(own)
        is_all_the_data = "n" in own or len(used & set(self.data)) > 1  # as a binomial's y/n takes it to be
        if not self.is_of_one:
            observed = problem.observed_in([self.tree, *self.claims], sample)
            sample = sample if observed or not problem.has_matrices else ""
        elif speaks_of_sample or (estimating and not is_all_the_data):
            sample = UNNAMED_SIZE if sample in own else sample
            observed = dict.fromkeys(self._observed(density, sample, estimating), sample)
            self.tree, self.is_of_one = call("sum", self.tree), False
        else:
            sample = ""
        self.scope = problem.scope(trees, observed, sample)
        self.data = [word for word in self.scope.declared if word not in problem.names]
        require_real(self.tree, self.scope)
        self.term = self.scope.term(self.tree)
        self.is_summed = self.term.shape.is_vector
        if self.is_summed:
            self.tree = call("sum", self.tree)
            self.term = self.scope.term(self.tree)
        if self.term.shape != SCALAR:
            raise ShapeError(f"A log-density is a number, and this one is {self.term.shape}.")
        self.domain = Domain(self.scope, self.conditions, seed)

    def _observed(self, density: Node, sample: str, estimating: bool) -> list[str]:
        """The names of one observation's log-density that differ from one observation to the next."""
        problem, used = self.problem, names_in(*self.claims)
        found = set(problem.observed_in(self.claims, sample))
        outcomes = self.outcomes(avoided=() if estimating else used)
        if self.expansion.outcomes or not found or outcomes[:1] == ["y"]:
            found |= set(outcomes)
        written = names_in(problem.definitions.written_out(density))
        found |= {word.removesuffix("_i") for word in written if word.endswith("_i")}
        # A flag, such as one for censoring, varies even if the claim has forgotten it.
        found |= {each.left.value for each in self.conditions if each.relation == "in"} - set(used)
        return [word for word in self.data if word in found and word not in problem.declared]

    def outcomes(self, avoided: Collection[str] = ()) -> list[str]:
        """The random names: those of named densities, or y, or the likeliest that is not `avoided`."""
        named = [[subscripted(word)[0] for word in names_in(tree)] for tree in self.expansion.outcomes]
        found = [
            word
            for words in named
            for word in likeliest_outcomes([each for each in words if each in self.data], avoided)
        ]
        return list(dict.fromkeys(found)) or likeliest_outcomes(self.data, avoided)

    def build(self, tree: Node) -> Evaluator:
        plain = self.problem.plain(tree)
        return self.scope.term(plain)

    def points(self, count: int, tame: bool = False) -> list[Assignment]:
        """Some lie on each side of every kink, and none on one. Those with no negative value come first."""
        found = list(self.domain.points([self.term], count, tame))
        if not tame:
            found += self.domain.across_kinks(found, [self.tree, *self.claims], [self.term])
        return sorted((point for point in found if not self._is_on_kink(point)), key=self.domain.has_negative)

    @cached_property
    def kinks(self) -> list[Node]:
        """Those that move with the parameters."""
        return [kink for kink in kinks(self.tree) if self.scope.base_names(kink) & set(self.problem.names)]

    def _is_on_kink(self, point: Assignment) -> bool:
        with suppress(Undefined, FormulaError):
            return any(not np.all(self.scope.term(kink).at(point)) for kink in self.kinks)
        return False

    def reading(self) -> Iterator[Reading]:
        observed = [word for word in self.data if word in self.scope.observed]
        same = [word for word in self.data if word not in observed and not self.problem.has_matrices]
        yield from setting(self.problem, self.conditions, observed, same)
        if self.is_summed:
            yield Reading("sample", "the log-likelihood is the sum of the log-density's entries")


def likeliest_outcomes(words: Sequence[str], avoided: Collection[str] = ()) -> list[str]:
    """By the usual letters. Numbered names, such as y1 and y2, are one outcome together."""

    def stem(word: str) -> str:
        return word.rstrip("0123456789_")

    def rank(word: str) -> tuple[bool, int]:
        return word in avoided and stem(word) != "y", (*_USUAL_OUTCOMES, stem(word)).index(stem(word))

    first = min(words, key=rank, default="")
    return [word for word in words if word == first or (word != stem(word) == stem(first) != first)]


def require_real(tree: Node, scope: Namespace) -> None:
    """Refuse a part without names that has no value, such as 1/0 or 9^9^9."""
    for node in tree.walk():
        divisor = node.args[1] if node.is_operator("/") else None
        for part in (node, divisor):
            if part is None or part.kind not in ("operator", "call", "number") or names_in(part):
                continue
            if any(
                is_call(each, "sum", "prod", "mean", "eye", "ones", "diag", "diff") for each in part.walk()
            ):
                continue
            try:
                if scope.term(part).at(Assignment({}, PRECISE)) == 0 and part is divisor:
                    raise Undefined
            except TooLarge:
                raise node.error("This is too large to work with. Put a name in its place.") from None
            except Undefined:
                raise node.error("This is not a real number.") from None
