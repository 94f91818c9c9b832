"""Tables of a regression's effects on the scale of the response."""

from collections.abc import Iterator
from functools import partial
from math import prod

import pandas as pd

from linstat.core.errors import listing
from linstat.core.rows import Rows
from linstat.inference.marginal.effects import average_changes, effects
from linstat.models.abilities import has_glm_residuals, has_random_effects
from linstat.models.parametric import ParametricFit
from linstat.reporting.content import Cell, Column, Content, Paragraph, Row, Table
from linstat.reporting.figures.estimates import Record, as_ratios, classes_of, interval_columns, precise
from linstat.reporting.focus.changes import Change, changes_of
from linstat.reporting.prose.numbers import exact
from linstat.reporting.prose.wording import event, mean_of
from linstat.reporting.steps import logarithms, steps
from linstat.reporting.study import Study
from linstat.reporting.variables import variables

MOST_EFFECTS = 30
MOST_COMPARED = 6
"""A factor with more levels has too many pairs to read."""
MOST_FACTORS = 3

_DEFINITION = "Effects are slopes for numbers and differences for levels, through all their terms."


def marginal(study: Study[ParametricFit]) -> Iterator[Content]:
    fit, design = study.fit, study.fit.design
    additive = all(len(term.factors) == 1 and term.label in design.variables for term in design.terms)
    if not design.variables:
        return
    contrasted = all(name in design.references for name, v in design.variables.items() if v.levels)
    if (
        additive
        and contrasted
        and design.layout.intercept
        and (has_glm_residuals(fit) or has_random_effects(fit))
        and fit.family.link == "identity"
    ):
        yield Paragraph(
            "The model is linear and additive, so its average marginal effects are its coefficients."
        )
        return
    sizes = {name: len(v.levels) - 1 if v.levels else v.width for name, v in design.variables.items()}
    fixed = {name for part in design.parts for term in part.terms for name in term.variables}
    sizes = {name: size for name, size in sizes.items() if name in fixed}
    chosen: list[str] = []
    for name, size in sizes.items():
        if sum(sizes[each] for each in chosen) + size <= MOST_EFFECTS:
            chosen.append(name)
    left_out = [study.label(name) for name in sizes if name not in chosen]
    note = f" There is no room for {listing(left_out, most=4)}; effects() gives them." if left_out else ""
    if not chosen:
        yield Paragraph(f"Average marginal effects are left out.{note}", "aside")
        return
    work = (
        sum(sizes[name] for name in chosen) * (60 + 4 * design.layout.dense_width) * fit.family.predictors**2
    )
    few = study.sample if fit.family.predictors < 3 else study.sample_for(len(fit.solution.gamma))
    whole = len(few) >= fit.account.used or study.affords(work, 2)
    averaged = study.rows if whole else Rows.of(few)
    frame = effects(fit.estimate, averaged, chosen, study.level)
    for name, move in study.once(_finite_changes).items():
        if (own := frame.index.get_level_values(-1) == name).any():
            ends = [(partial(move.ends, design.variables[name]), move.weight)]
            table = average_changes(fit.estimate, averaged, name, ends, study.level, linked=False)
            frame.loc[own, table.columns] = table.to_numpy()
    rows = "the rows used" if whole else f"a random {len(few):,} of the {fit.account.used:,} rows"
    if fit.has_sampling_weights:
        rows += ", by their weights"
    if has_random_effects(fit):
        rows += ", at random effects of zero"
    note = " ".join([f"{_DEFINITION} Averaged over {rows}.{note}", *frame.attrs["notes"]])
    yield (
        _marginal_table(study, frame, note)
        if len(frame)
        else Paragraph(" ".join(frame.attrs["notes"]), "aside")
    )


def _finite_changes(study: Study[ParametricFit]) -> dict[str, Change]:
    """For the numbers whose step is no slope's: those with two values, and those under a logarithm."""
    design, spreads = study.fit.design, study.once(variables).numbers
    logged = {
        argument
        for factor, (_, argument) in logarithms(design).items()
        if factor in study.once(steps).multiples
    }
    names = [
        name for name in design.variables if name in spreads and (spreads[name].is_binary or name in logged)
    ]
    found = {name: changes_of(study, name) for name in names}
    return {name: moves[0] for name, moves in found.items() if len(moves) == 1 and not moves[0].step}


def _marginal_table(study: Study[ParametricFit], frame: pd.DataFrame, note: str) -> Table:
    response = study.fit.design.response
    title = f"Average marginal effects on the {mean_of(study.outcome)}"
    if unit := study.unit(response.label):
        title += f" ({unit})"
    if response.kind != "number":
        outcome = f"each class of {study.outcome}" if response.kind == "classes" else event(study)
        title = f"Average marginal effects on the probability of {outcome}, in percentage points"
        frame = frame.assign(**{key: 100 * frame[key] for key in ("estimate", "se", "lower", "upper")})
    rows: list[Row] = []
    for group in classes_of(frame):
        rows += [] if group is None else [Row([str(group)], "part")]
        records = (frame if group is None else frame.loc[group]).to_dict("index")
        for name, change, key, step in _changes(study, set(records)):
            record = {end: step * records[key][end] for end in ("estimate", "se", "lower", "upper")}
            numbers = precise(record, *record, digits=2)
            rows.append(Row([name, change, *numbers, records[key]["p"]]))
    columns = [Column("Variable", "text"), Column("Change", "text"), Column("Effect"), Column("SE")]
    table = Table("effects", title, [*columns, *interval_columns(study), Column("p", "p")], rows, note)
    return table.explaining(
        "A dash marks what cannot be tested, such as an effect that the model fixes at zero."
    )


def _changes(study: Study[ParametricFit], keys: set[str]) -> Iterator[tuple[str, str, str, float]]:
    """The variable, the change in it, the key and the step of each effect."""
    for name, variable in study.fit.design.variables.items():
        if variable.levels is None:
            for key in [name, *(f"{name}[{column}]" for column in range(variable.width))]:
                if key in keys and (move := study.once(_finite_changes).get(key)):
                    yield study.term(key), " → ".join(move.label.split(" vs ")[::-1]), key, 1
                elif key in keys:
                    step = study.once(steps).numbers.get(name, 1)
                    yield study.term(key), f"per {'unit' if step == 1 else exact(step)}", key, step
            continue
        present = [level for level in variable.levels if f"{name}[{level}]" in keys]
        base = next(level for level in variable.levels if level not in present)
        yield from ((study.label(name), f"{base} → {level}", f"{name}[{level}]", 1) for level in present)


def comparisons(study: Study[ParametricFit]) -> Iterator[Content]:
    """Adjusted means and all pairs, for factors whose coefficients leave some pairs uncompared."""
    fit, design = study.fit, study.fit.design
    counts = {name: len(variable.levels) for name, variable in design.variables.items() if variable.levels}
    names = [name for name, count in counts.items() if 3 <= count <= MOST_COMPARED][:MOST_FACTORS]
    cells = prod(counts.values()) * design.layout.dense_width
    if not names or fit.family.has_classes:
        return
    if cells > 1e6 or not study.affords(20, len(names)):
        yield Paragraph("Adjusted means are left out at this size; means() gives them.", "aside")
        return
    # With several linear predictors, the means are compared on the response's scale.
    kind, rows, gaps = fit.ratio_kind if fit.family.predictors == 1 else None, [], False

    def contrast(record: Record) -> list[Cell]:
        ends = ("estimate", "lower", "upper")
        return [*(as_ratios(record, *ends) if kind else precise(record, *ends, digits=2)), record["p"]]

    for name in names:
        found, levels = fit.means(name, "holm", study.level), design.variables[name].levels or ()
        rows.append(
            Row([f"{study.label(name)}: adjusted means{found.means.attrs.get('qualifier', '')}"], "heading")
        )
        for level, record in found.means.to_dict("index").items():
            rows.append(Row([level, *precise(record, "estimate", "lower", "upper", digits=2)], "member"))
        gaps |= found.means["se"].isna().any() or found.contrasts["p"].isna().any()
        pairs = [(a, b) for place, a in enumerate(levels) for b in levels[place + 1 :]]
        link = fit.link if has_glm_residuals(fit) or has_random_effects(fit) else "identity"
        linked = "" if link == "identity" else f" on the {link} scale"
        rows.append(
            Row([f"{study.label(name)}: {f'{kind}s' if kind else f'differences{linked}'}"], "heading")
        )
        for (a, b), record in zip(pairs, found.contrasts.to_dict("records"), strict=True):
            rows.append(Row([f"{a} {'/' if kind else '−'} {b}", *contrast(record)], "member"))
    note = (
        "Numbers are held at their means, and other factors' levels weigh equally. Within a factor, the "
        "pairs are adjusted by Holm's method, and each interval is at its pair's adjusted level, so that it "
        "agrees with its p-value."
    )
    if gaps:
        note += " A dash marks what the data do not determine, as where a combination of levels has no rows."
    columns = [
        Column("Level or pair", "text"),
        Column("Estimate"),
        *interval_columns(study),
        Column("p", "p"),
    ]
    outcome = f"the probability of {event(study)}" if design.response.kind == "event" else study.outcome
    table = Table("means", f"Adjusted means of {outcome}, and comparisons of every pair", columns, rows, note)
    yield table.explaining("A mean is not tested, so its p is blank.")
