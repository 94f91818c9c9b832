"""Checking derivatives that the user worked out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from linstat.core.errors import DataError, FormulaError, suggestion
from linstat.design.language.expression import parse_expression
from linstat.verification.check import Check, Checks, not_comparable
from linstat.verification.user.algebra import (
    CONSTANTS,
    is_provably_zero,
    pieces,
    precise,
    spelled,
    tidied,
    to_sympy,
    value_of,
)
from linstat.verification.user.domain import Domain, Point

MOST_PARAMETERS = 12
TOLERANCE = 1e-30
"""Relative, in arithmetic of sixty digits."""
FEWEST_POINTS = 8
LONGEST_SHOWN = 2000
"""Operations in an expression that is still worth printing."""


class Claim(NamedTuple):
    name: str
    given: sp.Expr
    right: sp.Expr


def check_derivation(
    logdensity: str,
    wrt: str | Sequence[str],
    *,
    score: str | Sequence[str] | None = None,
    hessian: str | Sequence[str] | Sequence[Sequence[str]] | None = None,
    assume: str | None = None,
    seed: int = 0,
) -> Checks:
    """Check the score or the Hessian of one observation's log-density: symbolically, or else numerically.

    Args:
        logdensity: As in "y*log(mu) - mu". Any name but `pi` and `e` is a real number.
        wrt: The parameters, as a list or with commas between them.
        score: The first derivatives, in the same order and form.
        hessian: The second derivatives, as rows: a list of lists, or text with ";" between rows.
            One triangle is enough.
        assume: Where the result need hold, as in "sigma > 0, 0 < p < 1, y %in% c(0, 1)". By default it
            is wherever the log-density is real.
        seed: For the points of the numerical comparison.

    >>> right, wrong = check_derivation("y*log(mu) - mu", "mu", score="(y - mu)/mu", hessian="y/mu^2")
    >>> right.status, right.against
    ('agrees', 'symbolically')
    >>> print(wrong.reason)
    It should be -y/mu^2. Yours has the opposite sign.
    """
    if score is None and hessian is None:
        raise DataError("There is nothing to check. Give the score, the hessian, or both.")
    if not isinstance(logdensity, str) or not isinstance(assume, str | None):
        raise DataError('logdensity and assume are text, as in "y*log(mu) - mu" and "mu > 0".')
    if not isinstance(seed, int | np.integer) or seed < 0:
        raise DataError(f"seed is a whole number from 0; it cannot be {seed!r}.")
    tree = parse_expression(logdensity)
    used = list(dict.fromkeys(node.value for node in tree.walk() if node.kind == "name"))
    parameters = _parameters(wrt, used)
    names = CONSTANTS | {
        name: sp.Symbol(name) for name in used if name in parameters or name not in CONSTANTS
    }
    density = to_sympy(tree, names)
    slopes = [density.diff(names[name]) for name in parameters]

    def read(text: str) -> sp.Expr:
        return to_sympy(parse_expression(text), names)

    claims = []
    if score is not None:
        entries = _listed(score)
        if len(entries) != len(parameters):
            raise DataError(
                f"score has {len(entries)} entries, and needs one for each of {', '.join(parameters)}."
            )
        claims += [
            Claim(f"Score in {n}", read(e), s) for n, e, s in zip(parameters, entries, slopes, strict=True)
        ]
    for i, j, entry in _cells(hessian, len(parameters)) if hessian is not None else ():
        name = f"Hessian in {parameters[i]}" + f" and {parameters[j]}" * (i != j)
        claims.append(Claim(name, read(entry), slopes[i].diff(names[parameters[j]])))
    domain = Domain.read(assume or "", names)
    needed = [density, *(claim.right for claim in claims)]
    points = domain.points(needed, seed)
    points += domain.across_kinks(points, needed, [claim.given for claim in claims])
    return Checks(_judged(claim, domain, points) for claim in claims)


def _listed(given: Any) -> list[str]:
    if isinstance(given, str):
        return [text for text, _ in pieces(given, ",")]
    return [str(entry) for entry in given] if np.iterable(given) else [str(given)]


def _parameters(wrt: Any, used: list[str]) -> list[str]:
    parameters = [name.strip("`") for name in _listed(wrt)]
    for name in parameters:
        if name not in used:
            raise FormulaError(
                f"wrt names {name!r}, which is not in the log-density. {suggestion(name, used)}"
            )
    if not 0 < len(set(parameters)) == len(parameters) <= MOST_PARAMETERS:
        raise DataError(f"wrt takes from 1 to {MOST_PARAMETERS} parameters, each named once.")
    return parameters


def _cells(hessian: Any, size: int) -> list[tuple[int, int, str]]:
    """The row, column and text of each entry of a square or a triangle."""
    given = hessian.strip().rstrip(";").split(";") if isinstance(hessian, str) else hessian
    rows = [_listed(row) for row in (given if np.iterable(given) else [given])]
    lengths, rising = [len(row) for row in rows], list(range(1, size + 1))
    if lengths not in ([size] * size, rising, rising[::-1]):
        raise DataError(
            f"hessian needs {size} row{'s' * (size > 1)} of {size}, or one triangle of them, but its "
            "rows have "
            f"{', '.join(map(str, lengths)) or 'no'} entries. Put commas within a row, and ; between rows."
        )
    upper = lengths == rising[::-1]
    return [(i, j + i * upper, entry) for i, row in enumerate(rows) for j, entry in enumerate(row)]


def _judged(claim: Claim, domain: Domain, points: list[Point]) -> Check:
    name, given, right = claim
    settled = [found for point in points if (found := _settled(claim, domain, point))]
    points, gaps = [point for point, _ in settled], [gap for _, gap in settled]
    pairs = [(value_of(given, point), value_of(right, point)) for point in points]
    wrong = [place for place, gap in enumerate(gaps) if gap > TOLERANCE]
    if not wrong and is_provably_zero(given - right):
        return Check(
            name, "agrees", np.nan, np.nan, 0.0, "SymPy reduces the difference to zero.", "symbolically"
        )
    if not wrong and len(points) < FEWEST_POINTS:
        reason = "It could not be proved, and too few points were found where the log-density is real."
        return not_comparable(name, f"{reason} Say where they lie, with assume.", against="numerically")
    # The first point that shows the difference plainly, or else the one that shows it best.
    place = next((place for place in wrong if gaps[place] > 0.01), int(np.argmax(gaps)))
    ours, theirs = (np.nan if value is None else float(value) for value in pairs[place])
    where = ", ".join(f"{symbol.name} = {float(points[place][symbol]):.12g}" for symbol in domain.symbols)
    reason = f"It is not proved, but the two match to thirty digits at {len(points)} random points."
    check = Check(name, "agrees", ours, theirs, TOLERANCE, reason, "numerically", gaps[place], where)
    if not wrong:
        return check
    shown = (
        spelled(tidied(right)) if sp.count_ops(right) <= LONGEST_SHOWN else "an expression too long to print"
    )
    only_negative = all(domain.has_negative(points[i]) for i in wrong) and not domain.has_negative(points[0])
    hint = " Yours is right where every name is positive; if they are, say so with assume." * only_negative
    return replace(check, status="disagrees", reason=f"It should be {shown}.{hint or _hint(pairs)}")


def _settled(claim: Claim, domain: Domain, point: Point) -> tuple[Point, float] | None:
    """The gap at a point, in as many digits as it takes to vanish or to hold still."""
    if (gap := _gap(claim, point)) <= TOLERANCE:
        return point, gap
    gaps = []
    for digits in (400, 800):
        with precise.workdps(digits):
            point = {symbol: point[symbol] for symbol in domain.symbols}
            if value_of(claim.right, point) is None:
                return None
            gaps.append(_gap(claim, point))
        if gaps[-1] <= TOLERANCE:
            return point, gaps[-1]
    return (point, gaps[1]) if gaps[0] == gaps[1] else None


def _gap(claim: Claim, point: Point) -> float:
    ours, theirs = value_of(claim.given, point), value_of(claim.right, point)
    if ours is None:  # what is too large on the way says nothing, but what is not real is wrong
        return 0.0 if _overflows(claim.given, point) else np.inf
    # A true zero may be left as rounding, far below the parts that cancelled.
    parts = max((abs(point[part]) for side in claim[1:] for part in side.args if point.get(part)), default=0)
    return float(abs(ours - theirs) / (max(abs(ours), abs(theirs), 1e-20 * parts) or 1))


def _overflows(expression: sp.Expr, point: Point) -> bool:
    failed = (part for part in sp.postorder_traversal(expression) if point.get(part) is None)
    first = next(failed)
    return (
        first.is_Mul
        or first.func in (sp.exp, sp.sinh, sp.cosh)
        or all(point[part] > 0 for part in first.args)
    )


def _hint(pairs: list[tuple[Any, Any]]) -> str:
    """Names the commonest slips: a factor, or a constant."""
    pairs = [pair for pair in pairs if pair[0] is not None]
    if len(pairs) < FEWEST_POINTS:
        return ""
    ratios = [ours / theirs for ours, theirs in pairs if abs(theirs) > 1e-20]
    if ratios and ratios[0] and max(ratios) - min(ratios) <= 1e-20 * abs(ratios[0]):
        factor = float(ratios[0])
        return " Yours has the opposite sign." if factor == -1 else f" Yours is {factor:.12g} times that."
    shifts = [ours - theirs for ours, theirs in pairs]
    constant = max(shifts) - min(shifts) <= 1e-20 * abs(shifts[0])
    return f" Yours is that {'plus' if shifts[0] > 0 else 'less'} {abs(float(shifts[0])):.12g}." * bool(
        constant
    )
