"""Users' names, made to fit in a figure."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import takewhile

from linstat.core.direction import MARK, left_to_right
from linstat.models.text import plain
from linstat.reporting.figures.style import METRICS_FONT, TEXT_SIZE

LINE = 0.155
"""The height of a line of text, in inches."""
END_LABEL = "end-label"
"""The id of a text that stands in a panel's right margin."""
COLUMN_CELL = "column-cell"
"""The id of one that ends some points into that margin."""


def width_of(text: str) -> float:
    """The width of its longest line in inches. The font that measures it is wider than most browsers' own."""
    return max(sum(map(_advance, line)) for line in text.replace(MARK, "").split("\n"))


@cache
def _advance(character: str) -> float:
    from matplotlib import font_manager

    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties(family=METRICS_FONT)))
    if not font.get_char_index(ord(character)):
        return TEXT_SIZE / 72  # a square, as Chinese characters are
    font.set_size(TEXT_SIZE, 72)
    return font.load_char(ord(character)).linearHoriAdvance / 65536 / 72


def fitted(text: str, room: float, lines: int = 1) -> str:
    """Text broken into so many lines of `room` inches, and cut in the middle if it still does not fit.

    >>> fitted("systolic_blood_pressure_at_baseline", 1.5)
    'systolic_blo…at_baseline'
    """
    return "\n".join(map(left_to_right, _broken(plain(text.replace("\n", " ")), room, lines).split("\n")))


def all_fitted(labels: Sequence[str], room: float, lines: int = 1) -> list[str]:
    """`fitted` labels, of which those that would come out alike are cut where they do not differ.

    >>> all_fitted([f"systolic_pressure_{when}_the_first_examination" for when in ("at", "after")], 1.5)
    ['…at_the_fir…xamination', '…after_the…xamination']
    """
    found = [fitted(label, room, lines) for label in labels]
    for short in dict.fromkeys(found):
        places = [place for place, each in enumerate(found) if each == short]
        if len(alike := dict.fromkeys(labels[place] for place in places)) > 1:
            same = takewhile(lambda letters: len(set(letters)) == 1, zip(*alike, strict=False))
            shared = re.sub(r"[^\W_]*$", "", "".join(letters[0] for letters in same))
            if len(shared) > 1:
                own = all_fitted([f"…{label[len(shared) :]}" for label in alike], room, lines)
            else:  # they differ within one long word
                own = [fitted(f"{label} ({number})", room, lines) for number, label in enumerate(alike, 1)]
            for place in places:
                found[place] = dict(zip(alike, own, strict=True))[labels[place]]
    return found


def _broken(text: str, room: float, lines: int) -> str:
    if width_of(text) <= room:
        return text
    if lines > 1:
        fits = max(1, _leading(text, room))
        breaks = [i + 1 for i in range(fits // 2, fits) if text[i] in " _:×/"]
        cut = breaks[-1] if breaks else fits
        return f"{text[:cut].rstrip()}\n{_broken(text[cut:], room, lines - 1)}"
    half = (room - width_of("…")) / 2
    return f"{text[: _leading(text, half)]}…{text[len(text) - _leading(text[::-1], half) :]}"


def _leading(text: str, room: float) -> int:
    """How many of its first characters fit."""
    for count, character in enumerate(text):
        if (room := room - width_of(character)) < 0:
            return count
    return len(text)


def series(name: object) -> str:
    """A user's name as a `label` for the key. Matplotlib would hide one that starts with an underscore."""
    return f" {name}" if str(name).startswith("_") else str(name)
