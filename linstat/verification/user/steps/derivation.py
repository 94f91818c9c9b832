"""What a derivation's chains mean: which lines define, which names are parameters, and what is maximised."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

from linstat.core.errors import FormulaError
from linstat.design.language.expression import Node
from linstat.design.notation.conditions import Condition
from linstat.design.notation.definitions import DefinedName, read_head
from linstat.design.notation.lexer import is_latex
from linstat.design.notation.trees import (
    call,
    is_call,
    name,
    names_in,
    number,
    operation,
    rewritten,
    subscripted,
)
from linstat.design.notation.vocabulary import FUNCTIONS, GREEK
from linstat.verification.user.numeric.calculus import Parameter
from linstat.verification.user.problem import (
    USUAL_DATA,
    Problem,
    as_parameter,
    as_tree,
    bare_names,
    has_reduction,
    without_hat,
)
from linstat.verification.user.steps.implied import (
    DENSITY_NAMES,
    LOGARITHMS,
    densities,
    implied_information,
    implied_likelihood,
)
from linstat.verification.user.steps.script import ScriptPiece, WrittenSteps

LIKELIHOODS = (*LOGARITHMS, "L", "lik", "J", "Q")
UNCHECKED = "Approximations and an estimator's moments are not checked."
_OF_AN_ESTIMATOR = re.compile(
    r"\b(?:Var|Cov|var|SE|se|Bias|MSE|Avar|E|V)\s*\}?\s*(?:_\S+?)?(?:\\left)?[(\[].*(?:hat|\u0302)"
)
_AT_AN_ESTIMATE = re.compile(r"\s*(?:\\right|\\[bB]igg?r?)?\s*(?:\||\\r?vert)\s*_\{.*(?:hat|\u0302).*\}$")


class Member(NamedTuple):
    """One expression of a chain."""

    line: int
    relation: str
    text: str
    tree: Node | None
    """As written, less any "+ const". None for what is not read, such as an estimator's variance."""
    has_constant: bool = False
    is_at_maximum: bool = False
    unread: str = UNCHECKED
    """Why it has no tree, if it has none."""


class Chain(NamedTuple):
    members: list[Member]
    defines: bool = False
    """Whether its first link is a definition."""


@contextmanager
def on_line(line: int) -> Iterator[None]:
    try:
        yield
    except FormulaError as error:
        raise FormulaError(f"Line {line}: {error}") from None


class Derivation:
    def __init__(self, script: WrittenSteps) -> None:
        settings, pieces = script.settings, [piece for chain in script.chains for piece in chain]
        latex = any(is_latex(piece.text) for piece in pieces)
        self.problem = problem = Problem.read(
            [], settings["wrt"], settings["shapes"], settings["where"], "", latex
        )
        heads = [self._head(chain) for chain in script.chains]
        self._learn_names(pieces, [head for head, _ in heads if head])
        self.chains = [Chain(self._members(chain)) for chain in script.chains]
        if not settings["wrt"]:
            problem.parameters = self._parameters([head for head, _ in heads if head])
        if len(problem.parameters) == 1 and not problem.has_matrices:
            self.chains = [Chain([self._primed(each) for each in members]) for members, _ in self.chains]
        problem.assume(settings["assume"])
        for word, support in script.supports.items():
            if GREEK.get(word, word) in problem.known - {"i", "j"}:
                with suppress(FormulaError):  # the reading shows what is assumed
                    problem.assume(support)
        self.givens = [members for members, _ in self.chains if self._is_given(members)]
        """Such as n = 10. The random samples cannot be made to fit them."""
        for place, (head, is_log) in enumerate(heads):
            self._define(place, head, is_log)
        for word in set(problem.definitions.arguments) - set(problem.definitions.bodies):
            del problem.definitions.arguments[word]
        self.chains = [
            chain
            for chain in self.chains
            if chain.members not in self.givens and not self._is_assumption(chain)
        ]
        used = names_in(*self.trees)
        if "sigma" in used and "sigma" not in problem.definitions.bodies:
            problem.conditions.append(Condition(name("sigma"), ">", number(0)))
        for word in ("x", "y") if not problem.has_matrices else ():
            if word in problem.known:
                problem.aliases |= {f"{word.upper()}{mark}": f"{word}{mark}" for mark in ("", "_i", "_j")}

    @property
    def trees(self) -> list[Node]:
        return [member.tree for chain in self.chains for member in chain.members if member.tree is not None]

    @property
    def has_sample(self) -> bool:
        return has_reduction(*(rewritten(tree, self.problem.shorthand) for tree in self.trees))

    def _head(self, chain: list[ScriptPiece]) -> tuple[DefinedName | None, bool]:
        """What the chain's first link would define, and whether that is under a logarithm."""
        if len(chain) < 2 or chain[1].relation not in "=∝" or _OF_AN_ESTIMATOR.search(chain[0].text):
            return None, False
        logged = re.fullmatch(r"\\?(?:log|ln)\s+(L\b.*)|\\?(?:log|ln)\s*\((L\b.*)\)", chain[0].text)
        try:
            head = read_head(
                logged[1] or logged[2] if logged else chain[0].text, self.problem.known, self.problem.latex
            )
        except FormulaError:
            return None, False
        is_built_in = (
            head
            and head.arguments is not None
            and (head.name == "E" or (head.name in FUNCTIONS and len(head.name) > 1))
        )
        is_product = (
            head
            and head.name not in LIKELIHOODS
            and self.problem.has_matrices
            and all(c in self.problem.known for c in head.name)
        )
        return (None, False) if is_built_in or is_product else (head, bool(logged))

    def _learn_names(self, pieces: list[ScriptPiece], heads: list[DefinedName]) -> None:
        """Short names first, so that np is seen to be n times p."""
        problem = self.problem
        for head in heads:
            if head.arguments is not None:
                problem.definitions.arguments.setdefault(head.name, head.arguments)
        for short in (True, False):
            found: set[str] = set()
            for piece in (piece for piece in pieces if not _OF_AN_ESTIMATOR.search(piece.text)):
                with suppress(FormulaError):
                    found |= bare_names(piece.text, problem.known, problem.latex)
            problem.known |= {word for word in found if not short or len(word) == 1 or word in GREEK.values()}
            splits = (
                head.name
                for head in heads
                if head.arguments is None and head.name.islower() and set(head.name) <= problem.known
            )
            problem.known |= {head.name for head in heads} - set(splits)

    def _members(self, chain: list[ScriptPiece]) -> list[Member]:
        if _OF_AN_ESTIMATOR.search(chain[0].text):  # one verdict serves the whole chain
            chain = [chain[0], *chain[1:][-1:]]
        return list(map(self._member, chain))

    def _member(self, piece: ScriptPiece) -> Member:
        if _OF_AN_ESTIMATOR.search(piece.text):
            return Member(*piece, None)
        text, is_at_maximum = _AT_AN_ESTIMATE.subn("", piece.text)
        try:
            tree = self.problem.parse(text)
        except FormulaError as error:
            return Member(*piece, None, unread=str(error))
        last = tree.args[-1] if tree.is_operator("+", "-") and len(tree.args) == 2 else None
        if last is not None and last.kind == "name" and last.value in ("const", "constant", "C", "Const"):
            return Member(*piece, tree.args[0], has_constant=True)
        return Member(*piece, tree, is_at_maximum=bool(is_at_maximum))

    def _primed(self, member: Member) -> Member:
        """Where there are no matrices, l' is the derivative."""

        def change(node: Node) -> Node:
            if not is_call(node, "transpose") or node.args[0].value not in (*LIKELIHOODS, "diff"):
                return node
            inner, variable = node.args[0], as_tree(self.problem.parameters[0])
            return (
                call("diff", *inner.args, variable)
                if is_call(inner, "diff")
                else call("diff", inner, variable)
            )

        return member._replace(tree=member.tree and rewritten(member.tree, change))

    def _parameters(self, heads: list[DefinedName]) -> list[Parameter]:
        """What is differentiated in or given a hat; failing those, what the likelihood is a function of."""
        defined = {subscripted(head.name)[0] for head in heads if head.name not in self._solved_for()}
        variables = [
            v for tree in self.trees for node in tree.walk() if is_call(node, "diff") for v in node.args[1:]
        ]
        used = set(names_in(*self.trees))
        variables += [
            name(word)
            for word in names_in(*self.trees)
            if without_hat(word) != word
            and (without_hat(word) in used or without_hat(word) in self.problem.declared)
        ]
        variables = variables or [
            each for head in heads if head.name in LIKELIHOODS for each in head.arguments or ()
        ]
        variables = variables or [name(word) for word in self._solved_for()]
        variables = variables or [each for head in heads if head.name == "I" for each in head.arguments or ()]
        found: dict[str, Parameter] = {}
        for parameter in filter(None, map(as_parameter, variables)):
            word = without_hat(parameter.name)
            base = word.rpartition("_")[0]
            word = base if base in self.problem.declared else word
            if subscripted(word)[0] not in defined and (word not in USUAL_DATA or len(variables) == 1):
                found.setdefault(word, Parameter(word, parameter.squared))
        return list(found.values())

    def _solved_for(self) -> list[str]:
        """Names that stand alone on the left, once a derivative is taken or if the likelihood is in them."""
        signatures = self.problem.definitions.arguments
        arguments = names_in(*(each for word in LIKELIHOODS for each in signatures.get(word, ())))
        found, seen, defined, is_solving = [], set(), set(), False
        for members, _ in self.chains:
            trees = [member.tree for member in members if member.tree is not None]
            word = trees[0].value if trees and trees[0].kind == "name" else ""
            if word not in seen:
                defined.add(word)
            elif (is_solving and word not in defined) or word in arguments:
                found.append(word)
            seen |= set() if is_solving else set(names_in(*trees))
            is_solving |= any(tree.value == "0" or is_call(tree, "diff") for tree in trees)
        return found

    def _define(self, place: int, head: DefinedName | None, is_log: bool) -> None:
        definitions, members = self.problem.definitions, self.chains[place].members
        if head is None or head.name in definitions.bodies or members in self.givens:
            return
        if (body := members[1].tree) is None:
            uses = sum(node.value == head.name for tree in self.trees for node in tree.walk())
            is_needed = head.name in (*LIKELIHOODS, *DENSITY_NAMES) or uses > 1
            if (
                is_needed
                and members[1].unread != UNCHECKED
                and without_hat(head.name) not in self.problem.names
            ):
                raise FormulaError(f"Line {members[1].line}: {members[1].unread}")
            return
        word = without_hat(head.name)
        is_estimate = word in self.problem.names or (
            word.rpartition("_")[0] in self.problem.names and word.rpartition("_")[0] in self.problem.declared
        )
        if (
            is_estimate
            or head.name in self._solved_for()
            or head.name in names_in(body)
            or head.name not in self.problem.known
            or head.name in self.problem.declared
        ):
            return
        with on_line(members[0].line):
            definitions.add(head, call("exp", body) if is_log else body)
            if head.name not in names_in(definitions.bodies[head.name]):  # as in "..., where T = sum(x)"
                definitions.write_into_earlier(head.name)
        definitions.as_written.pop()  # it is shown in its place among the lines
        self.chains[place] = Chain(members, defines=True)
        if head.name == "I" and (information := implied_information(self.problem, body)) is not None:
            self.chains[place] = Chain([members[0]._replace(tree=information), *members[1:]])
        if (implied := implied_likelihood(self.problem, head.name, body, is_log)) is not None:
            is_logarithm = is_log or head.name in LOGARITHMS
            first = members[0]._replace(tree=implied, has_constant=is_logarithm)
            second = members[1] if is_logarithm else members[1]._replace(relation="∝")
            self.chains[place] = Chain([first, second, *members[2:]])

    def _is_given(self, members: list[Member]) -> bool:
        """Whether it gives a number to the sample's size, or to an expression of the data."""
        left, right = members[0].tree, members[-1].tree
        if len(members) != 2 or members[1].relation != "=" or left is None or right is None:
            return False
        plain, functions = rewritten(left, self.problem.shorthand), self.problem.definitions.arguments
        if not self.problem.parameters or names_in(right) or right.value == "0":
            return False
        if plain.kind == "name":
            return plain.value in ("n", "N", *USUAL_DATA) and self.has_sample
        is_worked_out = any(node.value in (*self.problem.names, *functions, "E") for node in plain.walk())
        return bool(names_in(plain)) and not is_worked_out

    def _is_assumption(self, chain: Chain) -> bool:
        """A line such as 0 < p < 1, of bare names and numbers, is taken as given."""
        trees = [member.tree for member in chain.members]
        bare = all(
            t is not None
            and not t.args
            and t.value not in self.problem.definitions.bodies
            and t.value == without_hat(t.value)
            for t in trees
        )
        if not bare or len(trees) < 2 or any(member.relation[0] not in "<>" for member in chain.members[1:]):
            return False
        for left, right in zip(chain.members, chain.members[1:], strict=False):
            self.problem.conditions.append(Condition(left.tree, right.relation, right.tree))  # type: ignore[arg-type]
        return True

    def objectives(self) -> Iterator[Node]:
        """What the derivation may be maximising, the likeliest first."""
        bodies, names = self.problem.definitions.bodies, set(self.problem.names)
        slopes = [
            node
            for tree in self.trees
            for node in tree.walk()
            if is_call(node, "diff") and len(node.args) == 2
        ]
        differentiated = [node.args[0] for node in slopes]
        named = [name(word) for word in LIKELIHOODS if word in bodies]
        yield from (
            tree
            for tree in differentiated
            if {node.value for node in tree.walk()} & set(LIKELIHOODS) & set(bodies)
        )
        yield from (*named, *differentiated)
        for density in densities(self.problem):
            yield call("prod", density) if self.has_sample else call("log", density)
        for members, _ in self.chains:  # an equation with no function behind it is solved by least squares
            left = members[0].tree
            if left is not None and members[-1].text == "0" and names and not slopes:
                yield operation("-", _squared(left, self.problem.has_matrices))
                return
        yield from self.trees[:1]


def _squared(tree: Node, is_vector: bool) -> Node:
    square = operation("^", replace(tree, bracketed=True), number(2))
    return call("sum", square) if is_vector else square
