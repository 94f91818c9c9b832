"""What a report says of a typed likelihood."""

from linstat.core.errors import listing
from linstat.design.notation.lexer import is_latex
from linstat.design.notation.spelling import spelled
from linstat.models.mle.fit import MleFit
from linstat.reporting.prose.numbers import significant
from linstat.reporting.sections.writeup import estimated
from linstat.reporting.study import Study


def estimation(study: Study[MleFit]) -> str:
    fit, density = study.fit, study.fit.family.density
    written = density.text + (f", where {density.where}" if density.where else "")
    if is_latex(written):  # its source is no sentence
        written = spelled(density.plain_tree)
    sentences = [
        f"The estimates maximise the sum over the rows of the log-density {written}.",
        f"Its parameters follow {listing(fit.formula.split('; '), most=len(density.names))}.",
        "Its derivatives are exact, and the information is the observed one.",
    ]
    if fit.tallies:
        counts = listing(f"{count:,} are {kind}" for kind, count in fit.tallies.items())
        sentences.append(f"Of the observations, {counts}.")
    return " ".join(sentences)


def results(study: Study[MleFit]) -> str:
    """The terms' estimates, and then those of the parameters that have no predictors."""
    constants = [
        f"The estimate of {name} was {significant(row['estimate'])} "
        f"({study.confidence} CI {significant(row['lower'])} to {significant(row['upper'])})."
        for name, row in study.fit.constants(study.level).dropna().iterrows()
    ]
    return " ".join(filter(None, [estimated(study), *constants]))
