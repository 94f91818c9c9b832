"""Would the lasso select the same terms from other rows?"""

import numpy as np
import pandas as pd

from linstat.core.errors import LinstatError, listing
from linstat.core.rows import Rows
from linstat.diagnostics.commands import Call
from linstat.diagnostics.examination import Unanswerable, once, sample_of, sampling
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.wording import counted, percent
from linstat.models.sparse import LassoFit

RESAMPLES = 40
STABLE = 0.8
"""The share of half-samples in which a term must be selected."""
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
    if not len(unstable):
        return Finding(
            "ok", f"Every selected term is selected again in at least {how}.{sampling(fit)}", table=table
        )
    share = chosen[unstable.index].sum() / chosen.sum()
    named = listing((f"{name} ({value:.0%})" for name, value in unstable.items()), most=4)
    message = (
        f"Of the {counted(len(chosen), 'selected term')}, {len(unstable):,} {'is' if len(unstable) == 1 else 'are'} "
        f"selected again in under {how}: {named}. Such terms carry {percent(share)} of the standardised coefficients."
    )
    consequence, advice = (
        float(share / MATERIAL_SHARE),
        "Report how often each term is selected, not a list of terms.",
    )
    remedy, call = Remedy(advice), Call.of(fit)
    if fit.l1_ratio > 0.2 and consequence >= 1:
        options = {"l1_ratio": 0.5 if fit.l1_ratio > 0.8 else 0.1, "penalty": fit.rule or "cv", "grid": None}
        remedy = Remedy(
            f"{advice} More ridge keeps correlated terms together.",
            call.changed(options, model="elastic_net"),
        )
    elif fit.rule == "cv":
        remedy = Remedy(f"{advice} A larger penalty drops the weakest.", call.changed({"penalty": "1se"}))
    return Finding(severity(consequence), message + sampling(fit), remedy, consequence, table=table)


@once
def frequencies(fit: LassoFit) -> pd.Series:
    """How often each term is selected, from the sample where the rows are many."""
    block = sample_of(fit)
    try:
        small = fit if len(block) == fit.nobs and fit.rows.parts.in_memory else fit.refit(Rows.of(block))
        shares = small.selection(RESAMPLES)
    except LinstatError as error:
        raise Unanswerable(f"the refits failed: {error}") from None
    if np.isnan(shares).any():
        raise Unanswerable("the refits to half the rows failed")
    return shares
