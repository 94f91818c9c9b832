"""The pieces of a report that any row likelihood gets: its method, other parameters and residuals."""

from collections.abc import Iterator
from typing import Any

from linstat.core.errors import listing
from linstat.diagnostics.evidence.examination import sampling
from linstat.diagnostics.finding import Finding
from linstat.models.likelihood.fit import LikelihoodFit
from linstat.reporting.content import Column, Content, Figure, Table
from linstat.reporting.figures.estimates import (
    interval_columns,
    precise,
)
from linstat.reporting.figures.residuals import qq_panel
from linstat.reporting.prose.wording import in_sentence
from linstat.reporting.sections.coefficients import NO_ERROR
from linstat.reporting.study import Study


def estimation(study: Study[LikelihoodFit]) -> str:
    fit = study.fit
    name = in_sentence(fit.family.name.replace("_", " "))
    objective = "weighted pseudo-likelihood" if fit.has_sampling_weights else "likelihood"
    sentences = [
        f"The estimates are by maximum {objective} for a {name} response, with the observed information."
    ]
    for part, own in zip(fit.family.parts[1:], fit.design.others, strict=True):
        if own.formula:
            sentences.append(f"The {part.name} part has the formula {own.formula} and the {part.link} link.")
    if fit.tallies:
        sentences.append(
            f"Of the observations, {listing(f'{n:,} are {kind}' for kind, n in fit.tallies.items())}."
        )
    return " ".join(sentences)


def constants(
    study: Study[Any], key: str = "constants", title: str = "Parameters without predictors"
) -> Iterator[Content]:
    if len(table := study.fit.constants(study.level)):
        rows = [[name, *precise(row, *table)] for name, row in table.to_dict("index").items()]
        columns = [Column("Parameter", "text"), Column("Estimate"), Column("SE"), *interval_columns(study)]
        note = "Each interval is Wald's on the scale of the parameter's link."
        yield Table(key, title, columns, rows, note).explaining(NO_ERROR)


def quantile_residuals(study: Study[Any], finding: Finding) -> Iterator[Content]:
    caption = (
        "Each residual is the normal score of its response's place in the fitted distribution. A response "
        "that has a probability of its own, as a count or one at a limit does, is placed at random within "
        "it. Under the model the points follow the line, mostly within the pointwise 95% envelope."
    )
    panel = qq_panel(finding.plot["residuals"], "Quantile residual")
    yield Figure("qq", "Normal Q-Q plot of quantile residuals", caption + sampling(study.fit), [panel])
