"""A mixed model in words, and its variance components."""

from collections.abc import Iterator

import pandas as pd

from linstat.core.errors import listing
from linstat.models.mixed.fit import MixedFit
from linstat.models.mixed.groups import Component
from linstat.models.mixed.variances import RESIDUAL, entries_of, group_variances, row_variance
from linstat.reporting.content import Bullets, Cell, Column, Content, Paragraph, Row, Section, Table
from linstat.reporting.figures.estimates import interval_columns
from linstat.reporting.prose.numbers import fixed, percent, significant
from linstat.reporting.prose.wording import in_sentence, scale
from linstat.reporting.sections.writeup import estimated
from linstat.reporting.study import Study

EVALUATIONS = 40
"""Of the likelihood, for one profile interval."""
MOST_WORK = 3e9


def grouping_name(study: Study[MixedFit], name: str) -> str:
    outer, *inner = map(study.label, study.fit.groups[name].columns)
    return " × ".join([outer, *inner])


def _in_words(study: Study[MixedFit], name: str) -> str:
    return " × ".join(map(study.phrase, study.fit.groups[name].columns))


def effect_name(study: Study[MixedFit], name: str) -> str:
    return (
        "intercept"
        if name == "Intercept"
        else f"{'effect' if '[' in name else 'slope'} of {study.term(name)}"
    )


def random_terms(study: Study[MixedFit]) -> str:
    """As in "a random intercept and slope of Days, correlated, for each of 18 groups of Subject"."""
    phrases = []
    for term in study.fit.design.random:
        name = next(each.grouping for each in study.fit.components if each.term is term)
        effects = listing(effect_name(study, each) for each in term.names)
        how = "" if len(term.names) == 1 else " (correlated)" if term.correlated else " (uncorrelated)"
        count = study.fit.group_counts[name]
        phrases.append(f"a random {effects}{how} for each of {count:,} groups of {_in_words(study, name)}")
    return listing(phrases, most=20)


def estimation(study: Study[MixedFit]) -> str:
    fit, solution = study.fit, study.fit.solution
    opening = f"The model has {random_terms(study)}."
    if fit.family.is_least_squares:
        criterion = "restricted maximum likelihood (REML)" if solution.reml else "maximum likelihood"
        return f"{opening} The estimates are by {criterion}, with normal effects and errors."
    method = "Laplace's approximation"
    if solution.nodes > 1:
        method = f"adaptive Gauss-Hermite quadrature with {solution.nodes} nodes"
    return (
        f"{opening} The estimates are by maximum likelihood for a {in_sentence(fit.family.title)} response "
        f"with the {fit.link} link, with the normal effects integrated out by {method}."
    )


def profiled(study: Study[MixedFit]) -> pd.DataFrame:
    """The table of variances, with intervals unless they would take too long."""
    fit, structure = study.fit, study.fit.solution.structure
    table, rows = fit.variances(method=None), 0 if fit.family.is_least_squares else fit.account.used
    work = 3e5 + 100 * structure.size + structure.dense_size**3 / 20 + rows * (100 + 20 * fit.solution.nodes)
    return fit.variances(study.level) if work * EVALUATIONS * len(table) <= MOST_WORK else table


def _sentences(study: Study[MixedFit]) -> Iterator[str]:
    fit, table = study.fit, study.once(profiled)

    def quoted(group: str, label: str, is_correlation: bool = False) -> str:
        row = table.loc[group, label].dropna()
        texts = {key: fixed(value, 2) if is_correlation else significant(value) for key, value in row.items()}
        ends = f" ({study.confidence} CI {texts['lower']} to {texts['upper']})" if len(texts) == 3 else ""
        return texts["estimate"] + ends

    terms = list(zip(fit.components, fit.solution.ranks, strict=True))
    if all(rank and component.names == ("Intercept",) for component, rank in terms):
        each = [
            f"{quoted(own.grouping, 'sd(Intercept)')} between groups of {_in_words(study, own.grouping)}"
            for own in fit.components
        ]
        yield f"The intercept's standard deviation was {listing(each, most=len(each))}."
        terms = []
    for component, rank in terms:
        group, names = component.grouping, component.names
        where = f"groups of {_in_words(study, group)}"
        if not rank:
            yield f"The {_effects(study, component)} had an estimated variance of zero between {where}."
            continue
        each = [f"{quoted(group, f'sd({name})')} for the {effect_name(study, name)}" for name in names]
        sentence = f"Between {where}, the standard deviation was {listing(each)}"
        if len(names) == 2:
            sentence += f", with a correlation of {quoted(group, f'cor({names[0]}, {names[1]})', True)}"
        yield f"{sentence}."
    if fit.family.has_dispersion:
        yield f"The residual standard deviation was {quoted(RESIDUAL, 'sd')}."
    between = group_variances(fit.solution)
    total = sum(between.values()) + row_variance(fit.solution)
    shares = listing(
        f"{percent(v / total)} lay between groups of {_in_words(study, g)}" for g, v in between.items()
    )
    latent = "" if fit.family.has_dispersion else f", on the {fit.link} scale"
    yield f"Of the variance not explained by the fixed terms{latent}, {shares}."


def _effects(study: Study[MixedFit], component: Component) -> str:
    return listing(effect_name(study, name) for name in component.names)


def main(study: Study[MixedFit]) -> Iterator[Content]:
    yield Paragraph(" ".join(_sentences(study)))


def results(study: Study[MixedFit]) -> str:
    conditional = (
        "" if study.fit.family.is_least_squares else "These hold within a group, at given random effects."
    )
    return " ".join(filter(None, [estimated(study), conditional, *_sentences(study)]))


def components(study: Study[MixedFit]) -> Iterator[Content]:
    fit, table, rows = study.fit, study.once(profiled), []
    heading = None
    for entry, values in zip(entries_of(fit.components, fit.solution), table.to_numpy(), strict=True):
        cells: list[Cell] = list(values)
        if entry.term is None:
            rows.append(Row(["Residual SD" if fit.family.has_dispersion else "Overdispersion α", *cells]))
            continue
        if heading != (heading := entry.group):
            rows.append(
                Row([f"{grouping_name(study, heading)} ({fit.group_counts[heading]:,} groups)"], "heading")
            )
        names = [effect_name(study, fit.components[entry.term].names[column]) for column in entry.columns]
        rows.append(
            Row([f"{'SD' if len(names) == 1 else 'Correlation'} of the {listing(names)}", *cells], "member")
        )
    columns = [Column("Component", "text"), Column("Estimate", digits=3)]
    note = f"Standard deviations are on the scale of {scale(study).units}."
    if any(len(term.names) > 1 and term.layout.intercept for term in fit.design.random):
        note += " An intercept's is where the predictors that have random slopes are zero."
    if "lower" in table:
        columns += [Column(each.header, digits=3, group=each.group) for each in interval_columns(study)]
        note += " ".join([f" Intervals are by the {table.attrs['method']}.", *table.attrs["notes"]])
    else:
        note += " Profile intervals take many refits, and are left out at this size; variances() gives them."
    blocks: list[Content] = [
        Bullets(list(_sentences(study))),
        Table("variances", "Variance components", columns, rows, note),
    ]
    yield Section("variances", "Variation between groups", blocks)
