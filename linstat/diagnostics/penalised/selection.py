"""Would the lasso select the same terms from other rows?"""

import numpy as np
import pandas as pd

from linstat.core.errors import LinstatError, listing
from linstat.core.rows import Rows
from linstat.diagnostics.evidence.examination import Unanswerable, once, rows_of, sample_of, sampling
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import as_ridge
from linstat.diagnostics.wording import counted, percent
from linstat.models.penalised.lasso_fit import LassoFit
from linstat.solvers.penalised.scaling import linear_predictor

RESAMPLES = 40
STABLE = 0.8
"""The share of half-samples in which a term must be selected."""
ALIKE = 0.9
"""The correlation of twins. Swapping them must also cost less deviance than a test would notice."""
MOST_TWINS = 50
MOST_CELLS = 5_000_000
MATERIAL_SHARE = 0.25
"""Of the summed standardised coefficients, carried by terms that come and go."""


def ask(fit: LassoFit) -> Finding:
    sizes = fit.coefficients()["standardized"].dropna().abs()
    if not len(chosen := sizes[sizes > 0].sort_values(ascending=False, kind="stable")):
        return Finding("ok", "No term is selected at this penalty.")
    shares = frequencies(fit)[chosen.index]
    table = pd.DataFrame(
        {"standardized": fit.coefficients()["standardized"][chosen.index], "selected": shares}
    )
    unstable, how = shares[shares < STABLE], f"{percent(STABLE)} of {RESAMPLES} refits to half the rows"
    twins = _twins(fit, chosen[shares >= STABLE])
    message = f"Every selected term is selected again in at least {how}."
    if not len(unstable) and not twins:
        return Finding("ok", message + sampling(fit), table=table)
    if len(unstable):
        named = listing((f"{name} ({value:.0%})" for name, value in unstable.items()), most=4)
        message = (
            f"Of the {counted(len(chosen), 'selected term')}, {len(unstable):,} "
            f"{'is' if len(unstable) == 1 else 'are'} selected again in under {how}: {named}."
        )
    if twins:
        swaps = listing((f"{name} for {twin}" for name, twin in twins.items()), most=3)
        message += f" Swapping {swaps} would fit about as well."
    share = chosen[[*unstable.index, *twins]].sum() / chosen.sum()
    message += f" Such terms carry {percent(share)} of the standardised coefficients."
    consequence, advice = (
        float(share / MATERIAL_SHARE),
        "Report how often each term is selected, not a list of terms.",
    )
    remedy = Remedy(advice)
    if consequence >= 1 and (ridge := as_ridge(fit)):
        remedy = Remedy(f"{advice} For prediction, ridge shares the weight among terms that compete.", ridge)
    return Finding(severity(consequence), message + sampling(fit), remedy, consequence, table=table)


def _twins(fit: LassoFit, sizes: pd.Series) -> dict[str, str]:
    """Terms left out that the data cannot tell from a selected one, though halves of it favour the same."""
    block, names = sample_of(fit), fit.coef.index
    block = block[:: max(len(block) * len(names) // MOST_CELLS, 1)]
    columns = block.matrix()
    columns = columns - columns.mean(axis=0)
    columns /= np.linalg.norm(columns, axis=0).clip(1e-300)
    sizes = sizes.iloc[:MOST_TWINS]
    alike = np.abs(columns[:, names.get_indexer(sizes.index)].T @ columns) * (fit.beta == 0)
    information = fit.family.information(linear_predictor(block, fit.beta)).mean() * fit.nobs
    dispersion = fit.deviance / max(fit.nobs - fit.effective_df, 1) if fit.family.has_dispersion else 1
    return {
        name: names[row.argmax()]
        for (name, size), row in zip(sizes.items(), alike, strict=True)
        if row.max() > ALIKE and information * size**2 * (1 - row.max() ** 2) < 4 * dispersion
    }


@once
def frequencies(fit: LassoFit) -> pd.Series:
    """How often each term is selected, from the sample where the rows are many."""
    block = sample_of(fit)
    try:
        small = fit if len(block) == fit.nobs and rows_of(fit).parts.in_memory else fit.refit(Rows.of(block))
        shares = small.selection(RESAMPLES)
    except LinstatError as error:
        raise Unanswerable(f"the refits failed: {error}") from None
    if np.isnan(shares).any():
        raise Unanswerable("the refits to half the rows failed")
    return shares
