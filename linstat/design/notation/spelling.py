"""A tree as plain text that reads back to the same value, and as LaTeX."""

import re

from linstat.design.language.expression import Node
from linstat.design.notation.trees import is_call
from linstat.design.notation.vocabulary import GREEK, REDUCTIONS

_SUM, _PRODUCT, _SIGN, _POWER, _ATOM = range(1, 6)
_BINDING = dict.fromkeys(("+", "-", ".+"), _SUM) | dict.fromkeys(("*", "/", "@", ".*", "./"), _PRODUCT)
_BINDING["^"] = _POWER
_LATEX = {"<=": r"\le", ">=": r"\ge", "!=": r"\ne", "==": "=", ".*": r"\odot", "./": r"\oslash", ".+": "+"}
_LATEX |= {"∝": r"\propto", "in": r"\in"}
_LATEX_FUNCTIONS = {"log": r"\log", "exp": r"\exp", "det": r"\det", "gamma": r"\Gamma", "Phi": r"\Phi"}
_LATEX_FUNCTIONS |= {"digamma": r"\psi", "trigamma": r"\psi'", "trace": r"\operatorname{tr}", "beta": "B"}


def _binding(node: Node) -> int:
    if node.kind == "operator":
        return _SIGN if len(node.args) == 1 else _BINDING.get(node.value, 0)
    return _POWER if is_call(node, "transpose", "factorial") else _ATOM


def spelled(node: Node) -> str:
    r"""As a user would type it.

    >>> from linstat.design.notation.grammar import parse
    >>> spelled(parse(r"(X^\top X)^{-1} X^\top y"))
    "(X'*X)^(-1)*X'*y"
    """

    def part(place: int, binding: int) -> str:
        text = spelled(node.args[place])
        return f"({text})" if _binding(node.args[place]) < binding else text

    if node.kind == "name":
        return (
            node.value
            if re.fullmatch(r"[^\W\d][\w.()]*", node.value)
            else f"`{node.value.replace('`', '``')}`"
        )
    if node.kind == "number" or is_call(node, "pi"):
        return node.value
    if node.kind == "keyword":
        return f"{node.value}={spelled(node.args[0])}"
    if node.kind == "operator":
        binding = _binding(node)
        if len(node.args) == 1:
            return f"-{part(0, _PRODUCT)}"
        if node.value == "^":
            return f"{part(0, _ATOM)}^{part(1, _ATOM)}"
        joint = node.value if node.value in "*/" else f" {node.value} "
        right = part(1, binding + 1)
        return part(0, binding) + joint + (f"({right})" if right.startswith("-") else right)
    if is_call(node, "transpose", "factorial"):
        return part(0, _ATOM) + ("'" if node.value == "transpose" else "!")
    if is_call(node, "bars"):
        return f"|{spelled(node.args[0])}|"
    if is_call(node, *REDUCTIONS) and node.args[-1].kind == "keyword":
        plain = re.search(rf"_[a-z]?{node.args[-1].value}", body := spelled(node.args[0]))
        is_first = node.args[-1].value == "i" and plain
        return f"{node.value}({body})" if is_first else f"({node.value}_{node.args[-1].value} ({body}))"
    return f"{node.value}({', '.join(map(spelled, node.args))})"


def latex_relation(relation: str) -> str:
    return _LATEX.get(relation, relation)


def latex(node: Node) -> str:
    r"""Only letters and digits of the user's names reach it.

    >>> from linstat.design.notation.grammar import parse
    >>> print(latex(parse("sum(x_i)/mu_hat")))
    \frac{\sum x_{i}}{\hat{\mu}}
    """

    def part(place: int, binding: int) -> str:
        arg = node.args[place]
        loose = _binding(arg) < binding or (is_call(arg, "sum", "prod") and binding >= _POWER)
        is_fraction = arg.is_operator("/") and binding < _POWER
        return _bracketed(arg) if loose and not is_fraction else latex(arg)

    if node.kind in ("name", "text") or is_call(node, "pi"):
        return _latex_name(node.value)
    if node.kind == "number":
        return re.sub(r"[eE]\+?(-?\d+)", r"\\times 10^{\1}", node.value)
    if node.kind == "keyword":
        return f"{_latex_name(node.value)} = {latex(node.args[0])}"
    if node.kind == "call":
        return _latex_call(node, part(0, _ATOM) if node.args else "")
    if len(node.args) == 1:
        return f"-{part(0, _PRODUCT)}"
    left, right = node.args
    if node.value == "/":
        if left.is_operator("-") and len(left.args) == 1:
            return rf"-\frac{{{latex(left.args[0])}}}{{{latex(right)}}}"
        return rf"\frac{{{latex(left)}}}{{{latex(right)}}}"
    if node.value == "^":
        return f"{{{part(0, _ATOM)}}}^{{{latex(right)}}}"
    binding = _binding(node)
    first, second = part(0, binding), part(1, binding + 1)
    if second.startswith("-"):
        second = _bracketed(right)
    if node.value not in ("*", "@"):
        return f"{first} {latex_relation(node.value)} {second}"
    last = left.args[1] if left.is_operator("*") else left
    if is_call(last, "sum", "prod"):  # it would seem to take in the next factor
        first = _bracketed(left)
    return first + (r" \cdot " if second.lstrip("{")[0].isdigit() else r"\,") + second


def _bracketed(*nodes: Node) -> str:
    inside = ", ".join(map(latex, nodes))
    is_tall = re.search(r"\\(frac|sum|prod|binom)", inside)
    return rf"\left({inside}\right)" if is_tall else f"({inside})"


def _latex_call(node: Node, tight: str) -> str:
    first = latex(node.args[0]) if node.args else ""
    match node.value:
        case "transpose":
            return rf"{{{tight}}}^{{\top}}"
        case "inv":
            return f"{{{tight}}}^{{-1}}"
        case "factorial":
            return f"{tight}!"
        case "sqrt":
            return rf"\sqrt{{{first}}}"
        case "bars" | "abs":
            return rf"\left|{first}\right|"
        case "norm":
            return rf"\left\|{first}\right\|"
        case "choose":
            return rf"\binom{{{first}}}{{{latex(node.args[-1])}}}"
        case "c":
            return rf"\{{{', '.join(map(latex, node.args))}\}}"
        case "diff":
            below = [_bracketed(v) if v.args and len(node.args) > 2 else latex(v) for v in node.args[1:]]
            order = "^2" if len(below) > 1 else ""
            if order and below[0] == below[1]:
                below = [f"{{{below[0]}}}^2"]
            under = r"\,".join(rf"\partial {each}" for each in below)
            if node.args[0].kind == "operator":
                return rf"\frac{{\partial{order}}}{{{under}}}{tight}"
            return rf"\frac{{\partial{order} {first}}}{{{under}}}"
        case "sum" | "prod":
            over = node.args[-1] if node.args[-1].kind == "keyword" else None
            limits = "" if over is None else f"_{{{over.value}}}"
            if over is not None and over.args:
                limits = rf"\limits_{{{over.value}=1}}^{{{latex(over.args[0])}}}"
            return rf"\{node.value}{limits} {tight if _binding(node.args[0]) < _PRODUCT else first}"
    arguments = [arg for arg in node.args if arg.kind != "keyword" or node.value not in REDUCTIONS]
    return _LATEX_FUNCTIONS.get(node.value, _latex_name(node.value)) + _bracketed(*arguments)


def _latex_name(text: str) -> str:
    def letters(word: str) -> str:
        if word in GREEK.values():
            return f"\\{word}"
        word = re.sub(r"[^\w()]|_", "·", word)
        return word if len(word) == 1 else rf"\mathrm{{{word}}}"

    base, *marks = re.sub(r"^([A-Za-z]+)(\d+)", r"\1_\2", text).split("_")
    shown = r"\ell" if base == "l" else letters(base or "·")
    for accent in (mark for mark in marks if mark in ("hat", "bar", "tilde")):
        shown = rf"\{accent}{{{shown}}}"
    below = [
        m if re.fullmatch(r"[a-z]{1,2}|\d+", m) else letters(m)
        for m in marks
        if m not in ("", "hat", "bar", "tilde")
    ]
    return shown + (f"_{{{','.join(below)}}}" if below else "")
