"""Right-to-left names among left-to-right text.

Left alone, two Hebrew or Arabic names and what stands between them are shown as one right-to-left run,
so that "A − B" reads "B − A".
"""

import re

MARK = "\u200e"
"""Invisible, and read as a left-to-right letter. More programs know it than know Unicode's isolates."""

_LETTER = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
RIGHT_TO_LEFT = re.compile(rf"""({_LETTER}(?:[-_'" \u200c]?(?:{_LETTER}|[0-9]+(?![.,]?[0-9]|%)))*)""")
"""One name: words with single spaces between them, and any whole numbers among them."""


def left_to_right(text: str) -> str:
    """Text whose names are shown in the order that they are written. A lone name is left as it is.

    >>> left_to_right("a − b"), left_to_right("א − ב").split(MARK)
    ('a − b', ['', 'א', ' − ב', ''])
    """
    if text.isascii() or RIGHT_TO_LEFT.fullmatch(text) or not RIGHT_TO_LEFT.search(text):
        return text
    return MARK + RIGHT_TO_LEFT.sub(rf"\1{MARK}", text)
