"""Has ridge's penalty steadied the estimates? One that is chosen for prediction need not."""

from linstat.core.errors import listing
from linstat.diagnostics.collinearity import MATERIAL_INFLATION
from linstat.diagnostics.finding import NO_REMEDY, Finding, Remedy
from linstat.diagnostics.remedies.commands import Call
from linstat.models.penalised.ridge import RidgeFit

MOST = MATERIAL_INFLATION**2


def ask(fit: RidgeFit) -> Finding | None:
    factors = fit.coefficients()["vif"].dropna().sort_values(ascending=False)
    if len(factors) < 2:
        return None
    worst = f"{factors.iloc[0]:,.1f}, for {factors.index[0]}"
    if not len(unsteady := factors.index[factors > MOST]):
        return Finding("ok", f"At this k the largest variance inflation factor is {worst}.")
    message = (
        f"At this k the variance inflation factor is still above 10 for {listing(unsteady, most=5)}; the "
        f"largest is {worst}. Such estimates would change much in another sample. Predictions are not harmed."
    )
    path, remedy = fit.path, NO_REMEDY
    if "vif" in path and len(steady := path.index[path["vif"].max(axis=1) < 0.9 * MOST]):
        k = float(f"{steady.min():.2g}")
        advice = f"To read single coefficients, accept more bias: k = {k:g} brings every VIF under 10."
        remedy = Remedy(advice, Call.of(fit).changed({"k": k}))
    return Finding("note", message, remedy, consequence=0.9)
