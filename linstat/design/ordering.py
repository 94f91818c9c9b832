"""The order of a response's classes, which is never guessed from the alphabet."""

from collections.abc import Iterable

from linstat.core.errors import DataError, listing
from linstat.data.value_labels import Labels
from linstat.design.labelled import label_of
from linstat.design.levels import LOGICAL, LevelsSeen, level_meaning, level_text


def in_their_order(
    seen: LevelsSeen, order: Iterable[object] | None, label: str, labels: Labels
) -> tuple[str, ...]:
    """The classes from lowest to highest. `order` may also name classes that no row has.

    >>> import numpy as np
    >>> in_their_order(LevelsSeen.of(np.array([1.0, 3.0])), [3, 2, 1], "y", {})
    ('3', '1')
    """
    levels = seen.levels
    if order is None:
        if seen.declared or labels or levels == LOGICAL:
            return levels
        if all(isinstance(level_meaning(level), float) for level in levels):
            return tuple(sorted(levels, key=level_meaning))
        raise DataError(
            f"{label} holds text ({listing(map(repr, levels), most=8)}), which has no order of its own. "
            "List its classes from lowest to highest in order (--order), or use multinomial."
        )
    if isinstance(order, str | set | frozenset) or not isinstance(order, Iterable):
        raise DataError(
            f'order lists the classes from lowest to highest, as ["low", "high"] does, not {order!r}.'
        )
    by_meaning = {level_meaning(level): level for level in levels}
    texts = (level_text(label_of(each, labels)) for each in order)
    named = [text if text in levels else by_meaning.get(level_meaning(text), text) for text in texts]
    if twice := [level for level in levels if named.count(level) > 1]:
        raise DataError(f"order names {twice[0]!r} twice. Each class has one place.")
    if lacking := [level for level in levels if level not in named]:
        unused = [text for text in named if text not in levels]
        hint = f" No row has {listing(map(repr, unused), 'or')}." if unused else ""
        raise DataError(f"order leaves out {listing(map(repr, lacking))}, which {label} takes.{hint}")
    return tuple(level for level in named if level in levels)
