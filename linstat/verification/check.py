"""One comparison between what linstat reports and a second source."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from linstat.models.text import Printable, number, plain

if TYPE_CHECKING:  # the checker of derivations starts sooner without it
    import pandas as pd

Status = Literal["agrees", "disagrees", "not_comparable"]

TOLERANCE = 1e-8
"""For two solutions of one problem."""
MOST_NOISE = 1e-4
"""A gap that reaches the printed digits is a disagreement, whatever its cause."""


@dataclass(frozen=True)
class Step:
    """A step of a derivation, as it is shown. It travels with the checks that were made of it."""

    title: str
    text: str
    """Prose, with LaTeX between dollar signs."""
    formulas: tuple[str, ...]


@dataclass(frozen=True)
class Check:
    """A quantity found in two ways. Of many numbers, it keeps the pair that is furthest apart."""

    name: str
    status: Status
    value: float
    """linstat's."""
    reference: float
    """The second source's."""
    tolerance: float
    reason: str
    """What was compared and how conventions were converted, or why nothing could be."""
    against: str = "statsmodels"
    difference: float = np.nan
    """The gap between the two values, in the units of the tolerance."""
    where: str = ""
    """The entry that the two values belong to."""
    step: Step | None = field(default=None, repr=False)
    """The step of the derivation that it checks; None for a cross-check."""


class Checks(Printable, tuple[Check, ...]):
    """Checks in order, which print as a table."""

    @property
    def disagreeing(self) -> "Checks":
        return Checks(check for check in self if check.status == "disagrees")

    @property
    def verdict(self) -> str:
        """A sentence that counts them by status."""
        wrong = len(self.disagreeing)
        made = sum(check.status != "not_comparable" for check in self)
        rest = f"; {len(self) - made} could not be made" if made < len(self) else ""
        if wrong:
            return f"{wrong} of {made} checks {'disagrees' if wrong == 1 else 'disagree'}{rest}."
        if made > 1:
            return f"All {made} checks agree{rest}."
        return f"1 check agreed{rest}." if made else f"0 checks agreed{rest}."

    def table(self) -> "pd.DataFrame":
        """One row per check."""
        import pandas as pd

        columns = ["status", "against", "value", "reference", "difference", "tolerance", "where", "reason"]
        return pd.DataFrame(map(vars, self), columns=["name", *columns]).set_index("name")

    def _lines(self) -> list[str]:
        lines = []
        for check in self:
            gap = f": off by {number(check.difference, 2)}" if np.isfinite(check.difference) else ""
            lines.append(f"{check.status:<15}{check.name} ({check.against}){gap}")
            if check.status == "disagrees" and not np.isnan([check.value, check.reference]).all():
                place = f"{check.where}: " if check.where else ""
                lines.append(f"{'':<17}{place}{check.value:.12g} against {check.reference:.12g}")
            if check.status != "agrees":
                lines.append(f"{'':<17}{check.reason}")
        return [*map(plain, lines), self.verdict]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        table = self.table().to_html(na_rep="")
        return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(self.verdict)}</p>{table}</div>'


def compared(
    name: str,
    value: ArrayLike,
    reference: ArrayLike,
    tolerance: float,
    reason: str,
    *,
    against: str = "statsmodels",
    scale: ArrayLike | None = None,
    labels: "Sequence[Any] | pd.Index | None" = None,
    noise: ArrayLike = 0.0,
) -> Check:
    """Agrees if |value - reference| ≤ tolerance · scale in every entry. A NaN on one side alone disagrees.

    Args:
        scale: The size against which a gap is judged; by default that of the two values.
        labels: A name for each entry, in flattened order. A Series as `value` brings its own.
        noise: A bound on the gap that rounding alone can cause, known beforehand. A gap over the tolerance
            but within it proves nothing either way, and is `not_comparable`.

    >>> check = compared("Slopes", [1.0, 2.0], [1.0, 2.1], 1e-8, "Refitted.", labels=["a", "b"])
    >>> check.status, check.where, check.reference
    ('disagrees', 'b', 2.1)
    """
    import pandas as pd

    if labels is None and isinstance(value, pd.Series):
        labels = value.index
    ours, theirs = np.broadcast_arrays(np.asarray(value, float), np.asarray(reference, float))
    if np.isnan(ours).all() and np.isnan(theirs).all():
        return not_comparable(name, "Neither side has a value.", against=against)
    size = np.maximum(abs(ours), abs(theirs)) if scale is None else np.asarray(scale, float)
    with np.errstate(all="ignore"):
        gaps = np.nan_to_num(abs(ours - theirs) / size, nan=np.inf, posinf=np.inf)
    gaps = np.where(np.isfinite(ours) & np.isfinite(theirs), gaps, np.inf)
    gaps = np.where(ours == theirs, 0, np.where(np.isnan(ours) & np.isnan(theirs), -1, gaps)).ravel()
    unexplained = gaps > np.maximum(
        tolerance, np.fmin(np.broadcast_to(noise, ours.shape).ravel(), MOST_NOISE)
    )
    worst = int(np.where(unexplained | ~unexplained.any(), gaps, -1).argmax())
    status: Status = (
        "disagrees" if unexplained.any() else "agrees" if gaps[worst] <= tolerance else "not_comparable"
    )
    if status == "not_comparable":
        digits = int(-np.log10(gaps[worst]))
        reason = f"These data allow less precision than the tolerance; {digits} digits match. {reason}"
    label = "" if labels is None else labels[worst]
    return Check(
        name,
        status,
        float(ours.flat[worst]),
        float(theirs.flat[worst]),
        tolerance,
        reason,
        against,
        float(gaps[worst]),
        ": ".join(map(str, label)) if isinstance(label, tuple) else str(label),
    )


def not_comparable(name: str, reason: str, *, against: str = "statsmodels") -> Check:
    """A check that could not be made, with the reason."""
    return Check(name, "not_comparable", np.nan, np.nan, np.nan, reason, against)
