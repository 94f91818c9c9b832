"""Users' names, made to fit in a figure."""

from unicodedata import east_asian_width

from linstat.models.text import plain

LINE = 0.155
"""The height of a line of text, in inches."""
END_LABEL = "end-label"
"""The id of a text that stands in a panel's right margin."""

_NARROW = dict.fromkeys("iljtfrI.,:;'!|()[] ", 0.044) | dict.fromkeys("mwMW%@−×", 0.108)


def width_of(text: str) -> float:
    """The width of its longest line in inches, in the widest of the usual fonts."""
    return max(
        sum(
            0.12 if east_asian_width(c) in "WF" else _NARROW.get(c, 0.085 if c.isupper() else 0.074)
            for c in line
        )
        for line in text.split("\n")
    )


def fitted(text: str, room: float, lines: int = 1) -> str:
    """Text broken into so many lines of `room` inches, and cut in the middle if it still does not fit.

    >>> fitted("systolic_blood_pressure_at_baseline", 1.5)
    'systolic_b…t_baseline'
    """
    text = plain(text.replace("\n", " "))
    if width_of(text) <= room:
        return text
    if lines > 1:
        fits = max(1, _leading(text, room))
        breaks = [i + 1 for i in range(fits // 2, fits) if text[i] in " _:×/"]
        cut = breaks[-1] if breaks else fits
        return f"{text[:cut].rstrip()}\n{fitted(text[cut:], room, lines - 1)}"
    half = (room - 0.1) / 2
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
