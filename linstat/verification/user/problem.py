"""What the user stated, apart from the claims: the parameters, shapes, definitions and assumptions."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

from linstat.core.errors import DataError, FormulaError
from linstat.design.language.expression import Node
from linstat.design.notation.conditions import Condition, clauses, read_conditions
from linstat.design.notation.definitions import Definitions
from linstat.design.notation.grammar import Parser, parse
from linstat.design.notation.logdensity import ExpandedTree, expand
from linstat.design.notation.trees import call, is_call, name, names_in, number, rewritten, subscripted
from linstat.design.notation.vocabulary import FUNCTIONS, REDUCTIONS
from linstat.verification.user.numeric.calculus import Parameter
from linstat.verification.user.numeric.evaluation import Namespace
from linstat.verification.user.numeric.shapes import SCALAR, Declared, Shape, dimensions_of, read_shapes

MOST_PARAMETERS = 12
USUAL_DATA = ("x", "y", "X", "Y")
_OF_A_SAMPLE = {"bar": "mean", "(n)": "max", "max": "max", "(1)": "min", "min": "min"}


def is_sympy(given: Any) -> bool:
    return any(kind.__module__.startswith("sympy") for kind in type(given).__mro__)


def is_reduction(node: Node) -> bool:
    return is_call(node, *REDUCTIONS) and (len(node.args) == 1 or node.args[-1].kind == "keyword")


def has_reduction(*trees: Node) -> bool:
    return any(is_reduction(node) for tree in trees for node in tree.walk())


def as_parameter(tree: Node) -> Parameter | None:
    """The parameter that a tree such as mu or sigma^2 names."""
    squared = tree.is_operator("^") and tree.args[1].value == "2"
    base = tree.args[0] if squared else tree
    return Parameter(base.value, squared) if base.kind == "name" else None


def as_tree(parameter: Parameter) -> Node:
    base = name(parameter.name)
    return Node("operator", "^", (base, number(2)), depth=1) if parameter.squared else base


def without_hat(word: str) -> str:
    return re.sub(r"_hat(?=_|$)|_(mle|MLE|ML)$", "", word)


def bare_names(text: str, known: Collection[str], latex: bool = False) -> set[str]:
    """The words of a text that are sure to be names: no bracket follows them."""
    parser, found = Parser(text, known, latex=latex), set()
    while parser.token.kind != "end":
        token = parser.take()
        if token.kind in ("word", "quoted") and not parser.at("("):
            ends = parser.token.kind == "end" or parser.at(*"+-*/)]},;")
            is_word = len(token.value) > 1 and (
                token.value in FUNCTIONS or subscripted(token.value)[0] in FUNCTIONS
            )
            is_sum = text[token.start] in "ΣΠ" or (token.value == "E" and parser.at("["))
            if ends or not (is_word or is_sum):
                found |= {token.value, subscripted(token.value)[0]}
                found |= set(subscripted(token.value + parser.marks())[:1])
    return found


@dataclass
class Problem:
    parameters: list[Parameter]
    declared: dict[str, Declared]
    definitions: Definitions = field(default_factory=Definitions)
    conditions: list[Condition] = field(default_factory=list)
    known: set[str] = field(default_factory=set)
    """Every name met so far."""
    literal: set[str] = field(default_factory=set)
    """Names such as x_bar that stand for themselves, and not for a summary of a sample."""
    aliases: dict[str, str] = field(default_factory=dict)
    latex: bool = False

    @classmethod
    def read(
        cls, texts: Iterable[str], wrt: Any, shapes: Any, where: str, assume: str, latex: bool = False
    ) -> "Problem":
        """`texts` are those whose names are the problem's own."""
        declared = read_shapes(shapes or "")
        problem = cls([], declared, known={*declared, *dimensions_of(declared)}, latex=latex)
        if isinstance(wrt, str) and re.fullmatch(r"[\w\s^]+", wrt):
            wrt = wrt.split()
        listed = clauses(wrt) if isinstance(wrt, str) else list(wrt) if isinstance(wrt, Iterable) else [wrt]
        for each in listed:
            parameter = as_parameter(problem.parse(each))
            if parameter is None:
                raise DataError(f"wrt takes names, or squares such as sigma^2; it cannot take {each}.")
            problem.parameters.append(parameter)
        if not len(set(problem.names)) == len(listed) <= MOST_PARAMETERS:
            raise DataError(f"wrt takes from 1 to {MOST_PARAMETERS} parameters, each named once.")
        if clash := set(problem.names) & dimensions_of(declared):
            raise DataError(f"{clash.pop()} is both a parameter and a dimension in shapes. Rename one.")
        # With shapes, Xb is a product. Without them, ab is a name even if a and b are parameters.
        factors = problem.known | set(problem.names) if declared else set()
        problem.known |= set(problem.names)
        for text in [*texts, *(clause.partition("=")[2] for clause in clauses(where))]:
            problem.known |= bare_names(text, factors, latex)
        problem.definitions = Definitions.read(where, problem.known)
        problem.known |= {subscripted(word)[0] for word in problem.definitions.bodies} | set(
            problem.definitions.bodies
        )
        if clash := set(problem.names) & set(problem.definitions.bodies):
            raise DataError(f"{clash.pop()} is both a parameter and defined in where.")
        problem.assume(assume)
        return problem

    def assume(self, text: str) -> None:
        self.conditions += read_conditions(text, self.known, self.definitions.arguments)
        self.known |= set(names_in(*(side for each in self.conditions for side in (each.left, each.right))))

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def has_matrices(self) -> bool:
        return any(each.shape != SCALAR for each in self.declared.values())

    def parse(self, given: Any) -> Node:
        """Text, a number or a SymPy expression, as it was written."""
        if is_sympy(given):
            from linstat.verification.user.advice.conversion import from_sympy

            return from_sympy(given)
        if not isinstance(given, str | Real):
            raise DataError(
                f"An expression is text, a number or SymPy's; it cannot be {type(given).__name__}."
            )
        return parse(str(given), self.known | {"n"}, self.definitions.arguments, self.latex)

    def expansion(self, tree: Node) -> ExpandedTree:
        """With the definitions, the shorthands and the named densities written out."""
        tree = rewritten(self.definitions.written_out(tree), self.shorthand)
        return expand(tree, {*self.names, *self.declared})

    def plain(self, tree: Node) -> Node:
        return self.expansion(tree).tree

    def shorthand(self, node: Node) -> Node:
        """What a name such as x_bar or mu_hat stands for."""
        if node.kind != "name" or node.value in self.literal or node.value in self.declared:
            return node
        estimated = without_hat(node.value)
        if estimated != node.value and {estimated, estimated.rpartition("_")[0]} & set(self.names):
            return replace(node, value=estimated)  # at the maximum, mu_hat is mu
        if node.value in self.aliases:
            return replace(node, value=self.aliases[node.value])
        base, _, mark = node.value.rpartition("_")
        base = next((each for each in (base, base.lower(), base.upper()) if each in self.declared), base)
        base = self.aliases.get(base, base)
        if mark not in _OF_A_SAMPLE or node.value in self.names or base not in self.known:
            return node
        is_matrix = base in self.declared and "1" not in self.declared[base].shape
        sample = [name(f"{base}_i"), Node("keyword", "i")] if is_matrix else [replace(node, value=base)]
        return call(_OF_A_SAMPLE[mark], *sample)

    def assumed(self, *expansions: ExpandedTree) -> list[Condition]:
        """The user's conditions, the named densities' own, and that a squared parameter is positive."""
        own = [Condition(self.plain(a), relation, self.plain(b)) for a, relation, b in self.conditions]
        squared = [Condition(name(each.name), ">", number(0)) for each in self.parameters if each.squared]
        found = [*own, *(each for expansion in expansions for each in expansion.support), *squared]
        return list(
            {
                (a.text, relation, b.text): Condition(a, relation, b)
                for a, relation, b in found
                if names_in(a, b)
            }.values()
        )

    def scope(self, trees: Sequence[Node], observed: Mapping[str, str], sample: str = "") -> Namespace:
        """Any other name in the trees is a number. `observed` gives the dimension of each name's sample."""
        declared = self.declared | {word: Declared(Shape(size)) for word, size in observed.items()}
        sizes = dimensions_of(declared)
        usual = [size for size in ("n", "N", "m") if size in sizes]
        tall = [
            each.shape.rows
            for each in declared.values()
            if "1" not in each.shape and not each.shape.is_square
        ]
        scope = Namespace(
            declared, set(observed), sample or next(iter(usual + [s for s in tall if not s.isdigit()]), "")
        )
        indices = {node.value for tree in trees for node in tree.walk() if node.kind == "keyword"}
        for word in names_in(*trees):
            is_identity = self.has_matrices and word.partition("_")[0] == "I"
            if not (
                word in declared or word in scope.dimensions | indices or scope.array_of(word) or is_identity
            ):
                declared[word] = Declared(SCALAR)
        return scope

    def observed_in(self, trees: Sequence[Node], sample: str) -> dict[str, str]:
        """The undeclared names that have a value for each observation, each with its sample's size.

        They are those with a sum's subscript, and else those that stand only within sums and means.
        """
        inside: dict[str, str] = {}
        certain: dict[str, str] = {}
        outside = {word for tree in trees for word in _names_outside(tree)}
        taken = {*self.declared, *dimensions_of(self.declared), sample}
        taken |= {word.lower() for word, each in self.declared.items() if "1" not in each.shape}
        for node in (node for tree in trees for node in tree.walk() if is_reduction(node)):
            over = node.args[-1]
            size = over.args[0].value if over.kind == "keyword" and over.args else ""
            words = [word for word in _names_outside(node.args[0]) if word not in {*self.names, *taken, size}]
            indexed = [base for base, index in map(subscripted, words) if index in ("i", "j", over.value)]
            is_summary = len(words) == 1 and over.kind != "keyword" and node.value not in ("sum", "prod")
            sure = indexed or [word for word in words if is_summary or word in USUAL_DATA]
            certain |= {word: size or certain.get(word, "") for word in sure if word not in taken}
            if not indexed and not self.has_matrices:
                inside |= dict.fromkeys(words, size)
        found = {word: size for word, size in inside.items() if word not in outside} | certain
        return {word: size or sample for word, size in found.items()}


def _names_outside(tree: Node) -> Iterator[str]:
    """Those that no reduction within the tree covers."""
    if tree.kind == "name" and not tree.value.startswith("entry_"):
        yield tree.value
    for arg in () if is_reduction(tree) else tree.args:
        yield from _names_outside(arg)


def upper_limit(*trees: Node) -> str:
    """The first that a sum names, or ""."""
    overs = (node.args[-1] for tree in trees for node in tree.walk() if is_reduction(node))
    return next((over.args[0].value for over in overs if over.kind == "keyword" and over.args), "")


def require_known(conditions: Sequence[Condition], known: Collection[str]) -> None:
    """Refuse a condition on names that appear nowhere else, which is a slip of the pen."""
    sets = [{subscripted(word)[0].lower() for word in names_in(each.left, each.right)} for each in conditions]
    reached = {subscripted(word)[0].lower() for word in known} | {"n"}
    reached = reached.union(*(words for words in sets if words & reached))
    for condition, words in zip(conditions, sets, strict=True):
        if not words & reached and not any(word.partition("_")[0] in reached for word in words):
            raise FormulaError(
                f"assume speaks of {names_in(*condition[::2])[0]!r}, which appears nowhere else."
            )
