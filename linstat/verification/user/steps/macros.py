"""LaTeX that only abbreviates or decorates is written out. Every line keeps its number."""

import re
from typing import NamedTuple

from linstat.core.errors import DataError
from linstat.design.notation.lexer import LONGEST

DEEPEST = 8
"""Macros within macros."""


class Macro(NamedTuple):
    arguments: int
    body: str
    default: str | None = None
    """Of the first argument, if that is optional."""


_USUAL = {
    **dict.fromkeys((r"\cancel", r"\bcancel", r"\xcancel", r"\ensuremath"), Macro(1, "{#1}")),
    **dict.fromkeys((r"\dv", r"\pdv"), Macro(3, r"\frac{\partial#1 #2}{\partial #3#1}", "")),
    r"\textcolor": Macro(2, r"\boxed{#2}"),
    r"\color": Macro(1, ""),
}
_BRACED = r"\{((?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\})*\})*)\}"
_DEFINITION = re.compile(
    r"\\(?:(?:re)?newcommand|providecommand|def|DeclareMathOperator)\*?\s*\{?(\\[A-Za-z]+)\}?"
    rf"(?:\[(\d)\](?:\[([^]]*)\])?|(?:#(\d))*)\s*{_BRACED}"
)
_COMMAND = re.compile(r"\\\\|\\[A-Za-z]+")
_ARGUMENT = re.compile(rf"\s*(?:{_BRACED}|(\\[A-Za-z]+|[^\s{{}}]))")
_OPTION = re.compile(r"\[([^]\n]*)\]")
_BOX = re.compile(rf"\\(?:boxed|fbox)\s*{_BRACED}")
_CASES = re.compile(r"\\begin\{d?cases\*?\}(.*?)\\end\{d?cases\*?\}([^\n]*)", re.DOTALL)


def document_body(text: str) -> str:
    r"""Without the comments and the preamble.

    >>> document_body(r"\newcommand{\sq}[1]{(#1)^2} \sq{a + b}").split()
    ['(a', '+', 'b)^2']
    """
    text = re.sub(r"(?m)(?:^|(?<=[\s{}]))%(?!\*%|in%).*", "", text)
    macros = _USUAL | {
        match[1]: Macro(int(match[2] or match[4] or 0), " ".join(match[5].split()), match[3])
        for match in _DEFINITION.finditer(text)
    }
    text = _DEFINITION.sub(lambda match: _newlines(match[0]), text)
    preamble, _, body = text.rpartition(r"\begin{document}")
    for _ in range(DEEPEST):
        body = _expanded(body, macros, longest=len(text) + 10 * LONGEST)
    return _newlines(preamble) + _CASES.sub(_supported, _BOX.sub(_unboxed, body))


def _newlines(text: str) -> str:
    return "\n" * text.count("\n")


def _expanded(text: str, macros: dict[str, Macro], longest: int) -> str:
    """The outermost macros, once. One that lacks an argument is left as it is."""
    parts, done, length = [], 0, 0
    for command in _COMMAND.finditer(text):
        if command.start() < done or not (macro := macros.get(command[0])):
            continue
        values, end = [], command.end()
        if macro.default is not None:
            option = _OPTION.match(text, end)
            values, end = ([option[1]], option.end()) if option else ([macro.default], end)
        while len(values) < macro.arguments and (argument := _ARGUMENT.match(text, end)):
            values.append(argument[2] or argument[1].replace("\n", " "))
            end = argument.end()
        if len(values) < macro.arguments:
            continue
        parts += [text[done : command.start()], " "]
        for piece in re.split(r"(#[1-9])", macro.body):
            is_argument = re.fullmatch(r"#[1-9]", piece) and int(piece[1]) <= len(values)
            parts.append(_joined(parts[-1], values[int(piece[1]) - 1] if is_argument else piece))
            if (length := length + len(parts[-1])) > longest:
                raise DataError(f"The macro {command[0]} is too long when it is written out.")
        parts.append(" " + _newlines(text[command.start() : end]))
        done = end
    return "".join([*parts, text[done:]])


def _joined(before: str, text: str) -> str:
    """A command's name must not run on into a letter."""
    return f" {text}" if text[:1].isalpha() and re.search(r"\\[A-Za-z]+$", before) else text


def _unboxed(box: re.Match[str]) -> str:
    """A box round a part of an expression still groups it."""
    return f" {box[1]} " if re.search(r"=|\\approx", box[1]) else f"{{{box[1]}}}"


def _supported(cases: re.Match[str]) -> str:
    """A function that is zero in all cases but one becomes that one, with its condition beside it."""
    rows = [row.partition("&") for row in re.split(r"\\\\(?:\[\d[^]]*\])?", cases[1].replace("\n", " "))]
    live = [
        (value, where) for value, _, where in rows if re.sub(r"\\[,;]|[\s,;]", "", value) not in ("", "0")
    ]
    written = r"\cases"  # which cannot be read
    if len(live) == 1:
        where = re.sub(r"\\(?:text|mbox)\w*\{([^{}]*)\}", r" \1 ", live[0][1]).replace("$", "")
        written = rf"{live[0][0]} \qquad {where}"
    return f" {written} {cases[2]}{_newlines(cases[0])}"
