"""Numbers and users' text, as people read them."""

import math
import sys
import unicodedata
from collections.abc import Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING

from linstat.core.direction import left_to_right

if TYPE_CHECKING:  # the checker of derivations prints, and needs no tables
    import pandas as pd

MISSING = "–"
_UNSAFE = ("Cc", "Cf", "Cs", "Zl", "Zp")
"""Unicode's categories of controls, formatting marks, lone surrogates and line separators."""
_NOT_IN_XML = "\ufffe\uffff"
_IN_ASCII = {"²": "^2", "³": "^3", "–": "-", "—": "-", "−": "-", "×": "x", "·": "*", "±": "+/-", "…": "..."}
_IN_ASCII |= {"≤": "<=", "≥": ">=", "≈": "~", "∞": "inf", "√": "sqrt", "→": "->", "“": '"', "”": '"'}
_IN_ASCII |= {"‘": "'", "’": "'", "′": "'", "α": "alpha", "β": "beta", "η": "eta", "θ": "theta"}
_IN_ASCII |= {"λ": "lambda", "μ": "mu", "σ": "sigma", "φ": "phi", "χ": "chi", "Δ": "Delta", "Σ": "Sigma"}
_UNCENTRED_NAMES = {
    "r2": "uncentred R-squared (about zero, with no intercept)",
    "adj_r2": "adjusted uncentred R-squared",
}
_NAMES = {
    "loglik": "log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "r2": "R-squared",
    "adj_r2": "adjusted R-squared",
    "icc": "ICC",
    "marginal_r2": "marginal R-squared",
    "conditional_r2": "conditional R-squared",
    "within_r2": "within R-squared",
    "pseudo_r2": "McFadden's R-squared",
    "effective_df": "effective df",
    "wilks_lambda": "Wilks' lambda",
    "loo_rmse": "leave-one-out RMSE",
}


def plain(text: object) -> str:
    r"""Text with its control characters spelt out, so that none can act on a terminal or spoil a file.

    >>> plain("a\x1b[2Jb")
    'a\\x1b[2Jb'
    """
    return "".join(
        ascii(c)[1:-1] if unicodedata.category(c) in _UNSAFE or c in _NOT_IN_XML else c for c in str(text)
    )


def displayed(text: object) -> str:
    """Plain text for a table or a figure, with right-to-left names kept in their order. Never for code."""
    return left_to_right(plain(text))


def printable(text: str) -> str:
    """Text that standard output can take. A Windows code page lacks most symbols, and most scripts."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    spelt = {ord(c): _IN_ASCII[c] for c in set(text) if c in _IN_ASCII and not c.encode(encoding, "ignore")}
    return text.translate(spelt).encode(encoding, "backslashreplace").decode(encoding)


class Printable:
    """For a result whose `repr` is written for people, so that printing it never fails."""

    def __str__(self) -> str:
        return printable(repr(self))


def number(value: float, digits: int = 4) -> str:
    """A number to some significant digits, with whole numbers in full.

    >>> [number(value) for value in (1234567.8, 2.5, 0.000012345, 3)]
    ['1,234,568', '2.500', '1.234e-05', '3']
    """
    if isinstance(value, int):
        return f"{value:,}"
    if not math.isfinite(value):
        return MISSING if math.isnan(value) else "∞" if value > 0 else "-∞"
    if not value:
        return "0"
    scientific = f"{value:.{digits - 1}e}"
    exponent = int(scientific.partition("e")[2])
    return f"{value:,.{max(digits - 1 - exponent, 0)}f}" if -4 <= exponent < 12 else scientific


def p_value(p: float) -> str:
    """
    >>> p_value(0.04321), p_value(1e-9)
    ('0.043', '<0.001')
    """
    return MISSING if math.isnan(p) else "<0.001" if p < 0.001 else f"{p:.3f}"


def entry(name: object, value: float | str) -> str:
    """A value as suits what it is. Likelihoods are read by their differences, so they keep two decimals."""
    if isinstance(value, str):
        return value
    if name in ("loglik", "aic", "bic") and math.isfinite(value):
        return f"{value:,.2f}"
    return p_value(value) if name in ("p", "p_differ") else number(value)


def in_a_line(statistics: Mapping[str, float], centred: bool) -> str:
    """A fit's statistics under their names in words. R² is `centred` where the fit spans a constant."""
    titles = _NAMES if centred else _NAMES | _UNCENTRED_NAMES
    return ", ".join(f"{titles.get(name, name)} {entry(name, value)}" for name, value in statistics.items())


def cells(table: "pd.DataFrame") -> "pd.DataFrame":
    """A table of numbers as one of text."""
    import pandas as pd

    columns = {name: [entry(name, value) for value in column.tolist()] for name, column in table.items()}
    return pd.DataFrame(columns, table.index)


def aligned(row: Sequence[str], widths: Sequence[int], between: str = "  ") -> str:
    """A line of a table for a terminal, with its first cell to the left and the others to the right."""
    from rich.cells import cell_len

    gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
    rest = (gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True))
    return between.join([row[0] + gaps[0], *rest]).rstrip()


def in_notebook(above: Sequence[str], tables: Sequence["pd.DataFrame"], below: Sequence[str]) -> str:
    """Tables between lines of text, as HTML in which a dollar sign starts no formula."""
    heading, footing = ("<br>".join(map(escape, lines)) for lines in (above, below))
    body = "".join(cells(table).to_html() for table in tables)
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{heading}</p>{body}<p>{footing}</p></div>'


def text_table(table: "pd.DataFrame", named: bool = False) -> str:
    """A table for a terminal: labels to the left, under their names if `named`, and numbers to the right."""
    from rich.cells import cell_len

    def label(name: object) -> str:
        return displayed(": ".join(map(str, name)) if isinstance(name, tuple) else name)

    def shown(cell: str) -> str:
        return {MISSING: "-", "∞": "inf", "-∞": "-inf"}.get(cell) or displayed(cell)

    body = [[label(name), *map(shown, row)] for name, *row in cells(table).itertuples(name=None)]
    rows = [[label(tuple(table.index.names)) if named else "", *map(label, table.columns)], *body]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(aligned(row, widths) for row in rows)
