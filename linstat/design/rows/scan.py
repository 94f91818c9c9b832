"""The passes that learn from all used rows. Whatever can share a pass does, so a plain formula takes one."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from linstat.core import limits
from linstat.core.errors import DataError, listing
from linstat.core.parts import Parts
from linstat.core.types import Array
from linstat.data.columns.cells import too_many_levels
from linstat.design.formula import ParsedFormula, unwrapped
from linstat.design.language.expression import Node
from linstat.design.language.functions import data_nodes, read_call
from linstat.design.levels import Coded, LevelsSeen, Value, distinct
from linstat.design.response import Kind, Outcomes, outcomes
from linstat.design.rows.complete import Complete
from linstat.design.rows.signature import digest
from linstat.design.scope import Learned, as_vector
from linstat.design.transforms.polynomials import learn_poly, learn_scale
from linstat.design.transforms.quantiles import Learner, Summarise
from linstat.design.transforms.splines import learn_knots


class Census(NamedTuple):
    """What some rows say of the table. Those of two chunks add up."""

    read: int
    used: int
    nobs: int
    dropped: dict[str, int]
    factors: dict[str, LevelsSeen]
    matrices: list[dict[str, int]]
    """The width of each matrix, as each chunk has it."""
    groups: dict[str, LevelsSeen]
    digest: int


def survey(
    parts: Parts[Complete], formula: ParsedFormula, kind: Kind, also: Callable[[Complete], Any] | None = None
) -> tuple[Census, Outcomes, dict[str, tuple[float, ...]], Any]:
    """Count the rows and their levels, summarise the response, learn what the calls need, and sum `also`."""
    response = unwrapped(formula.response)
    waiting = {call.text: call for node in (response, *formula.factors) for call in _learning_calls(node)}
    running: dict[Node, tuple[Learner, Summarise]] = {}
    learned: dict[str, tuple[float, ...]] = {}
    totals: dict[Any, Any] = {}

    def known(node: Node) -> bool:
        return all(call.text in learned for call in _learning_calls(node))

    while waiting or running or "outcomes" not in totals:
        for call in [call for call in waiting.values() if known(read_call(call).argument)]:
            learner = _learner(waiting.pop(call.text))
            running[call] = learner, next(learner)
        tasks: dict[Any, Callable[[Complete], Any]] = {}
        if "census" not in totals:
            tasks["census"] = partial(_census, formula=formula)
            tasks |= {"also": also} if also else {}
        if "outcomes" not in totals and known(response):
            tasks["outcomes"] = partial(outcomes, formula=formula, kind=kind, learned=dict(learned))
        for call, (_, summarise) in running.items():
            tasks[call.text,] = partial(_summary, call=call, summarise=summarise, learned=dict(learned))
        totals |= parts.sum(partial(_perform, tasks))
        _require_rows(totals["census"])
        for call, (learner, _) in list(running.items()):
            try:
                running[call] = learner, learner.send(totals[call.text,])
            except StopIteration as done:
                learned[call.text] = done.value
                del running[call]
    learned = {text: found for text, found in learned.items() if found}
    return totals["census"], totals["outcomes"], learned, totals.get("also")


def require_few_levels(label: str, count: int) -> None:
    """Refuse a factor of which one chunk, or the whole table, has too many levels."""
    if count > limits.LEVELS:
        raise too_many_levels(label, count)


def _perform(tasks: dict[Any, Callable[[Complete], Any]], rows: Complete) -> dict[Any, Any]:
    return {key: task(rows) for key, task in tasks.items() if len(rows) or key == "census"}


def _census(rows: Complete, formula: ParsedFormula) -> Census:
    factors, matrices = {}, {}
    for name in dict.fromkeys([*formula.predictors, *formula.uses[formula.response]]):
        if isinstance(value := rows.variables[name], Coded):
            if len(value.levels) > limits.LEVELS and name in formula.whole:
                require_few_levels(name, int(np.count_nonzero(np.bincount(value.codes))))
            factors[name] = LevelsSeen.of(value)
        elif value.ndim == 2:
            matrices[name] = value.shape[1]
    groups = {}
    for name in formula.groups:
        ids, role = rows.variables[name], "cluster" if name in rows.roles.clusters else "A grouping"
        groups[name] = LevelsSeen.of(ids if isinstance(ids, Coded) else as_vector(ids, name, role))
    counts = rows.role("frequencies")
    nobs = len(rows) if counts is None else int(counts.sum())
    masses = sum(
        digest(role, rows.position, rows.role(role)) for role in ("weights", "frequencies", "trials")
    )
    return Census(rows.read, len(rows), nobs, rows.dropped, factors, [matrices], groups, masses)


def _require_rows(census: Census) -> None:
    if not census.read:
        raise DataError("The table has no rows.")
    if census.nobs < 2:
        causes = listing(f"{count:,} for {cause}" for cause, count in census.dropped.items())
        why = f" Of {census.read:,} read, rows were dropped: {causes}." if causes else ""
        remedy = "Leave out a column that is mostly missing." if causes else "It needs more data."
        raise DataError(
            f"{'Only one row is' if census.used else 'No rows are'} left to fit a model to.{why} {remedy}"
        )


def _learning_calls(node: Node) -> list[Node]:
    if node.kind == "name":
        return []
    return [part for part in data_nodes(node) if part.kind == "call" and read_call(part).learns]


def _summary(rows: Complete, call: Node, summarise: Summarise, learned: Learned) -> Any:
    with np.errstate(all="ignore"):
        return summarise(rows.scope(learned).argument(call), rows.role("frequencies"))


def _learner(node: Node) -> Learner:
    call = read_call(node)
    match call.function:
        case "center" | "scale":
            return learn_scale(node.text, divide=call.function == "scale")
        case "poly":
            return learn_poly(node.text, call.options["degree"])
        case "C":
            return _learn_numbers(node.text)
    return learn_knots(node.text, call)


def _learn_numbers(label: str) -> Learner:
    """Learn the numbers that are to be levels, or nothing for what has levels already."""
    found = yield partial(_numbers, label)
    return tuple(sorted(found))


def _numbers(label: str, value: Value, counts: Array | None) -> dict[float, None]:
    if isinstance(value, Coded):
        return {}
    require_few_levels(label, len(numbers := distinct(value)))
    return dict.fromkeys(numbers.tolist())
