"""Numbers as a paper prints them: a true minus sign, powers of ten, and no more digits than are known."""

import math
from datetime import date, timedelta

from linstat.diagnostics.wording import counted as counted
from linstat.models.text import MISSING, number, p_value
from linstat.reporting.content import Bars, Cell, Column, Number, Span

_RAISED = str.maketrans("0123456789-", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻")
LOWERED = {raised: digit for digit, raised in _RAISED.items()}


def typeset(text: str) -> str:
    """
    >>> typeset("-1.2e-05")
    '−1.2×10⁻⁵'
    """
    mantissa, _, exponent = text.partition("e")
    power = f"×10{str(int(exponent)).translate(_RAISED)}" if exponent else ""
    return mantissa.replace("-", "−") + power


def significant(value: float, digits: int = 3) -> str:
    """
    >>> significant(-0.012345), significant(4201.75)
    ('−0.0123', '4,202')
    """
    return typeset(number(value if isinstance(value, int) else float(value), digits))


def brief(value: float, digits: int = 4) -> str:
    """The same without trailing zeros, for a value of the data or a setting.

    >>> brief(2.5), brief(100.0), brief(1e-8)
    ('2.5', '100', '1×10⁻⁸')
    """
    mantissa, mark, exponent = number(float(value), digits).partition("e")
    return typeset((mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + mark + exponent)


def exact(value: float) -> str:
    """A setting with all the digits that it was given.

    >>> exact(0.123456), exact(0.1 + 0.2)
    ('0.123456', '0.3')
    """
    return brief(value, 12)


def fixed(value: float, decimals: int) -> str:
    """
    >>> fixed(-0.001, 2), fixed(1234.56, 1)
    ('0.00', '1,234.6')
    """
    return typeset(f"{value:z,.{decimals}f}") if abs(value) < 1e12 else significant(value, 4)


def percent(share: float, decimals: int = 1) -> str:
    """
    >>> percent(0.1234), percent(0.0001), percent(0.9999)
    ('12.3%', '0.01%', '99.99%')
    """
    if not math.isfinite(share):
        return MISSING
    while decimals < 4 and share not in (0, 1) and round(100 * share, decimals) in (0, 100):
        decimals += 1
    return f"{fixed(100 * share, decimals)}%"


def p_clause(p: float) -> str:
    """
    >>> p_clause(0.04321), p_clause(1e-9)
    ('p = 0.043', 'p < 0.001')
    """
    return "p < 0.001" if p < 0.001 else f"p = {p_value(p)}"


def to_precision(value: float, error: float, digits: int = 3) -> Number:
    """A value to the decimal place at which its standard error has `digits` significant digits.

    >>> to_precision(40.70539, 3.071).text, to_precision(40.70539, math.nan).text
    ('40.71', '40.71')
    """
    if not (0 < error < math.inf and math.isfinite(value)):
        return Number(value, significant(value, digits + 1))
    decimals = max(digits - 1 - int(f"{error:.{digits - 1}e}".partition("e")[2]), 0)
    if decimals > 7 or abs(value) >= 1e9:
        lead = math.floor(math.log10(abs(value) or error) - math.log10(error))
        shown = min(max(digits + lead, 2), 7)
        return Number(value, significant(value, shown) if abs(value) < 1e9 else typeset(f"{value:.3e}"))
    return Number(value, fixed(value, decimals))


def spelled(cell: Cell, column: Column) -> str:
    """A table's cell as text."""
    if cell is None or isinstance(cell, str):
        return cell or ""
    if isinstance(cell, Bars):
        return ""
    if isinstance(cell, Number | Span):
        return cell.text
    if column.kind == "p":
        return p_value(cell)
    if column.kind == "percent":
        return percent(cell, 1 if column.decimals is None else column.decimals)
    if column.kind == "count" or column.decimals is not None:
        return fixed(cell, column.decimals or 0)
    return significant(cell, column.digits)


def ratio(logarithm: float, error: float) -> Number:
    """A ratio from its logarithm: three significant digits, or more where its standard error is tiny.

    >>> ratio(0.7, 0.2).text, ratio(0.00123, 0.0002).text, ratio(-30, 5).text
    ('2.01', '1.0012', '9.4×10⁻¹⁴')
    """
    value = math.inf if logarithm > 709 else math.exp(logarithm)
    digits = min(max(3, 1 - math.floor(math.log10(error))), 8) if 0 < error < math.inf else 3
    if 0.1 <= value < 10:
        return Number(value, fixed(value, digits - 1))
    return Number(
        value,
        typeset(f"{value:.2e}") if 1e6 <= value < math.inf else significant(value, digits - (value < 1)),
    )


def day(days: float) -> str:
    """The date so many days after 1 January 1970."""
    return str(date(1970, 1, 1) + timedelta(days=min(max(days, -719162), 2932896)))
