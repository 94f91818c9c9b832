"""A formula and a table become a design, its rows, and an account of the rows that were left out."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from linstat.core.errors import DataError, FormulaError, suggestion
from linstat.core.parts import Parts
from linstat.core.rows import Rows
from linstat.data.sources import open_table
from linstat.data.streamed import Streamed, spilled
from linstat.data.table import DataTable, Loaded, Origin
from linstat.data.value_labels import Labels
from linstat.design.absorbed import AbsorbedFactor
from linstat.design.coding import code_terms
from linstat.design.design import CONSTANT, Design, PartDesign, RandomDesign, Variable
from linstat.design.formula import ParsedFormula, read_formula, unwrapped
from linstat.design.labelled import codes_where_computed, is_coded_0_and_1, label_of
from linstat.design.lags import PERIOD, Period, load_with_lags
from linstat.design.language.functions import data_nodes, read_call
from linstat.design.levels import LOGICAL, Coded, IndexedLevels, LevelsSeen, Value, distinct
from linstat.design.lifting import lift
from linstat.design.ordering import in_their_order
from linstat.design.response import Kind, Outcomes, describe_response, response_value
from linstat.design.roles import Roles
from linstat.design.rows.complete import ZERO_CAUSES, Complete, LeftOut, complete
from linstat.design.rows.foresight import FirstPass, Foresight
from linstat.design.rows.scan import Census, survey
from linstat.design.rows.shared import LoadedTable, SharedTable
from linstat.design.rows.signature import MODULUS
from linstat.design.scope import Scope, written_level

NO_ROLES = Roles()
RECODED_LEVELS = 5_000
"""Past this many groups, coding a streamed file's rows is most of a pass, so it is done once."""


@dataclass(frozen=True)
class Account:
    """Which rows a model uses."""

    origin: Origin
    read: int
    used: int
    nobs: int
    """The sum of the used rows' frequencies."""
    dropped: dict[str, int]
    """Rows by cause, as in "missing x", each counted once."""
    clusters: int | None
    signature: int
    """A digest of the used rows' positions, responses, weights, frequencies and trials."""
    source_signature: int
    """The same with the response untransformed: `y` and `log(y)` share it."""
    effective: float | None = None
    """With sampling weights, Kish's effective sample size: their squared sum over their sum of squares."""


@dataclass(frozen=True, eq=False)
class Dataset:
    design: Design
    account: Account
    rows: Rows
    loaded: Loaded
    formula: ParsedFormula
    groups: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The levels of each grouping column, by their codes in `Block.groups`."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled, it is a copy of the rows. It is None if they are not in memory, or have changed."""
        loaded = self.loaded
        if not self.rows.parts.in_memory or (loaded.unchanged and not loaded.unchanged()):
            return type(None), ()
        return Dataset, tuple((vars(self) | {"loaded": replace(loaded, unchanged=None)}).values())


def prepare(
    formula: str,
    data: Any,
    roles: Roles = NO_ROLES,
    *,
    response: Kind | Literal["ordered"] = "number",
    order: Iterable[object] | None = None,
    event: object = None,
    reference: object = None,
    memory: int | str | None = None,
    others: Sequence[str | None] = (),
    groups: Sequence[str] = (),
    measured: Sequence[str] = (),
    random: bool = False,
    absorb: bool = False,
    left_out: LeftOut | None = None,
    first_pass: FirstPass | None = None,
) -> Dataset:
    """Make `data` ready for a model whose response is a number, an event or one of several classes.

    Args:
        order: For an "ordered" response, its classes from lowest to highest, if they have no order already.
        others: For each further part of the likelihood, a formula such as "~ z", or None for a constant.
        groups: Columns to be coded in `Block.groups`.
        measured: Columns of numbers to be put in `Block.measured`.
        random: Whether the model is one of random terms, which the formula must then have.
        absorb: Whether the model can absorb the factors after a bar.
        first_pass: For a model of one part and no groups, sums to take early. They go in `Rows.foreseen`.

    >>> data = {"y": [1.0, 3.0, 2.0, 5.0], "g": ["a", "b", None, "b"]}
    >>> dataset = prepare("log(y) ~ g", data)
    >>> dataset.design.names, dataset.account.dropped
    (('Intercept', 'g[b]'), {'missing g': 1})
    """
    table, ordered = open_table(data, memory=memory), response == "ordered"
    response = "classes" if response == "ordered" else response
    first = read_formula(formula, table, roles)
    rest = {text: _read_part(text, first, table, roles) for text in others if text is not None}
    if any(each.absorbed for each in rest.values()) or (first.absorbed and not absorb):
        raise FormulaError(
            "Only ols and a Poisson glm absorb the fixed effects after a bar. Here, write them as factors: "
            "y ~ x + C(g). A random term goes in brackets, as in y ~ x + (1 | g), and is fitted by mixed."
        )
    _require_random_terms([first, *rest.values()], random)
    for name in (*groups, *measured):
        if name not in table.names:
            raise DataError(f"There is no column {name!r}. {table.unknown(name)}")
    plan, loaded, parts, period = _load(
        first.along_with(list(rest.values()), groups, measured), table, roles, response, left_out
    )
    ahead = None
    if first_pass and not (first.absorbed or period):
        ahead = Foresight.of(
            loaded, lambda start: prepare(formula, LoadedTable(start, table.names), roles), first_pass
        )
    census, outcomes, learned, foreseen = survey(parts, plan, response, ahead)
    learned |= {PERIOD: tuple(period)} if period else {}
    _require_compared_levels(plan, census)
    offset = roles.offset is not None or roles.exposure is not None
    if labels := _response_labels(plan, loaded, outcomes):
        event, reference = label_of(event, labels), label_of(reference, labels)
        if outcomes.seen and not is_coded_0_and_1(outcomes.seen.levels, labels):
            outcomes = outcomes._replace(seen=replace(outcomes.seen, declared=False))
    left = describe_response(plan, response, outcomes, event, reference, offset)
    if ordered and outcomes.seen:
        left = replace(left, levels=in_their_order(outcomes.seen, order, left.label, labels))
    grouped = {name: seen.levels for name, seen in census.groups.items()}
    clusters = grouped.get(roles.cluster or "")
    for name in roles.clusters:
        if len(grouped[name]) < 2:
            raise DataError(f"All rows used are in one cluster of {name}. Clustered errors need several.")

    widths, origin = census.matrices[0], loaded.origin
    levels = {name: census.factors[name].levels for name in plan.predictors if name in census.factors}
    variables = {
        name: Variable(
            name, levels.get(name), widths.get(name, 1), origin.labels.get(name), name in origin.dates
        )
        for name in plan.predictors
    }
    shapes: dict[str, Value] = dict.fromkeys(variables, np.empty(0))
    shapes |= {name: np.empty((0, width)) for name, width in widths.items()}
    shapes |= {name: Coded(np.empty(0, dtype=np.intp), found) for name, found in levels.items()}
    # A row of counts may well have a level to itself.
    lone = None if offset or roles.trials else census.nobs
    scope = Scope(shapes, learned, str)
    layout, names, terms, computed, references = code_terms(first, scope, lone)
    coded = {}
    for text, part in rest.items():
        coding = code_terms(part, scope, lone)
        coded[text] = PartDesign(text, coding.layout, coding.names, coding.terms)
        computed, references = computed | coding.computed, coding.references | references
    varying = []
    for bar, effects in first.random:
        own = code_terms(effects, scope, None)
        written = tuple(":".join(node.text for node in term) for term in effects.terms)
        varying.append(
            RandomDesign(bar.text, bar.grouping, bar.correlated, own.layout, own.names, own.terms, written)
        )
        computed |= own.computed
    na = tuple(codes) if isinstance(codes := origin.options.get("na"), list) else None
    design = Design(formula, roles, left, layout, names, terms, variables, references, computed, learned, na)
    further = tuple(CONSTANT if text is None else coded[text] for text in others)
    design = replace(design, others=further, measured=tuple(measured), random=tuple(varying))
    if first.absorbed:
        design = design.absorbing([AbsorbedFactor.of(columns, grouped, parts) for columns in first.absorbed])

    if origin.omitted and origin.omitted[-1] > census.read:
        raise DataError(f"Row {origin.omitted[-1]:,} cannot be omitted: the table has {census.read:,} rows.")
    missing = (f"missing {name}" for name in plan.needed)
    causes = ["omitted", *missing, *ZERO_CAUSES.values(), *(left_out or ())] if census.dropped else []
    account = Account(
        origin if roles.id is None else replace(origin, numbered=False),
        census.read,
        census.used,
        census.nobs,
        {cause: census.dropped[cause] for cause in causes if cause in census.dropped},
        len(clusters) if clusters else None,
        signature=(census.digest + outcomes.digest) % MODULUS,
        source_signature=(census.digest + outcomes.source_digest) % MODULUS,
    )
    indexed = {name: IndexedLevels(found) for name, found in grouped.items()}
    blocks = parts.map(partial(design.block, groups=indexed)).kept()
    if isinstance(blocks, Streamed) and sum(map(len, grouped.values())) > RECODED_LEVELS:
        blocks = spilled(blocks)
    rows = Rows(blocks, design.layout, census.used, census.read)
    rows.foreseen[Outcomes] = outcomes
    if ahead and ahead.design == design and foreseen[0] == census.used:
        rows.foreseen[first_pass] = ahead.function, foreseen[1]
    return Dataset(design, account, rows, loaded, plan, grouped)


def response_kind(formula: str, data: Any, roles: Roles = NO_ROLES) -> Kind | Literal["ordered"]:
    """What the used rows suggest: two values are an event, other text is classes, other numbers a number.

    Classes are "ordered" if their column says so. To list or to label them in some order does not.

    >>> response_kind("y ~ 1", {"y": ["a", "b", "c"]}), response_kind("y > 1 ~ 1", {"y": [1, 2, 3]})
    ('classes', 'event')
    """
    formula, lifted = lift(formula, roles, rates=not roles.exposure, trials=True)
    if lifted.trials != roles.trials:
        return "event"
    table = open_table(data)
    plan, loaded, parts, _ = _load(read_formula(formula, table, lifted), table, lifted, "classes")
    node = unwrapped(plan.response)
    if any(part.kind == "call" and read_call(part).learns for part in data_nodes(node)):
        return "number"

    def glance(rows: Complete) -> tuple[bool, LevelsSeen]:
        value = response_value(node, rows, {})
        return (
            (True, LevelsSeen.of(value))
            if isinstance(value, Coded)
            else (False, LevelsSeen.of(distinct(value)[:3]))
        )

    text, seen = parts.sum(glance)
    if len(seen.levels) == 2:
        return "event"
    if (reading := loaded.readings.get(node.value)) and reading.ranked:
        return "ordered"
    return "classes" if text or node is not plan.response else "number"


def _require_random_terms(plans: list[ParsedFormula], wanted: bool) -> None:
    bars = [bar for plan in plans for bar, _ in plan.random]
    if bars and not wanted:
        raise FormulaError(
            f"{bars[0].text} is a random term, which only a mixed model has: fit the formula with mixed, if "
            "the response is a number or an event. To stay with this model, leave the term out and give "
            "its groups as cluster."
        )
    if wanted and not bars:
        raise FormulaError(
            "A mixed model needs a random term, as in y ~ x + (1 | g). Without one, use ols or glm."
        )


def _read_part(text: str, first: ParsedFormula, table: DataTable, roles: Roles) -> ParsedFormula:
    if not isinstance(text, str) or not text.lstrip().startswith("~"):
        raise FormulaError(f'A further part has a formula with no left side, as in "~ z", not {text!r}.')
    return read_formula(f"{first.response.text} {text}", table, roles)


def _load(
    plan: ParsedFormula, table: DataTable, roles: Roles, response: Kind, left_out: LeftOut | None = None
) -> tuple[ParsedFormula, Loaded, Parts[Complete], Period | None]:
    if isinstance(table, SharedTable):
        plan = replace(plan, needed=tuple(dict.fromkeys(plan.needed + table.needed)))
    loaded, period = load_with_lags(table, plan.columns, roles, plan.as_written, factors=plan.whole)
    left = unwrapped(plan.response)
    is_amount = left.kind == "name" and (response == "number" or roles.trials is not None)
    loaded = codes_where_computed(loaded, plan.uses, roles, [left.value] if is_amount else [])
    mask = partial(complete, needed=plan.needed, roles=roles, origin=loaded.origin, left_out=left_out)
    return plan, loaded, loaded.chunks.map(mask), period


def _response_labels(plan: ParsedFormula, loaded: Loaded, outcomes: Outcomes) -> Labels:
    """The label of each code, if the response's levels are the labels of an SPSS or Stata column."""
    labels = loaded.origin.value_labels.get(unwrapped(plan.response).value, {})
    return labels if outcomes.seen and set(outcomes.seen.levels) <= set(labels.values()) else {}


def _require_compared_levels(plan: ParsedFormula, census: Census) -> None:
    """A misspelt level in `I(g == "a")` would quietly be false in every row."""
    for node in (node for used in plan.uses if used.kind != "name" for node in data_nodes(used)):
        for name, literal in (node.args, node.args[::-1]) if node.is_operator("==", "!=") else ():
            if name.kind == "name" and name.value in census.factors and literal.kind in ("text", "number"):
                known, level = census.factors[name.value].used, written_level(literal)
                if level not in known and not (set(known) <= set(LOGICAL) and level in ("0", "1", *LOGICAL)):
                    raise literal.error(f"{name.value} is never {level!r}. {suggestion(level, known)}")
