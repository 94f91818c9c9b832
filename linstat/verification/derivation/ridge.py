"""Ridge in matrices: its closed form, least squares on augmented rows, and its covariance."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import sympy as sp

from linstat.core.errors import listing
from linstat.core.types import Array
from linstat.models.penalised.ridge import RidgeFit
from linstat.solvers.linear import inflation_of
from linstat.verification.audit.noise import UNIT
from linstat.verification.check import MOST_NOISE, Check, not_comparable
from linstat.verification.crosscheck.sample import OutOfReach, written_out
from linstat.verification.derivation.family import row_expected
from linstat.verification.derivation.sheet import Sheet, result_check
from linstat.verification.derivation.symbolic import T, diag, evaluate, inverse, matrices, notation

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


class RidgeInformation(NamedTuple):
    """At the estimates and unit dispersion, over all rows, for the design's columns less `centres`."""

    matrix: Array
    centres: Array


def matrix_steps(fit: RidgeFit, information: RidgeInformation | None) -> Iterator[Check]:
    """The closed form takes a sample of a large table. The covariance takes all its rows."""
    if information is None:
        reason = f"With {len(fit.beta):,} columns the matrices are too large to write out."
        yield not_comparable(NAME, reason, against="derivation")
        return
    units, used, to_design = _scaling(fit, information.centres)
    gram, sheet = information.matrix * np.outer(units, units), _sheet(fit)
    inflation = len(gram) * inflation_of(gram + fit.nobs * fit.k * sheet.values[P])
    if not UNIT * inflation < MOST_NOISE:
        reason = "The penalty is too slight for so nearly dependent columns to be inverted directly."
        yield not_comparable(NAME, reason, against="derivation")
        return
    if fit.family.is_least_squares:
        yield from _closed_form(fit)
        sheet.values[H] = gram
    else:
        weighted = T(Z) * diag(row_expected) * Z
        sheet.values[weighted] = gram
        sheet.let(H, weighted)
    sizes = np.sqrt(np.where(used, gram.diagonal(), fit.nobs) / fit.nobs)
    noise = UNIT * inflation * (1 + np.max(np.abs(information.centres) * units / sizes))
    yield from _covariance(sheet, fit, used, to_design, noise)


def _sheet(fit: RidgeFit) -> Sheet:
    charged = np.arange(len(fit.beta)) >= fit.design.layout.intercept
    return Sheet({P: np.diag(1.0 * charged), n: fit.nobs, k: fit.k, s2: fit.dispersion})


def _scaling(fit: RidgeFit, centres: Array) -> tuple[Array, Array, Array]:
    """What multiplies each centred column to give Z, which columns count, and the way back to the design."""
    free = int(fit.design.layout.intercept)
    scale = np.append(np.ones(free), fit.scale)
    used = fit.scaling.inverse[1 - free :] > 0  # a constant column leaves only rounding once it is centred
    to_design = np.diag(1 / scale)
    to_design[:free] -= centres / scale
    return used / scale, used, to_design


def _closed_form(whole: RidgeFit) -> list[Check]:
    try:
        fit, reason = written_out(whole)
    except OutOfReach as failure:
        return [not_comparable(NAME, str(failure), against="derivation")]
    block, sheet, free = fit.rows.whole(), _sheet(fit), fit.design.layout.intercept
    columns, charged = block.matrix(), sheet.values[P].diagonal()
    centres = columns.mean(axis=0) * charged * free
    units, used, to_design = _scaling(fit, centres)
    response = block.y if block.offset is None else block.y - block.offset
    level = response.mean() * free
    sheet.values |= {Z: (columns - centres) * units, y: response - level, zero: 0 * units}
    gram = sheet.let(H, T(Z) * Z)
    sizes = np.sqrt(np.where(used, gram.diagonal(), fit.nobs) / fit.nobs)
    inflation = len(gram) * inflation_of(gram + fit.nobs * fit.k * sheet.values[P])
    noise = UNIT * inflation * (1 + np.max(np.abs(centres) * units / sizes))
    ways = {
        "Closed form": SHRUNK * T(Z) * y,
        "Least squares on augmented rows": regressed(above(Z, sp.sqrt(n * k) * P), above(y, zero)),
    }
    found = {name: to_design @ sheet.let(b, right) + level * (1 - charged) for name, right in ways.items()}
    natural = np.maximum(abs(fit.beta), np.abs(to_design) @ (np.sqrt(np.mean(sheet.values[y] ** 2)) / sizes))
    checks = [result_check(name, fit.coef, each, reason, natural, noise) for name, each in found.items()]
    text = f"{COLUMNS} The penalty acts as extra rows whose response is zero."
    return sheet.step("The closed form", text, *checks)


def _covariance(sheet: Sheet, fit: RidgeFit, used: Array, to_design: Array, noise: float) -> list[Check]:
    matrix = (
        to_design @ sheet.let(V, (s2 if fit.family.has_dispersion else 1) * SHRUNK * H * SHRUNK) @ to_design.T
    )
    se, shrunk, gram = np.sqrt(np.abs(matrix.diagonal())), evaluate(SHRUNK, sheet.values), sheet.values[H]
    outer = np.abs(to_design) @ np.abs(shrunk)
    noises = noise + UNIT * len(se) * fit.dispersion * (outer @ np.abs(gram) * outer).sum(axis=1) / se**2
    clear, reason = (
        used & (noises < MOST_NOISE),
        "The reported values against the displayed formula, on all rows.",
    )
    checks = []
    if clear.any():
        se, noises, square = se[clear], noises[clear], np.ix_(clear, clear)
        checks.append(
            result_check("Standard errors from the sandwich", fit.se[clear], se, reason, None, noises)
        )
        if fit.covariance_root is not None:  # else the fit keeps no covariance
            ours, noises = fit.cov.to_numpy()[square], noises + noises[:, None]
            checks.append(result_check("Covariances", ours, matrix[square], reason, np.outer(se, se), noises))
    if (lost := fit.terms[used & ~clear]).size:
        reason = f"For {listing(lost)}, the terms of the plain formula cancel to rounding."
        checks.append(not_comparable("Other standard errors", reason, against="derivation"))
    hat = shrunk @ gram
    ours = pd.Series({"effective": fit.effective_df, "residual": fit.residual_df})
    theirs = [np.trace(hat), fit.nobs - 2 * np.trace(hat) + np.sum(hat * hat.T)]
    reason = "From the traces of the hat matrix and of its square, on all rows."
    checks.append(result_check("Degrees of freedom", ours, theirs, reason, np.maximum(ours, len(hat)), noise))
    text = "" if fit.family.is_least_squares else f"{COLUMNS} "
    text += (
        "The covariance is a sandwich, because the penalty adds curvature but no noise. It ignores the bias."
    )
    return sheet.step("The covariance", text, *checks)
