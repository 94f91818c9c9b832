"""The pieces of a report that any row likelihood gets: its parts' tables, and its other parameters."""

from collections.abc import Callable, Iterator
from typing import Any

from linstat.core.errors import listing
from linstat.diagnostics.evidence.examination import sampling
from linstat.diagnostics.finding import Finding
from linstat.likelihood.row import Part
from linstat.models.likelihood.fit import LikelihoodFit
from linstat.reporting.content import Cell, Column, Content, Figure, Paragraph, Table, link
from linstat.reporting.figures.estimates import (
    APART,
    Record,
    as_ratios,
    coefficient_table,
    full_names,
    interval_columns,
    precise,
    readable,
    stepped_forest,
)
from linstat.reporting.figures.residuals import qq_panel
from linstat.reporting.order import leading
from linstat.reporting.parts import by_part
from linstat.reporting.prose.wording import in_sentence, kind_of_estimate, part_scale
from linstat.reporting.sections.coefficients import (
    INTERACTING,
    MOST_IN_FOREST,
    NO_ERROR,
    coefficient_note,
    differences,
    wald,
    wald_columns,
    work_of_fit,
)
from linstat.reporting.sections.summary import MOST_ESTIMATES
from linstat.reporting.steps import in_steps, with_step
from linstat.reporting.study import Study

_ENDS = ("estimate", "lower", "upper")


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


def _name(study: Study[LikelihoodFit], base: str, part: Part) -> str:
    return base if part == study.fit.family.parts[0] else f"{base}-{part.name}"


def main(study: Study[LikelihoodFit]) -> Iterator[Content]:
    for part, naming, frame in by_part(study, study.once(wald)):
        every, curves = readable(naming, frame) if naming.fit.design.terms else (frame, "")
        shown, chosen = leading(naming, every.dropna(subset="estimate"), MOST_ESTIMATES)
        shown, names = in_steps(study, shown), full_names(naming)
        if not len(shown):
            continue
        scale, heading = part_scale(study, part), "Estimate"
        spelt: Callable[..., list[Any]] = precise
        note = f"Estimates are on the scale of {scale.units}.{curves}"
        if study.fit.ratio_kind and naming.fit.design.terms:
            spelt, heading = as_ratios, scale.measure.capitalize()
            note = f"Each is a ratio of the {scale.outcome}; 1 means no association.{curves}"
        if shown["se"].isna().any():
            note += " A blank is a robust standard error that these data cannot give."
        note = f"{note} {chosen}".rstrip()
        rows: list[list[Cell]] = [
            [with_step(study, names[name], name), *spelt(row, *_ENDS), row["p"]]
            for name, row in shown.to_dict("index").items()
        ]
        columns = [Column("Term", "text"), Column(heading), *interval_columns(study), Column("p", "p")]
        title = f"Main estimates: {part.name}" if "part" in study.fit.coef.index.names else "Main estimates"
        yield Table(
            _name(study, "main", part),
            title,
            columns,
            rows,
            [note, " See ", link("Estimates", "estimates"), " for the full table."],
        )


def tables(study: Study[LikelihoodFit]) -> Iterator[Content]:
    fit = study.fit
    yield Paragraph(kind_of_estimate(study))
    for part, naming, frame in by_part(study, study.once(wald)) if len(fit.coef) else ():
        yield coefficient_table(
            naming,
            _name(study, "estimates", part),
            f"Coefficients, on the scale of {part_scale(study, part).units}",
            frame,
            *wald_columns(study),
            coefficient_note(study),
        )
        if not (scale := part_scale(study, part)).log_base:
            yield from differences(naming, _name(study, "differences", part), frame, scale.units)


def ratios(study: Study[LikelihoodFit]) -> Iterator[Content]:
    for part, naming, frame in by_part(study, study.once(wald)):
        (shown, curves), scale = readable(naming, frame), part_scale(study, part)
        if scale.log_base and len(shown):
            note = "Each is the exponential of a coefficient, with its Wald interval; 1 means no association."
            if any(len(term.factors) > 1 for term in naming.fit.design.terms):
                curves += f" {INTERACTING}"
            yield coefficient_table(
                naming,
                _name(study, "ratios", part),
                f"Ratios of the {scale.outcome}",
                shown,
                [Column(scale.measure.capitalize()), *interval_columns(study), Column("p", "p")],
                lambda row: [*as_ratios(row, *_ENDS), row["p"]],
                note + curves,
                stepped=True,
            ).explaining(NO_ERROR)


def constants(study: Study[LikelihoodFit]) -> Iterator[Content]:
    if len(table := study.fit.constants(study.level)):
        rows = [[name, *precise(row, *table)] for name, row in table.to_dict("index").items()]
        columns = [Column("Parameter", "text"), Column("Estimate"), Column("SE"), *interval_columns(study)]
        note = "Each interval is Wald's on the scale of the parameter's link, and so stays within its range."
        yield Table("constants", "Other parameters", columns, rows, note)


def plots(study: Study[LikelihoodFit]) -> Iterator[Content]:
    for part, naming, frame in by_part(study, study.once(wald).dropna(subset="estimate")):
        every, curves = readable(naming, frame)
        if not len(every):
            continue
        shown, chosen = leading(naming, every, MOST_IN_FOREST)
        scale, in_ratios = part_scale(study, part), bool(study.fit.ratio_kind)
        axis = f"Ratio of the {scale.outcome} (log scale)" if in_ratios else f"Difference in {scale.units}"
        panels = stepped_forest(naming, shown, axis, in_ratios)
        caption = f"Each point is an estimate and each line its {study.confidence} interval."
        caption += f"{APART if len(panels) > 1 else ''}{curves} {chosen}".rstrip()
        yield Figure(_name(study, "forest", part), "Coefficients", caption, panels)


def profiles(study: Study[LikelihoodFit]) -> Iterator[Content]:
    fit = study.fit
    if fit.covariance.is_robust:
        return
    if not study.affords(work_of_fit(study), 24 * len(fit.solution.gamma)):
        how = 'coefficients(method="profile") gives them.'
        yield Paragraph(f"Profile-likelihood intervals are left out at this size; {how}", "aside")
        return

    def cells(row: Record) -> list[Cell]:
        own: list[Cell] = [*precise(row, "estimate", "profile_lower", "profile_upper"), row["profile_p"]]
        return [*own, *precise(row, "lower", "upper"), row["p"]]

    columns = [Column("Estimate")]
    for group in ("Profile likelihood", "Wald"):
        columns += [*interval_columns(study, group), Column("p", "p", group=group)]
    both = study.once(wald).join(fit.coefficients(study.level, "profile").add_prefix("profile_"))
    for part, naming, frame in by_part(study, both):
        if len(shown := readable(naming, frame)[0] if naming.fit.design.terms else frame):
            title = f"{study.confidence} intervals by profile likelihood, for {part_scale(study, part).units}"
            note = "A profile interval holds the values that a likelihood-ratio test does not reject."
            yield coefficient_table(
                naming,
                _name(study, "profiles", part),
                title,
                shown,
                columns,
                cells,
                note,
                compact=True,
                stepped=True,
            ).explaining(
                "Where the likelihood cannot be followed as far as a bound or zero, the cell is blank."
            )


def quantile_residuals(study: Study[Any], finding: Finding) -> Iterator[Content]:
    caption = (
        "Each residual is the normal score of its response's place in the fitted distribution. A response "
        "that has a probability of its own, as a count or one at a limit does, is placed at random within "
        "it. Under the model the points follow the line, mostly within the pointwise 95% envelope."
    )
    panel = qq_panel(finding.plot["residuals"], "Quantile residual")
    yield Figure("qq", "Normal Q-Q plot of quantile residuals", caption + sampling(study.fit), [panel])
