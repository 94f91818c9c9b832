"""The tests that referees ask for. They stand for reference: at large n they reject whatever is slight."""

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.block import Block, scaled
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import Unanswerable, pearson, require_residuals, sample_of
from linstat.diagnostics.questions.normality import shape
from linstat.models.regression.fit import RegressionFit

WHITE_COLUMNS = 20
"""Predictor columns up to which White's test is made; its products grow as their square."""
MOST_COLUMNS = 1_000
SHAPIRO_ROWS = 5_000


def classical_tests(fit: RegressionFit) -> pd.DataFrame:
    """Breusch-Pagan (studentized), White, RESET, Jarque-Bera and Shapiro-Wilk, for least squares.

    With weights they apply to the weighted residuals. `note` says why a test is missing or rests on a sample.

    >>> import linstat
    >>> fit = linstat.ols("y ~ x", {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [3, 5, 4, 8, 9, 8, 13, 12]})
    >>> classical_tests(fit).loc["RESET", ["statistic", "df", "p"]].astype(float).round(2).tolist()
    [0.05, 2.0, 0.95]
    """
    if not fit.family.is_least_squares:
        raise Unanswerable("these tests are for least squares")
    require_residuals(fit, 2)
    basis, nobs = fit.solution.model.basis, fit.nobs
    if basis.rank > MOST_COLUMNS:
        raise Unanswerable(f"the design has {basis.rank:,} columns, and the limit is {MOST_COLUMNS:,}")
    spread, mean, moments = _sums(fit)
    width = basis.rank + (not basis.has_constant)
    skewness, kurtosis = shape(moments)
    normal = nobs * (skewness**2 / 6 + kurtosis**2 / 24)
    too_wide = _missing(f"Not made with more than {WHITE_COLUMNS} predictor columns.")
    tests = {
        "Breusch-Pagan": _variance_test(spread, width, nobs),
        "White": _variance_test(spread, len(spread) - 1, nobs) if width <= WHITE_COLUMNS + 1 else too_wide,
        "RESET": _reset(fit, mean),
        "Jarque-Bera": (normal, 2, special.chdtrc(2, normal), ""),
        "Shapiro-Wilk": _shapiro_wilk(fit),
    }
    table = pd.DataFrame(tests.values(), pd.Index(list(tests), name="test"), ["statistic", "df", "p", "note"])
    return table.assign(against=["unequal variance"] * 2 + ["nonlinearity"] + ["non-normality"] * 2)


Result = tuple[float, float, float, str]


def _missing(reason: str) -> Result:
    return np.nan, np.nan, np.nan, reason


def _sums(fit: RegressionFit) -> tuple[Array, Array, Array]:
    """One pass: the Gram matrices of both auxiliary regressions, and the residuals' moments."""
    light, solution = fit.portable(), fit.solution
    model, constant = solution.model, int(solution.model.basis.has_constant)
    glimpse = model.predictor(sample_of(fit), solution.gamma)[1]
    centre = glimpse.mean() * (constant and not fit.design.roles.offset)
    unit, sigma = np.abs(glimpse - centre).max() or 1.0, np.sqrt(solution.dispersion)
    left, right = np.triu_indices(
        (model.basis.rank - constant) * (model.basis.rank - constant <= WHITE_COLUMNS)
    )

    def of(block: Block) -> tuple[Array, Array, Array]:
        panel, eta = model.predictor(block, solution.gamma)
        residual, whole = pearson(light, block, eta) / sigma, panel.array() / solution.sizes
        z, fitted = whole[:, constant:], (eta - centre) / unit
        spread = np.column_stack([np.ones(len(z)), z, z[:, left] * z[:, right], residual**2])
        mean = np.column_stack([whole, fitted**2, fitted * fitted**2, (block.y - eta) / sigma])
        moments = scaled(np.vander(residual, 5, increasing=True), block.count).sum(axis=0)
        return spread.T @ scaled(spread, block.count), mean.T @ scaled(mean, block.mass), moments

    return fit.rows.sum(of, cells=2 * model.basis.rank + len(left))


def _explained(gram: Array, columns: int) -> tuple[float, int]:
    """The sum of squares of the last column that the first `columns` explain, and their rank."""
    norms = np.sqrt(gram.diagonal()[:columns]).clip(1e-150)
    sizes, axes = np.linalg.eigh(gram[:columns, :columns] / np.outer(norms, norms))
    kept = sizes > 1e-12 * sizes[-1]
    return float(np.sum((gram[-1, :columns] / norms @ axes[:, kept]) ** 2 / sizes[kept])), int(kept.sum())


def _variance_test(gram: Array, columns: int, nobs: int) -> Result:
    """n·R² of the squared residuals."""
    (explained, rank), flat = _explained(gram, columns), gram[0, -1] ** 2 / nobs
    if rank == 1 or gram[-1, -1] - flat < 1e-12 * flat:
        return _missing("There is no predictor, or the residuals all have one size.")
    if rank >= nobs:
        return _missing("Its regression would have as many columns as rows.")
    statistic = nobs * max(explained - flat, 0) / (gram[-1, -1] - flat)
    return statistic, rank - 1, special.chdtrc(rank - 1, statistic), ""


def _reset(fit: RegressionFit, gram: Array) -> Result:
    """Ramsey's F test of the fitted values' squares and cubes."""
    explained, rank = _explained(gram, len(gram) - 1)
    df, left = rank - len(fit.solution.gamma), fit.nobs - rank
    if df < 1 or left < 1:
        return _missing("The model already spans the powers of its fitted values, or has no rows to spare.")
    statistic = explained / df / (max(gram[-1, -1] - explained, 1e-15 * explained) / left)
    return statistic, df, special.fdtrc(df, left, statistic), ""


def _shapiro_wilk(fit: RegressionFit) -> Result:
    from scipy.stats import shapiro

    block = sample_of(fit)
    residuals = pearson(fit, block, fit.solution.model.predictor(block, fit.solution.gamma)[1])
    chosen = np.random.default_rng(0).permutation(residuals)[:SHAPIRO_ROWS] / np.sqrt(fit.solution.dispersion)
    if len(chosen) < 3 or not np.ptp(chosen):
        return _missing("It needs three residuals that differ.")
    statistic, p = shapiro(chosen)
    return (
        statistic,
        np.nan,
        p,
        (f"On a random {len(chosen):,} observations." if len(chosen) < fit.nobs else ""),
    )
