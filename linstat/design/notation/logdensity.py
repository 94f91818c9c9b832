"""From the text of a log-density to a tree of a few plain functions, with its support."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cache, reduce

from linstat.core.errors import suggestion
from linstat.design.language.expression import Node
from linstat.design.notation.conditions import Condition, clauses, read_conditions
from linstat.design.notation.definitions import Definitions, within_limit
from linstat.design.notation.grammar import parse
from linstat.design.notation.trees import call, is_call, number, operation, rewritten, substituted, with_args
from linstat.design.notation.vocabulary import DENSITIES, DERIVED, ELEMENTWISE, OF_MATRICES, TAILS

_DERIVED = {head.partition("(")[0]: (head.partition("(")[2][:-1], body) for head, body in DERIVED.items()}
_COUNTS = dict.fromkeys(ELEMENTWISE, 1) | OF_MATRICES


@dataclass
class ExpandedTree:
    """A tree whose derived functions and named densities are written out."""

    tree: Node
    support: list[Condition] = field(default_factory=list)
    """What the named densities require of their outcomes and parameters."""
    outcomes: list[Node] = field(default_factory=list)
    """The first argument of each named density."""


def read_logdensity(
    text: str, known: Collection[str] = (), where: str = "", guarded: bool = False
) -> ExpandedTree:
    """One observation's log-density, in plain text or LaTeX.

    The tree of a scalar density holds numbers, names, + - * / ^, comparisons (which count as 1 or 0),
    `vocabulary.ELEMENTWISE`, `max` and `min` of two or more, and `pi()`. The name e is exp(1).

    Args:
        known: The parameters and the columns. They are never split, nor taken for functions or constants.
        where: Definitions, as in "z = (y - mu)/sigma".
        guarded: Whether each named density's logarithm adds `support(test)` for each of its conditions,
            which is 0 if the test holds and else minus infinity. A test may be `whole(x)`.

    >>> from linstat.design.notation.spelling import spelled
    >>> found = read_logdensity("dexp(t, 1/m)", known=["t", "m"])
    >>> spelled(found.tree), found.outcomes[0].value
    ('log(1/m) - 1/m*t', 't')
    """
    definitions = Definitions.read(where, known)
    tree = parse(text, {*known, *definitions.bodies}, definitions.arguments)
    found = expand(logged(definitions.written_out(tree)), known, guarded)
    scalar = {"bars": "abs", ".*": "*", "./": "/", ".+": "+"}
    plain = rewritten(found.tree, lambda n: replace(n, value=scalar.get(n.value, n.value)) if n.args else n)
    return replace(found, tree=plain)


def logged(tree: Node) -> Node:
    """A named density that is given as a log-density stands for its logarithm. So does a product of them."""
    return call("log", tree) if _is_density(tree) else tree


def _is_density(node: Node) -> bool:
    if node.is_operator("*"):
        return all(map(_is_density, node.args))
    if is_call(node, "prod") or node.is_operator("^"):
        return _is_density(node.args[0])
    is_logged = any(arg.kind == "keyword" and arg.value in ("log", "log.p") for arg in node.args)
    return is_call(node, *DENSITIES, *TAILS) and len(node.args) > 1 and not is_logged


def expand(tree: Node, known: Collection[str] = (), guarded: bool = False) -> ExpandedTree:
    """Write out the constants, derived functions and named densities. `known` names are not constants."""
    found = ExpandedTree(tree)
    constants = {"pi": call("pi"), "e": call("exp", number(1))}
    tree = substituted(tree, {word: value for word, value in constants.items() if word not in known})
    found.tree = within_limit(rewritten(tree, lambda node: _expanded(node, found, guarded)))
    return found


def _expanded(node: Node, found: ExpandedTree, guarded: bool) -> Node:
    if node.is_operator("^") and is_call(node.args[0], "exp") and _is_number(node.args[0].args[0], "1"):
        return call("exp", node.args[1])
    if node.kind != "call":
        return _without_defaults(node)
    function, count = node.value, len(node.args)
    if function == "solve" and count == 1:
        return replace(node, value="inv")
    if function == "crossprod" and count == 1:
        node = with_args(node, *node.args * 2)
    if function in _DERIVED:
        signature, body = _DERIVED[function]
        return _filled(body, _bound(node, signature), node)
    if function in DENSITIES:
        density = DENSITIES[function]
        values = _bound(node, f"{density.arguments}, log=0")
        found.outcomes.append(values["x"])
        support = [
            Condition(substituted(left, values), relation, substituted(right, values))
            for left, relation, right in read_conditions(density.support, values)
        ]
        found.support += support
        log = _filled(density.log, values, node)
        for condition in support if guarded else ():
            log = operation("+", log, call("support", _test(condition)))
        return log if _is_true(values["log"]) else call("exp", log)
    if function in TAILS:
        tails = TAILS[function]
        values = _bound(node, f"{tails.arguments}, lower.tail=1, log.p=0, log=0, lower=1")
        is_lower = _is_true(values["lower.tail"]) and _is_true(values["lower"])
        tail = _filled(tails.lower if is_lower else tails.upper, values, node)
        return _log_of(tail) if _is_true(values["log.p"]) or _is_true(values["log"]) else tail
    if count != _COUNTS.get(function, count) or (not count and function != "pi"):
        raise node.error(f"{function} takes {'two arguments' if function == 'kron' else 'one argument'}.")
    return _log_of(node.args[0], node) if function == "log" else node


def _test(condition: Condition) -> Node:
    left, relation, right = condition
    if relation == "in":
        return reduce(lambda a, b: operation("+", a, b), (operation("=", left, each) for each in right.args))
    return call("whole", left) if relation == "integer" else operation(relation, left, right)


def _log_of(argument: Node, node: Node | None = None) -> Node:
    """A density's logarithm is taken without forming the density, which would underflow."""
    if is_call(argument, "prod"):
        return call("sum", _log_of(argument.args[0]), *argument.args[1:])
    if _is_exponential(argument):
        if argument.is_operator("*"):
            return operation("+", *map(_log_of, argument.args))
        if argument.is_operator("^"):
            return operation("*", argument.args[1], _log_of(argument.args[0]))
        return argument.args[0]
    return node or call("log", argument)


def _is_exponential(node: Node) -> bool:
    if node.is_operator("*"):
        return all(map(_is_exponential, node.args))
    return (
        _is_exponential(node.args[0])
        if node.is_operator("^") or is_call(node, "prod")
        else is_call(node, "exp")
    )


def _without_defaults(node: Node) -> Node:
    """x - 0 and x/1, which defaults leave behind, are x."""
    neutral = (
        {"-": "0", "/": "1"}.get(node.value) if node.kind == "operator" and len(node.args) == 2 else None
    )
    return node.args[0] if neutral and _is_number(node.args[1], neutral) else node


def _is_number(node: Node, digits: str) -> bool:
    return (node.kind, node.value) == ("number", digits)


def _is_true(node: Node) -> bool:
    if node.value not in ("0", "1", "T", "F"):
        raise node.error("This option is TRUE or FALSE.")
    return node.value in ("1", "T")


def _bound(node: Node, signature: str) -> dict[str, Node]:
    """The value of each argument of a call, matched by name and then by position."""
    defaults = {word: default for word, _, default in (each.partition("=") for each in clauses(signature))}
    values = {}
    for given in (arg for arg in node.args if arg.kind == "keyword"):
        if given.value not in defaults:
            raise given.error(
                f"{node.value} has no argument {given.value!r}. {suggestion(given.value, defaults)}"
            )
        values[given.value] = given.args[0]
    positional = [arg for arg in node.args if arg.kind != "keyword"]
    free = [word for word in defaults if word not in values]
    usage = node.error(
        f"This is written {node.value}({signature.partition(', log=')[0].partition(', lower.')[0]})."
    )
    if len(positional) > len(free) or {"rate", "scale"} <= set(values) or {"prob", "mu"} <= set(values):
        raise usage
    values |= dict(zip(free, positional, strict=False))
    for word in reversed(defaults):  # a default may use a later argument
        if word not in values and defaults[word]:
            default = _parsed(defaults[word], tuple(defaults))
            if any(part.kind == "name" and part.value not in values for part in default.walk()):
                raise usage
            values[word] = substituted(default, values)
        elif word not in values and word != "mu":
            raise usage
    return values


def _filled(body: str, values: dict[str, Node], origin: Node) -> Node:
    """One of the vocabulary's formulas at these arguments. Its errors point at the user's call."""
    place = {"source": origin.source, "start": origin.start, "stop": origin.stop}
    words = tuple(word for word in values if word != "log")
    template = rewritten(expand(_parsed(body, words), words).tree, lambda node: replace(node, **place))  # type: ignore[arg-type]
    return within_limit(rewritten(substituted(template, values), _without_defaults))


@cache
def _parsed(text: str, known: tuple[str, ...]) -> Node:
    return parse(text, known)
