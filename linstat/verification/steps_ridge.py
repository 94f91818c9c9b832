"""Ridge in matrices: its closed form, least squares on augmented rows, and its covariance."""

from collections.abc import Iterator

import numpy as np
import sympy as sp

from linstat.core.errors import listing
from linstat.core.types import Array
from linstat.models.ridge import RidgeFit
from linstat.verification.audit import inflation_of
from linstat.verification.audit_noise import UNIT
from linstat.verification.check import MOST_NOISE, Check, not_comparable
from linstat.verification.rowwise import ScalarRows
from linstat.verification.sample import OutOfReach, written_out
from linstat.verification.sheet import Sheet, result_check
from linstat.verification.steps_family import row_expected
from linstat.verification.symbolic import T, diag, evaluate, inverse, matrices, notation

NAME = "Ridge's matrix formulas"


def _least_squares(columns: Array, response: Array) -> Array:
    norms = np.linalg.norm(columns, axis=0)
    return np.linalg.lstsq(columns / norms, response)[0] / norms


Z, y, P, b, H, V, zero = matrices("Z", "y", "P", r"\hat b", "H", "V", "0")
n, k, s2 = sp.symbols("n k s^2")
above = notation(r"\begin{bmatrix}#\\#\end{bmatrix}", lambda *parts: np.concatenate(parts), matrix=True)
regressed = notation(r"\mathrm{OLS}\left(#, #\right)", _least_squares, matrix=True)

SHRUNK = inverse(H + n * k * P)
COLUMNS = (
    r"$\bm{Z}$ holds the columns on the penalised scale, and $\bm{P}$ is the identity with a zero for any "
    "intercept."
)


def matrix_steps(whole: RidgeFit) -> Iterator[Check]:
    """On all rows, or on a sample of a large table."""
    try:
        fit, reason = written_out(whole)
    except OutOfReach as failure:
        yield not_comparable(NAME, str(failure), against="derivation")
        return
    block, free, coef = fit.rows.whole(), int(fit.design.layout.intercept), fit.coef.to_numpy()
    columns, is_slope = block.matrix(), np.arange(len(coef)) >= free
    centre, scale = columns.mean(axis=0) * is_slope * free, np.append(np.ones(free), fit.scale)
    used = fit.scaling.inverse[1 - free :] > 0  # a constant column leaves only rounding once it is centred
    standard, to_design = (columns - centre) / scale * used, np.diag(1 / scale)
    to_design[:free] -= centre / scale
    offset = np.zeros(len(block)) if block.offset is None else block.offset
    level = np.mean(block.y - offset) * free
    eta = standard @ (coef * scale) + centre @ coef + offset
    weights = ScalarRows(fit.family, block, eta[:, None], 1.0).expected()[:, 0, 0]
    sheet = Sheet({Z: standard, y: block.y - offset - level, P: np.diag(1.0 * is_slope), zero: 0 * scale})
    sheet.values |= {n: fit.nobs, k: fit.k, row_expected: weights, s2: fit.dispersion}

    gram = sheet.let(H, T(Z) * Z if fit.family.is_least_squares else T(Z) * diag(row_expected) * Z)
    sizes = np.sqrt(np.where(used, (standard**2).mean(axis=0), 1))
    inflation = len(coef) * inflation_of(gram + fit.nobs * fit.k * sheet.values[P])
    noise = UNIT * inflation * (1 + np.max(np.abs(centre) / scale / sizes * used))
    if not UNIT * inflation < MOST_NOISE:
        reason = "The penalty is too slight for so nearly dependent columns to be inverted plainly."
        yield not_comparable(NAME, reason, against="derivation")
        return
    if fit.family.is_least_squares:
        ways = {
            "Closed form": SHRUNK * T(Z) * y,
            "Least squares on augmented rows": regressed(above(Z, sp.sqrt(n * k) * P), above(y, zero)),
        }
        found = {name: to_design @ sheet.let(b, right) + level * ~is_slope for name, right in ways.items()}
        natural = np.maximum(abs(coef), np.abs(to_design) @ (np.sqrt(np.mean(sheet.values[y] ** 2)) / sizes))
        checks = [result_check(name, fit.coef, each, reason, natural, noise) for name, each in found.items()]
        text = f"{COLUMNS} The penalty acts as extra rows whose response is zero."
        yield from sheet.step("The closed form", text, *checks)

    matrix = sheet.let(V, (s2 if fit.family.has_dispersion else 1) * SHRUNK * H * SHRUNK)
    se = np.sqrt(np.abs((to_design @ matrix * to_design).sum(axis=1)))
    outer = np.abs(to_design) @ np.abs(evaluate(SHRUNK, sheet.values))
    noises = noise + UNIT * len(coef) * fit.dispersion * (outer @ np.abs(gram) * outer).sum(axis=1) / se**2
    name, clear = "Standard errors from the sandwich", used & (noises < MOST_NOISE)
    checks = (
        [result_check(name, fit.se[clear], se[clear], reason, None, noises[clear])] if clear.any() else []
    )
    if (lost := fit.terms[used & ~clear]).size:
        reason = f"For {listing(lost)}, the terms of the plain formula cancel to rounding."
        checks.append(not_comparable("Other standard errors", reason, against="derivation"))
    text = "" if fit.family.is_least_squares else f"{COLUMNS} "
    text += (
        "The covariance is a sandwich, because the penalty adds curvature but no noise. It ignores the bias."
    )
    yield from sheet.step("The covariance", text, *checks)
