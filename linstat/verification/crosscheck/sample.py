"""The rows on which a second engine refits a large table."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from linstat.core.block import Block
from linstat.core.errors import LinstatError
from linstat.core.layout import Levels
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.models.fit import Fit
from linstat.verification.check import Check

SAMPLE_ROWS = 20_000
OF_EACH_OUTCOME = 100
"""Rows kept of every class, so that a rare one is not left separable."""
MOST_COLUMNS = 1000
MOST_CELLS = 4_000_000

F = TypeVar("F", bound=Fit)
Found = tuple[Array, Array]
"""Keys, and the positions of rows that have them."""


class OutOfReach(Exception):
    """There is no fit of a workable size to check, for the reason in the message."""


def sample_of(fit: Fit, size: int = SAMPLE_ROWS, seed: int = 0) -> Block:
    """All the fit's rows, or about `size` drawn at random with every class and level among them."""
    rows = fit.rows
    if rows.size <= size:
        return rows.whole()
    factors = sorted({f.key for term in rows.layout.terms for f in term if isinstance(f, Levels)})
    classes = len(fit.design.response.levels or ())
    quotas = [OF_EACH_OUTCOME] + [1] * len(factors)

    def of(block: Block) -> list[Found]:
        # Without classes, what matters is whether a count is zero or a share is one.
        outcome = block.y.astype(int) if classes else (block.y != 0) + 1 * (block.y == 1)
        cells = [outcome, *(block.columns[key].astype(int) * max(classes, 3) + outcome for key in factors)]
        return [_first(keys, block.position, most) for keys, most in zip(cells, quotas, strict=True)]

    def join(left: list[Found], right: list[Found]) -> list[Found]:
        return [
            _first(np.append(a[0], b[0]), np.append(a[1], b[1]), most)
            for a, b, most in zip(left, right, quotas, strict=True)
        ]

    needed = np.concatenate([positions for _, positions in rows.sum(of, join)])
    draws = round(max(size - len(needed), size // 2) * rows.span / rows.size)
    return rows.take(np.union1d(needed, np.random.default_rng(seed).choice(rows.span, draws, replace=False)))


def refitted(fit: F, most: int) -> F:
    """The fit itself or, past `most` rows, the same model on a sample. Raises `OutOfReach`."""
    if fit.rows.size <= most:
        return fit
    block = sample_of(fit, most)
    try:
        return fit.refit(Rows.of(block))
    except LinstatError as failure:
        cause = str(failure).partition(". ")[0].removesuffix(".")
        raise OutOfReach(f"A sample of {len(block):,} rows has no fit to compare. {cause}.") from None


def on_sample(checks: Iterable[Check], small: Fit, whole: Fit, detail: str = "") -> list[Check]:
    """Checks of `small`, whose reasons say so if that is a sample of `whole`."""
    said = (
        f" Both refitted a seeded sample of {small.rows.size:,} rows{detail}." if small is not whole else ""
    )
    return [replace(check, reason=check.reason + said) for check in checks]


def written_out(fit: F) -> tuple[F, str]:
    """A fit whose design matrix is small enough to put in a formula, and a check's reason that says which."""
    if (size := len(fit.design.names)) > MOST_COLUMNS:
        raise OutOfReach(f"With {size:,} columns the matrices are too large to write out.")
    small = refitted(fit, min(SAMPLE_ROWS, MOST_CELLS // size))
    rows = (
        "all rows" if small is fit else f"a seeded sample of {small.rows.size:,} rows, which linstat refitted"
    )
    return small, f"The reported values against the displayed formula, on {rows}."


def _first(keys: Array, positions: Array, most: int) -> Found:
    """The first `most` positions of each key."""
    order = np.argsort(keys, kind="stable")
    ranked = keys[order]
    kept = order[np.arange(len(keys)) - np.searchsorted(ranked, ranked) < most]
    return keys[kept], positions[kept]
