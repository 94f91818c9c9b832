"""R writes offsets and trials inside a formula. Here they are options, so they are lifted out of it."""

from dataclasses import replace
from functools import reduce

from linstat.core.errors import DataError
from linstat.design.language.expression import Node, parse
from linstat.design.language.functions import data_nodes
from linstat.design.roles import Roles


def lift(formula: str, roles: Roles, *, rates: bool = False, trials: bool = False) -> tuple[str, Roles]:
    """The formula without `offset(...)` and `cbind(...)`, and the roles that say the same.

    Args:
        rates: Whether the model is of a rate, so that the offset log(t) makes t an exposure.
        trials: Whether the model takes trials.

    >>> formula, roles = lift("cbind(s, f) ~ x + offset(log(t))", Roles(), rates=True, trials=True)
    >>> formula, roles.given
    ('s ~ x', {'trials': 'I(s + f)', 'exposure': 't'})
    """
    if not isinstance(formula, str) or not ("offset" in formula or "cbind" in formula) or "~" not in formula:
        return formula, roles
    tree = parse(formula)
    if not tree.is_operator("~"):
        return formula, roles
    response, right = tree.args
    left_text, right_text = formula[: tree.start].strip(), formula[tree.stop :].strip()
    found, after_bar = {}, ""
    if right.is_operator("|") and not right.bracketed:
        right, after_bar = right.args[0], f" {formula[right.start :].strip()}"
    if _is_call(response, "cbind") and trials:
        successes, found["trials"] = _successes_and_trials(response)
        left_text = successes.text
    summands = _summands(right)
    if offsets := [
        _only_argument(node) for sign, node in summands if sign == "+" and _is_call(node, "offset")
    ]:
        rest = [(sign, node) for sign, node in summands if sign != "+" or not _is_call(node, "offset")]
        right_text = " ".join(f"{sign} {_written(node)}" for sign, node in rest).removeprefix("+ ")
        right_text = (right_text or "1") + after_bar
        found |= _offset_roles(offsets, rates)
    if twice := found.keys() & roles.given.keys():
        raise DataError(f"The formula gives the {min(twice)}, and so does the option. Leave one of them out.")
    return (f"{left_text} ~ {right_text}", replace(roles, **found)) if found else (formula, roles)


def _summands(right: Node) -> list[tuple[str, Node]]:
    """What a right side adds and removes, in order, each with its sign."""
    found = []
    while right.is_operator("+", "-") and len(right.args) == 2 and not right.bracketed:
        found.append((right.value, right.args[1]))
        right = right.args[0]
    return [("+", right), *reversed(found)]


def _offset_roles(offsets: list[Node], rates: bool) -> dict[str, str]:
    roles = {}
    logs = [node for node in offsets if _is_call(node, "log", "np.log") and len(node.args) == 1]
    if rates and logs:
        roles["exposure"] = _role(logs[0].args[0])
        offsets = [node for node in offsets if node is not logs[0]]
    if offsets:
        roles["offset"] = _role(reduce(_sum, offsets))
    return roles


def _successes_and_trials(call: Node) -> tuple[Node, str]:
    if len(call.args) != 2:
        raise call.error("cbind takes the successes and then the failures, as in cbind(s, f).")
    successes, failures = (node.args[0] if node.kind == "keyword" else node for node in call.args)
    data_nodes(successes)
    if failures.is_operator("-") and len(failures.args) == 2 and failures.args[1].text == successes.text:
        return successes, _role(failures.args[0])
    return successes, _role(_sum(successes, failures))


def _role(node: Node) -> str:
    data_nodes(node)  # so that a fault is pointed out in the formula
    return node.value if node.kind == "name" else node.text if _is_call(node, "I") else f"I({node.text})"


def _sum(left: Node, right: Node) -> Node:
    operands = (
        replace(node, bracketed=node.kind == "operator" and node.value not in "+*/^")
        for node in (left, right)
    )
    return Node("operator", "+", tuple(operands))


def _only_argument(call: Node) -> Node:
    if len(call.args) != 1 or call.args[0].kind == "keyword":
        raise call.error("offset takes one argument, as in offset(log(years)).")
    return call.args[0]


def _written(node: Node) -> str:
    return f"({node.text})" if node.bracketed else node.text


def _is_call(node: Node, *functions: str) -> bool:
    return node.kind == "call" and node.value in functions
