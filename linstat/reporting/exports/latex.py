"""Text as LaTeX sets it, with no package loaded. Nothing in it can act as a command."""

import re
import unicodedata
from functools import cache

from linstat.models.text import displayed
from linstat.reporting.prose.numbers import LOWERED

_MARKS = {"[": "{[}", "*": "{*}", "|": r"\textbar{}", "-": "-{}", "`": r"\textasciigrave{}"}
"""The first two would be read as part of the line break before them, and -- would become a dash."""
_ONLY_IN_T1 = '«»‹›„‚ÐÞðþĄąĐđĘęĮįŊŋŲų"'
"""LaTeX's default encoding lacks these. T1 is always there to switch to."""
_SPELT = re.compile("[ -ňŊ-žΆΈ-ΊΌΎΏΑ-ΡΣ-ώ\u2002\u2003\u2009\u202f–—‘’“”†‡•…‰′€™←→↔⇒∂∇∈∑−∓∗√∝∞∼≈≠≡≤≥⋅]")
"""The characters that have a spelling in LaTeX itself. Others are left to the document's fonts."""
_ALWAYS_READ = "ȘșȚț"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_LOW_DIGITS = "₀₁₂₃₄₅₆₇₈₉"
_BREAK = "\0"

OTHER_SCRIPTS = """\
% Some names are in a script that LaTeX does not set by default. Use XeLaTeX or LuaLaTeX with a font that has
% it (\\usepackage{fontspec}\\setmainfont{...}), or for Cyrillic in pdfLaTeX, \\usepackage[T2A]{fontenc}.
"""


def escaped(text: str, narrow: bool = False) -> str:
    r"""A long name may break at its punctuation and, in a `narrow` column, every so many letters.

    >>> print(escaped("50% of x_1 ≤ 10⁻³"))
    50\% of x\_1 \ensuremath{\leq} 10$^{-3}$
    """

    def breakable(word: re.Match[str]) -> str:
        pieces = re.sub(r"([_/:,=]|\.(?!\d))(?=.)", rf"\1{_BREAK}", word[0])
        return re.sub(r"[^\W_]{12}(?=[^\W_]{6})", rf"\g<0>{_BREAK}", pieces) if narrow else pieces

    text = re.sub(r"\S{25,}", breakable, unicodedata.normalize("NFC", displayed(text)))
    return re.sub(f"[{_RAISED}]+|-(?=-)|[^-]", lambda found: _spelt(found[0]), text)


def needs_fonts(latex: str) -> bool:
    """Whether escaped text holds characters that the document must provide for."""
    return any(not character.isascii() and character not in _ALWAYS_READ for character in latex)


@cache
def _spelt(part: str) -> str:
    from pylatexenc.latexencode import unicode_to_latex

    if part == _BREAK:
        return r"\allowbreak{}"
    if part in _MARKS:
        return _MARKS[part]
    if part[0] in _RAISED:
        return f"$^{{{part.translate(LOWERED)}}}$"
    if part in _LOW_DIGITS:
        return f"$_{_LOW_DIGITS.index(part)}$"
    if part in _ONLY_IN_T1:
        letter = r"\textquotedbl" if part == '"' else unicode_to_latex(part)
        return rf"{{\fontencoding{{T1}}\selectfont{letter}}}"
    return unicode_to_latex(part, unknown_char_warning=False) if _SPELT.match(part) else part
