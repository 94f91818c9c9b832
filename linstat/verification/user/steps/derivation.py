"""What a derivation's chains mean: which lines define, which names are parameters, and what is maximised."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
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
from linstat.design.notation.vocabulary import DENSITIES, FUNCTIONS, GREEK
from linstat.verification.user.numeric.calculus import Parameter
from linstat.verification.user.problem import (
    USUAL_DATA,
    Problem,
    as_parameter,
    as_tree,
    bare_names,
    has_reduction,
    upper_limit,
    without_hat,
)
from linstat.verification.user.steps.script import ScriptPiece, WrittenSteps

_LOGARITHMS = ("l", "ll", "LL", "logL", "lnL", "loglik", "logLik")
LIKELIHOODS = (*_LOGARITHMS, "L", "lik", "J", "Q")
_DENSITIES = ("f", "p", "P")
_OF_AN_ESTIMATOR = re.compile(r"\b(?:Var|Cov|var|SE|se|Bias|MSE|Avar)\}?\s*(?:\\left)?[(\[].*(?:hat|\u0302)")


class Member(NamedTuple):
    """One expression of a chain."""

    line: int
    relation: str
    text: str
    tree: Node | None
    """As written, less any "+ const". None for what is not read, such as an estimator's variance."""
    has_constant: bool = False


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
        self.chains = [Chain([self._member(piece) for piece in chain]) for chain in script.chains]
        if not settings["wrt"]:
            problem.parameters = self._parameters([head for head, _ in heads if head])
        if len(problem.parameters) == 1 and not problem.has_matrices:
            self.chains = [Chain([self._primed(each) for each in members]) for members, _ in self.chains]
        supports = [each for word, each in script.supports.items() if word in problem.known - {"i", "j"}]
        problem.assume("\n".join([settings["assume"], *supports]))
        for place, (head, is_log) in enumerate(heads):
            self._define(place, head, is_log)
        for word in set(problem.definitions.arguments) - set(problem.definitions.bodies):
            del problem.definitions.arguments[word]
        self.chains = [chain for chain in self.chains if not self._is_assumption(chain)]
        used = names_in(*self.trees)
        if "sigma" in used and "sigma" not in problem.definitions.bodies:
            problem.conditions.append(Condition(name("sigma"), ">", number(0)))
        for word in ("x", "y") if not problem.has_matrices else ():
            if word in problem.known:
                problem.aliases |= {f"{word.upper()}{mark}": f"{word}{mark}" for mark in ("", "_i", "_j")}

    @property
    def trees(self) -> list[Node]:
        return [member.tree for chain in self.chains for member in chain.members if member.tree is not None]

    def _head(self, chain: list[ScriptPiece]) -> tuple[DefinedName | None, bool]:
        """What the chain's first link would define, and whether that is under a logarithm."""
        if len(chain) < 2 or chain[1].relation not in "=∝" or _OF_AN_ESTIMATOR.search(chain[0].text):
            return None, False
        logged = re.fullmatch(r"\\?(?:log|ln)\s+(L\b.*)|\\?(?:log|ln)\s*\((L\b.*)\)", chain[0].text)
        with on_line(chain[0].line):
            head = read_head(
                logged[1] or logged[2] if logged else chain[0].text, self.problem.known, self.problem.latex
            )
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
                with on_line(piece.line):
                    found |= bare_names(piece.text, problem.known, problem.latex)
            problem.known |= {word for word in found if not short or len(word) == 1 or word in GREEK.values()}
            splits = (
                head.name
                for head in heads
                if head.arguments is None and head.name.islower() and set(head.name) <= problem.known
            )
            problem.known |= {head.name for head in heads} - set(splits)

    def _member(self, piece: ScriptPiece) -> Member:
        if _OF_AN_ESTIMATOR.search(piece.text):
            return Member(*piece, None)
        with on_line(piece.line):
            tree = self.problem.parse(piece.text)
        last = tree.args[-1] if tree.is_operator("+", "-") and len(tree.args) == 2 else None
        if last is not None and last.kind == "name" and last.value in ("const", "constant", "C", "Const"):
            return Member(*piece, tree.args[0], has_constant=True)
        return Member(*piece, tree)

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
        if head is None or head.name in definitions.bodies or (body := members[1].tree) is None:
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
        definitions.as_written.pop()  # it is shown in its place among the lines
        self.chains[place] = Chain(members, defines=True)
        if head.name == "I" and (information := self._information(members)) is not None:
            self.chains[place] = Chain([members[0]._replace(tree=information), *members[1:]])
        if (implied := self._implied(head.name, body, is_log)) is not None:
            is_logarithm = is_log or head.name in _LOGARITHMS
            first = members[0]._replace(tree=implied, has_constant=is_logarithm)
            second = members[1] if is_logarithm else members[1]._replace(relation="∝")
            self.chains[place] = Chain([first, second, *members[2:]])

    def _implied(self, word: str, body: Node, is_log: bool) -> Node | None:
        """What L or its logarithm must be, from an earlier likelihood or density that it does not name."""
        definitions, parameters = self.problem.definitions, set(self.problem.names)
        earlier = {each: tree for each, tree in definitions.bodies.items() if each != word}
        mentioned = {node.value for node in body.walk()}
        if word not in (*_LOGARITHMS, "L") or not parameters or mentioned & {"L", *_DENSITIES} & set(earlier):
            return None
        source = name("L") if "L" in earlier and is_product(earlier["L"]) else None
        for density in (
            each
            for each in _DENSITIES
            if source is None and each in earlier and definitions.arguments.get(each)
        ):
            own, used = _bases(earlier[density]), _bases(definitions.written_out(body))
            if own & parameters and used - {"n", "pi", "e"} <= own and not self.problem.has_matrices:
                source = call(density, *definitions.arguments[density])
                is_of_sample = has_reduction(definitions.written_out(body)) or "n" in used - own
                source = call("prod", source) if is_of_sample else source
        return source if source is None or (word == "L" and not is_log) else call("log", source)

    def _information(self, members: list[Member]) -> Node | None:
        """What a bare I(θ) = ... must be: the sample's if it has n in it, and otherwise one observation's."""
        problem, body = self.problem, members[1].tree
        logarithm = next((word for word in (*_LOGARITHMS, "L") if word in problem.definitions.bodies), None)
        if logarithm is None or body is None or len(problem.parameters) != 1 or problem.has_matrices:
            return None
        variable = as_tree(problem.parameters[0])
        names, whole = _bases(body), problem.definitions.written_out(name(logarithm))
        is_closed_form = not any(is_call(node, "E", "diff", "var") for node in body.walk())
        if not is_closed_form or names & set(USUAL_DATA) or not names <= _bases(whole) | {"n"}:
            return None  # it is defined here, or is the observed information
        logged = call("log", name("L")) if logarithm == "L" and is_product(whole) else name(logarithm)
        expected = operation("-", call("E", call("diff", logged, variable, variable)))
        is_of_sample = has_reduction(whole) or "n" in _bases(whole)
        if ("n" in names) == is_of_sample:
            return expected
        if upper_limit(whole) not in ("n", "", None) or _bases(whole) & {"N", "m"}:
            return None  # the sample's size has another name
        return operation("/" if is_of_sample else "*", expected, name("n"))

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
        for members, _ in self.chains:  # an equation with no function behind it is solved by least squares
            left = members[0].tree
            if left is not None and members[-1].text == "0" and names and not slopes:
                yield operation("-", _squared(left, self.problem.has_matrices))
                return
        yield from self.trees[:1]


def _squared(tree: Node, is_vector: bool) -> Node:
    square = operation("^", replace(tree, bracketed=True), number(2))
    return call("sum", square) if is_vector else square


def is_product(tree: Node) -> bool:
    """Whether it has the look of a likelihood, and not of a logarithm or a loss."""
    if tree.is_operator("*", "/"):
        return not any(is_call(arg, "sum", "log") for arg in tree.args) and any(map(is_product, tree.args))
    return is_call(tree, "prod", "exp", *DENSITIES) or (
        tree.is_operator("^") and bool(names_in(tree.args[1]))
    )


def _bases(tree: Node) -> set[str]:
    return {subscripted(word.removesuffix("_bar"))[0] for word in names_in(tree)}
