"""Do a few stray rows decide the predictions? It is asked of the fits that are judged by predictions."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from linstat.core.block import Block
from linstat.core.errors import LinstatError
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import (
    EVIDENCE,
    Unanswerable,
    family_of,
    has_outcomes,
    refit_without,
    rows_of,
    sample_of,
    sampling,
)
from linstat.diagnostics.evidence.totals import Extremes
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.questions.influence import omitting
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import percent, rows_named
from linstat.inference.influence import Measures
from linstat.models.fit import Fit
from linstat.models.lda.fit import LdaFit
from linstat.models.local.fit import LocalFit
from linstat.models.penalised.fit import PenalisedFit

MOST_ROWS = 20
MATERIAL_SHIFT = 0.2
"""In residual standard deviations."""
MATERIAL_CHANCE = 0.05
MATERIAL_RATE = 0.1


def of_penalised(fit: PenalisedFit) -> Finding:
    (rows, deletion), column = fit.deletion, Measures._fields.index("studentized")
    df = max(deletion.residual_df - 1, 1)
    unit = max(np.sqrt(fit.deviance / df), 1) if fit.family.is_count else 1

    def surprise(block: Block) -> Array:
        return 2 * special.stdtr(df, -np.abs(deletion.measures(block)[:, column]) / unit)

    return _without_strays(fit, rows, surprise)


def of_discriminant(fit: LdaFit) -> Finding:
    found = fit.solution
    width = found.whitening.shape[1]
    return _without_strays(fit, rows_of(fit), lambda block: special.chdtrc(width, found.distances(block)))


def of_local(fit: LocalFit) -> Finding:
    if fit.robust:
        return Finding("ok", "The robustness passes already downweight outliers.")
    rows, table = rows_of(fit), fit.observations()
    position, p = rows.whole().position, 2 * special.ndtr(-np.abs(table["studentized"].to_numpy()))
    finding = _without_strays(fit, rows, lambda block: p[np.searchsorted(position, block.position)])
    if not finding.remedy:
        return finding
    advice = "Check for errors, or downweight outliers."
    return replace(finding, remedy=Remedy(advice, Call.of(fit).changed({"robust": True})))


def _without_strays(fit: Fit, rows: Rows, surprise: Callable[[Block], Array]) -> Finding:
    """`surprise` gives the p-value of each row's distance from the fit."""
    most = min(MOST_ROWS, max(fit.nobs // 10, 1))
    found = rows.sum(
        lambda block: Extremes(block.position, -np.nan_to_num(surprise(block), nan=1)[:, None]).top(most),
        lambda left, right: left.joined(right).top(most),
    )
    position = np.sort(found.position[-found.measures[:, 0] < EVIDENCE / fit.nobs])
    if not len(position):
        return Finding("ok", "No row lies further from the fit than chance allows among this many.")
    stray = rows_of(fit).take(position)
    named = rows_named(fit, stray)
    try:
        refit = refit_without(fit, position)
    except LinstatError as error:
        raise Unanswerable(f"the refit without the outlying {named} failed: {error}") from None
    consequence, words = _shift(fit, refit, position)
    message = f"Without the outlying {named}, the predictions for the other rows typically move by {words}."
    message, plot = message + sampling(fit), {"positions": position}
    if consequence < 0.5:
        return Finding("ok", message, consequence=consequence, plot=plot, refit=refit)
    return Finding(severity(consequence), message, omitting(fit, stray), consequence, plot=plot, refit=refit)


def _shift(fit: Fit, refit: Fit, position: Array) -> tuple[float, str]:
    block = sample_of(fit)
    block = block[~np.isin(block.position, position)]
    before, after = fit.expected(block), refit.expected(block)
    if has_outcomes(fit):
        shift = np.sqrt(np.mean(np.abs(before - after).reshape(len(block), -1).max(axis=1) ** 2))
        return shift / MATERIAL_CHANCE, f"{100 * shift:.1f} percentage points"
    if family_of(fit).is_count:
        shift = np.abs(before - after).sum() / after.sum()
        return shift / MATERIAL_RATE, percent(shift)
    shift = min(np.linalg.norm(before - after) / (np.linalg.norm(block.y - after) or 1e-300), 999)
    return min(shift / MATERIAL_SHIFT, 100), f"{shift:.2f} residual standard deviations"
