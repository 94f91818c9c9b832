"""What a report says of a typed likelihood."""

from linstat.core.errors import listing
from linstat.models.mle.fit import MleFit
from linstat.reporting.study import Study


def estimation(study: Study[MleFit]) -> str:
    fit, density = study.fit, study.fit.family.density
    where = f", where {density.where}" if density.where else ""
    sentences = [
        f"The estimates maximise the sum over the rows of the log-density {density.text}{where}.",
        f"Its parameters follow {listing(fit.formula.split('; '), most=len(density.names))}.",
        "Its derivatives are exact, and the information is the observed one.",
    ]
    if fit.tallies:
        counts = listing(f"{count:,} are {kind}" for kind, count in fit.tallies.items())
        sentences.append(f"Of the observations, {counts}.")
    return " ".join(sentences)
