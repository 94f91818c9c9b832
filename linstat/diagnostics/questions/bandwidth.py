"""Does a local fit smooth too much or too little, and is its noise as even as its bands assume?"""

import numpy as np

from linstat.diagnostics.evidence.examination import (
    EVIDENCE,
    Residuals,
    Unanswerable,
    once,
    rows_of,
    sample_of,
    sampling,
)
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.questions import variance
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import change, ratio_size
from linstat.models.local.fit import LocalFit

MATERIAL_ERROR = 1.1
"""The leave-one-out error over the least that another neighbourhood gives."""


def ask(fit: LocalFit) -> Finding:
    name = "span" if fit.span else "bandwidth"
    if fit.search is not None:
        return Finding("ok", "Leave-one-out chose the bandwidth, so no other that was tried predicts better.")
    errors = fit.criterion()["loo_rmse"].dropna()
    if not len(errors) or not errors.min() > 0:
        raise Unanswerable("the leave-one-out error is zero or undefined")
    size, best = fit.window.size, float(f"{errors.idxmin():.3g}")
    here = errors.iloc[np.abs(errors.index - size).argmin()]
    consequence = min(ratio_size(here / errors.min(), MATERIAL_ERROR), 100)
    if consequence < 0.5:
        return Finding("ok", f"No {name} near this one lowers the leave-one-out error by as much as 5%.")
    message = (
        f"The fit {'smooths away real structure' if best < size else 'follows the noise'}: a {name} of "
        f"{best:g} in place of {size:.3g} takes the leave-one-out error {change(here, errors.min())}."
    )
    remedy = Remedy(f"Use the {name} that predicts best.", Call.of(fit).changed({name: best}))
    return Finding(severity(consequence), message, remedy, consequence)


def spread(fit: LocalFit) -> Finding:
    """The bands take one σ for the whole curve."""
    found = variance.trend(fit, residuals_of(fit))
    if found.p >= EVIDENCE:
        return Finding("ok", found.sentence + sampling(fit))
    consequence = ratio_size(found.spread, variance.MATERIAL_SPREAD)
    message = f"{found.sentence} The band assumes one spread, so it is too narrow where the spread is wide."
    remedy = Remedy("Read the band as a rough guide, or transform the response so that its spread is even.")
    return Finding(
        severity(consequence), message + sampling(fit), remedy, consequence, plot={"against": found.name}
    )


@once
def residuals_of(fit: LocalFit) -> Residuals:
    block = sample_of(fit)
    table = fit.observations().iloc[np.searchsorted(rows_of(fit).whole().position, block.position)]
    free = table["studentized"].notna().to_numpy()
    if free.sum() < 8:
        raise Unanswerable("the curve passes through nearly every row")
    fitted = table["fitted"].to_numpy()[free]
    return Residuals(block[free], fitted, fitted, table["studentized"].to_numpy()[free])
