"""Cutting a formula or an expression into tokens, and pointing at one of them."""

import re
import unicodedata
from typing import NamedTuple

from linstat.core import limits
from linstat.core.errors import FormulaError

# A name is whatever is not punctuation: `\w` would cut Thai and Hindi words at their vowel marks.
_LETTER = r"[^\s\x00-\x2d/:-@\[-^`{-\x9f−–—∼～˜×“”‘’]"
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
_TOKEN = re.compile(
    rf"""(?P<number>(?>{_NUMBER})(?!{_LETTER}))
    |(?P<word>{_LETTER}+)
    |`(?P<quoted>(?:[^`]|``)++)`
    |(?P<text>"[^"]*"|'[^']*')
    |(?P<symbol>\*\*|\|\||[<>=!]=|%in%|[-+*/^:~<>=!&|,()\[\]])
    |(?P<other>\S)""",
    re.VERBOSE,
)
_PLAIN_NAME = re.compile(rf"(?!\.?[0-9]|\.$){_LETTER}+")
TRUTHS = {"True": 1.0, "TRUE": 1.0, "False": 0.0, "FALSE": 0.0}


class Token(NamedTuple):
    kind: str
    """ "number", "word", "quoted" (a name in backticks), "text", "symbol" or "end"."""
    value: str
    start: int
    stop: int


def tokenize(source: str) -> list[Token]:
    """The tokens of `source`, and then one that marks its end.

    >>> [token.value for token in tokenize("`my x`**2")]
    ['my x', '^', '2', '']
    """
    if len(source) > limits.FORMULA_LENGTH:
        raise FormulaError(
            f"The formula has {len(source):,} characters, and the limit is {limits.FORMULA_LENGTH:,}. "
            "A dot stands for all other columns, as in y ~ ."
        )
    tokens = [_token(source, match) for match in _TOKEN.finditer(source)]
    end = len(source.rstrip())
    return [*tokens, Token("end", "", end, end + 1)]


def quote(name: str) -> str:
    """A column's name as a formula spells it.

    >>> quote("Solar.R"), quote("my x")
    ('Solar.R', '`my x`')
    """
    plain = _PLAIN_NAME.fullmatch(name) and name not in TRUTHS
    return name if plain else f"`{name.replace('`', '``')}`"


def pointing(message: str, source: str, start: int, stop: int) -> str:
    """`message`, then the stretch of `source` around a token, with marks under that token.

    >>> print(pointing("No such column.", "y ~ wt", 4, 6))
    No such column.
        y ~ wt
            ^^
    """
    stop = min(stop, start + 60)
    before = ("..." if start > 40 else "") + source[max(start - 40, 0) : start]
    after = source[stop : stop + 30] + ("..." if len(source) > stop + 30 else "")
    line = "".join(c if c.isprintable() else " " for c in before + source[start:stop] + after)
    return f"{message}\n    {line}\n    {' ' * _width(before)}{'^' * max(_width(source[start:stop]), 1)}"


def _width(text: str) -> int:
    """The cells that `text` takes in a terminal."""
    spacing = (c for c in text if not unicodedata.combining(c))
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in spacing)


def _token(source: str, match: re.Match[str]) -> Token:
    kind = str(match.lastgroup)
    value, problem = match[kind], None
    if kind == "other":
        problem = (
            f"This {value} is never closed."
            if value in "`'\""
            else "Stata's a#b is a:b here, a##b is a*b, and i.g is C(g). A name with a # goes in backticks."
            if value == "#"
            else f"The character {value!r} has no meaning here. A name that holds it goes in backticks."
        )
    elif kind == "word" and value in TRUTHS:
        kind = "number"
    elif kind == "word" and value != "." and not _PLAIN_NAME.fullmatch(value):
        problem = "A name that starts with a digit goes in backticks, and a product needs its *."
    elif kind == "quoted":
        value = value.replace("``", "`")
    elif kind == "text":
        value = value[1:-1]
    elif value == "**":
        value = "^"
    if problem:
        raise FormulaError(pointing(problem, source, *match.span()))
    return Token(kind, value, *match.span())
