"""The left side of a formula, as a number, an event or a class."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from linstat.core import limits
from linstat.core.errors import DataError, listing
from linstat.core.types import Array
from linstat.design.formula import ParsedFormula, unwrapped
from linstat.design.jacobian import slope
from linstat.design.language.expression import Node, parse_expression
from linstat.design.language.functions import read_call
from linstat.design.levels import Coded, LevelsSeen, Value, distinct, find_level, level_text
from linstat.design.rows.complete import Complete
from linstat.design.rows.signature import digest
from linstat.design.scope import Learned, as_numbers, as_vector

Kind: TypeAlias = Literal["number", "event", "classes"]

_EVENTS = {"1": "0", "true": "false", "yes": "no"}
"""The events that need no naming, each with its opposite."""


@dataclass(frozen=True)
class Response:
    label: str
    expression: str
    """As a formula spells it."""
    kind: Kind
    variables: tuple[str, ...]
    levels: tuple[str, ...] | None = None
    """By code: the non-event and the event, or the classes from the reference on. None with trials."""
    log_jacobian: float | None = 0.0
    """Added to the log-likelihood, it gives that of the untransformed column. None if there is no such."""
    zero_to_one: bool = False
    """Whether it is a number whose least value is 0 and whose greatest is 1."""

    @property
    def event(self) -> str | None:
        return self.levels[1] if self.kind == "event" and self.levels else None

    @property
    def transformed(self) -> bool:
        return unwrapped(parse_expression(self.expression)).kind != "name"

    def encode(self, rows: Complete, learned: Learned) -> Array:
        """A block's `y`."""
        node = unwrapped(parse_expression(self.expression))
        value = response_value(node, rows, learned)
        if self.levels is None:
            return _measured(value, node, rows, self.kind)
        if self.kind == "classes":
            return rows.codes(value, self.label, self.levels)
        if self.levels == ("0", "1") and not isinstance(value, Coded) and np.all((value == 0) | (value == 1)):
            return value
        return rows.codes(value, self.label, self.levels).astype(float)


class Outcomes(NamedTuple):
    """What some rows say of the response. Those of two chunks add up."""

    seen: LevelsSeen | None
    extremes: list[float]
    """The least and the greatest number, and any one that is not whole."""
    digest: int
    source_digest: int
    """Of the column behind a transformed response."""
    log_slopes: float
    directions: list[float]


def response_value(node: Node, rows: Complete, learned: Learned) -> Value:
    value = rows.scope(learned).value(node)
    return value if isinstance(value, Coded) else as_vector(value, node.text, "The response")


def outcomes(rows: Complete, formula: ParsedFormula, kind: Kind, learned: Learned) -> Outcomes:
    """Summarise the response in rows of which there are some."""
    node = unwrapped(formula.response)
    value = response_value(node, rows, learned)
    if kind == "classes" or (kind == "event" and rows.roles.trials is None):
        _require_few(value, node.text, kind)
        own = digest("response", rows.position, value)
        return Outcomes(LevelsSeen.of(value), [], own, own, 0.0, [1.0])
    y = _measured(value, node, rows, kind)
    own = source = digest("response", rows.position, y)
    log_slopes, directions = 0.0, [1.0]
    if node.kind != "name":
        name, *others = formula.uses[formula.response]
        if others or isinstance(column := rows.variables[name], Coded):
            log_slopes = np.nan
        else:
            counts = rows.role("frequencies")
            with np.errstate(all="ignore"):
                slopes = np.broadcast_to(np.ravel(slope(node, rows.scope(learned))), len(rows))
                log_slopes = float(np.sum(np.log(np.abs(slopes)) * (1 if counts is None else counts)))
            directions = np.sign([slopes.min(), slopes.max()]).tolist()
            source = digest("response", rows.position, np.ravel(column))
    fraction = y[0] if y[0] % 1 else y[(y != np.rint(y)).argmax()]
    return Outcomes(
        None, [float(y.min()), float(y.max()), float(fraction)], own, source, log_slopes, directions
    )


def describe_response(
    formula: ParsedFormula, kind: Kind, found: Outcomes, event: object, reference: object, offset: bool
) -> Response:
    """The response that all rows' outcomes imply. With an `offset`, equal values still differ in rate."""
    node = unwrapped(formula.response)
    label = node.value if node.kind == "name" else node.text
    levels, zero_to_one = None, False
    if found.seen is None:
        low, high = min(found.extremes), max(found.extremes)
        zero_to_one = (low, high) == (0, 1)
        if low == high and (low in (0, 1) if kind == "event" else not offset):
            raise _constant(f"{label} over its trials" if kind == "event" else label, level_text(low))
        if event is not None:
            raise DataError(
                f"event names one of two outcomes, but {label} is read as a number. Leave it out."
            )
    elif len(levels := found.seen.levels) == 1:
        raise _constant(label, repr(levels[0]))
    elif kind == "event":
        if event is None and (other := _written_reference(formula)) is not None and len(levels) == 2:
            event = levels[1 - levels.index(find_level(other, levels, "reference", label))]
        levels = _event_last(label, levels, found.seen.declared, event)
    elif len(levels) > limits.CLASSES:
        raise _too_many(label, len(levels), kind)
    elif (first := _written_reference(formula) if reference is None else reference) is not None:
        levels = tuple(dict.fromkeys([find_level(first, levels, "reference", label), *levels]))
    invertible = np.isfinite(found.log_slopes) and len(set(found.directions)) == 1
    variables = formula.uses[formula.response]
    log_jacobian = found.log_slopes if invertible else None
    return Response(label, formula.response.text, kind, variables, levels, log_jacobian, zero_to_one)


def _measured(value: Value, node: Node, rows: Complete, kind: Kind) -> Array:
    """The response as a number, or as a share of trials."""
    if isinstance(value, Coded) and not value.logical:
        raise DataError(
            f"This model needs a numeric response, but {node.text} holds text: "
            f"{listing(map(repr, value.levels), most=3)}. For classes, use logistic, ordinal, "
            "multinomial or lda, or name the event of a quasibinomial."
        )
    y, trials = as_numbers(value, node.text, "The response"), rows.role("trials")
    if kind != "event" or trials is None:
        return y
    remedy = f"With trials, the response counts successes: a whole number from 0 to {rows.roles.trials}."
    whole = np.rint(y)  # a share times its trials may be off in the last place
    rows.refuse((np.abs(y - whole) > 1e-7) | (whole < 0) | (whole > trials), node.text, y, remedy)
    return whole / trials


def _event_last(label: str, levels: tuple[str, ...], declared: bool, event: object) -> tuple[str, str]:
    if len(levels) > 2:
        raise _too_many(f"{label} ({listing(map(repr, levels), most=4)})", len(levels), "event")
    first, second = levels
    if event is not None:
        return (first, second) if find_level(event, levels, "event", label) == second else (second, first)
    for other, chosen in ((first, second), (second, first)):
        if _EVENTS.get(chosen.casefold()) == other.casefold():
            return other, chosen
    if declared:
        return first, second
    raise DataError(
        f"{label} is {first!r} or {second!r}, and either could be the event whose probability is modelled. "
        f"Choose with event={first!r} or event={second!r}."
    )


def _written_reference(formula: ParsedFormula) -> str | None:
    wrapped = unwrapped(formula.response) is not formula.response
    return read_call(formula.response).options["reference"] if wrapped else None


def _require_few(value: Value, label: str, kind: Kind) -> None:
    """Refuse a measurement before each of its values is made a level."""
    if not isinstance(value, Coded) and (count := len(distinct(value))) > limits.CLASSES:
        raise _too_many(label, count, kind)


def _too_many(label: str, count: int, kind: Kind) -> DataError:
    if kind == "classes":
        return DataError(
            f"The response {label} has more than {limits.CLASSES:,} classes, which is the limit. "
            "For a measurement, use ols."
        )
    return DataError(
        f"The response {label} has {f'{count:,}' if count <= limits.CLASSES else 'many'} values, but an "
        "event has two. Use multinomial for classes, trials for counts of successes, "
        'family="quasibinomial" for shares, or a condition such as I(y > 0).'
    )


def _constant(label: str, value: str) -> DataError:
    return DataError(
        f"The response is constant: {label} is {value} in every row used, so there is nothing to explain. "
        "Check the column, and which rows are dropped."
    )
