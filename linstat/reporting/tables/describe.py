"""A paper's Table 1: the sample's characteristics, by group."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from linstat.core.errors import DataError, FormulaError, require_choice, suggestion
from linstat.data.sources import open_table
from linstat.data.table import DataTable, Loaded
from linstat.design.design import Design
from linstat.design.formula import unwrapped
from linstat.design.labelled import codes_where_computed
from linstat.design.language.expression import Node, parse_expression
from linstat.design.language.functions import data_nodes, read_call
from linstat.design.language.tokens import quote
from linstat.design.roles import Roles
from linstat.models.abilities import has_cutpoints
from linstat.models.fit import Fit
from linstat.reporting.tables.characteristics import Characteristics, Style
from linstat.reporting.tables.options import as_list, checked_labels, require_digits
from linstat.reporting.tables.paper_table import PaperTable
from linstat.reporting.tables.tallies import Sample, quartiles, ranks, tally, variables_of

SUMMARIES = ("both", "mean", "median")


def describe(
    data: Any,
    columns: str | Sequence[str] | None = None,
    by: str | None = None,
    *,
    weights: str | None = None,
    frequencies: str | None = None,
    summary: str | Mapping[str, str] = "both",
    overall: bool = True,
    differences: bool = True,
    tests: bool = False,
    labels: Mapping[str, str] | None = None,
    digits: int | None = None,
    title: str | None = None,
    memory: int | str | None = None,
) -> PaperTable:
    """A paper's Table 1: means, quartiles, counts and missing values, for each group and for all.

    Args:
        data: Whatever a model takes. Or a fit, whose rows are then described, with its sampling weights.
        columns: Names, or expressions such as "log(x)"; "C(race)" makes a factor of codes. By default every
            other column, or a fit's predictors and response.
        by: The column whose values are the groups.
        weights: Sampling or propensity weights.
        summary: For numbers: "mean", "median" or "both", or a dict by column, as in {"stay": "median"}.
        overall: Whether to add a column for all groups together.
        differences: Whether to give standardised differences between the groups.
        tests: Whether to give p-values too. A number shown by its median alone gets a rank test.
        digits: Decimal places of numbers. By default they follow each column's spread.

    >>> data = {"arm": list("aaabbb"), "age": [50, 60, 70, 55, None, 75], "sex": list("fmfmmf")}
    >>> first = describe(data, ["age", "sex"], by="arm")
    >>> first.numbers.loc[("age", "b"), ["n", "missing", "mean"]].tolist()
    [2.0, 1.0, 65.0]
    """
    require_digits(digits)
    if isinstance(data, Fit):
        if weights or frequencies:
            raise DataError("A fit is described with its own weights and frequencies. Leave them out.")
        loaded, sample, nodes = _of_fit(data, columns, by)
    else:
        roles = Roles(weights=weights, frequencies=frequencies)
        loaded, sample, nodes = _of_table(open_table(data, memory=memory), columns, by, roles)
    if tests and by is None:
        raise DataError("tests compare groups, so they need by.")
    known = [
        *nodes,
        by or "",
        *(name for node in (*nodes.values(), sample.by) for name in variables_of(node)),
    ]
    style = Style(
        _summaries(summary, nodes),
        loaded.origin.labels | checked_labels(labels, known),
        overall=overall or by is None,
        differences=differences and by is not None,
        tests=tests,
        digits=digits,
    )
    totals = tally(loaded, sample, nodes)
    if not totals.groups.cells:
        causes = ", ".join(f"{rows:,} {cause}" for cause, rows in totals.dropped.items())
        raise DataError(
            f"No rows are left to describe (dropped: {causes})." if causes else "The table has no rows."
        )
    if isinstance(data, Fit):
        totals = totals._replace(dropped={})  # the fit gives its own account of them
    found = Characteristics(nodes, sample, totals, style, quartiles={}, ranks={})
    ordered = {name: node for name, node in nodes.items() if found.has_quartiles(name)}
    found = replace(found, quartiles=quartiles(loaded, sample, ordered, found.shown_groups))
    if ranked := {name: node for name, node in nodes.items() if found.is_ranked(name)}:
        found = replace(found, ranks=ranks(loaded, sample, ranked))
    return PaperTable(found.table(title), found.numbers(), loaded.paths)


def _of_table(
    table: DataTable, columns: str | Sequence[str] | None, by: str | None, roles: Roles
) -> tuple[Loaded, Sample, dict[str, Node]]:
    for role, name in (roles.given | ({} if by is None else {"by": by})).items():
        if not isinstance(name, str):
            raise DataError(f"{role} is the name of one column, not a {type(name).__name__}.")
    table.require(roles.columns())
    group = None if by is None else _read(by, table.names)
    if columns is None:
        columns = [name for name in table.names if name not in (*variables_of(group), *roles.columns())]
    nodes = _read_all(columns, table.names)
    every = [*nodes.values(), *([] if group is None else [group])]
    factors = [node for node in every if unwrapped(node).kind == "name" and node.kind == "call"]
    computed = {name for node in every if node not in factors for name in variables_of(node)}
    written = {unwrapped(node).value for node in factors} - computed - set(roles.columns())
    names = dict.fromkeys([*(name for node in every for name in variables_of(node)), *roles.columns()])
    loaded = codes_where_computed(table.load(list(names), written), every, roles, [])
    return (
        loaded,
        Sample(roles, group, tuple(roles.columns()), loaded.origin, weighted=bool(roles.weights)),
        nodes,
    )


def _of_fit(
    fit: Fit, columns: str | Sequence[str] | None, by: str | None
) -> tuple[Loaded, Sample, dict[str, Node]]:
    dataset, design = fit.dataset_of(fit.rows), fit.design
    formula, origin = dataset.formula, dataset.loaded.origin
    group = None if by is None else _read(by, formula.needed)
    if columns is None:
        coded = {unwrapped(node).value for node in formula.factors if unwrapped(node) is not node}
        columns = [
            f"C({quote(name)})" if name in coded and variable.levels is None else name
            for name, variable in design.variables.items()
            if name not in variables_of(group) and variable.width == 1
        ]
        columns += _outcome(design, variables_of(group))
    orders = (
        dict.fromkeys(design.response.variables, design.response.levels or ()) if has_cutpoints(fit) else {}
    )
    # Precision weights say nothing of how many a row stands for, but a row with none is not fitted.
    sample = Sample(
        design.roles, group, formula.needed, origin, weighted=fit.has_sampling_weights, orders=orders
    )
    return dataset.loaded, sample, _read_all(columns, formula.needed)


def _outcome(design: Design, grouping: Collection[str]) -> list[str]:
    """The response's column, if it has one that means something by itself."""
    response = design.response
    if len(response.variables) != 1 or design.roles.trials:
        return []
    (name,) = response.variables
    if name in grouping or name in design.variables:
        return []
    is_coded = response.levels and not response.transformed and set(response.levels) != {"0", "1"}
    return [f"C({quote(name)})" if is_coded else name]


def _read_all(columns: str | Sequence[str], names: Sequence[str]) -> dict[str, Node]:
    if not (wanted := as_list(columns, "columns")):
        raise DataError("There are no columns to describe.")
    return {text: _read(text, names) for text in wanted}


def _read(text: str, names: Sequence[str]) -> Node:
    """A column by its exact name, or else an expression."""
    try:
        node = parse_expression(quote(text) if text in names else text)
    except FormulaError:
        if "(" in text:
            raise
        node = None
    if node is None or not variables_of(node):
        raise DataError(f"There is no column {text!r}. {suggestion(text, names)}")
    for part in data_nodes(unwrapped(node)):
        if part.kind == "name" and part.value not in names:
            raise DataError(f"There is no column {part.value!r}. {suggestion(part.value, names)}")
        if part.kind == "call" and read_call(part).function in ("center", "scale", "poly", "bs", "ns"):
            raise part.error(f"{part.value} makes a model's term. Describe the column itself.")
    return node


def _summaries(summary: str | Mapping[str, str], nodes: Mapping[str, Node]) -> dict[str, str]:
    chosen = dict(summary) if isinstance(summary, Mapping) else dict.fromkeys(nodes, summary)
    for name, kind in chosen.items():
        require_choice("The column in summary", name, nodes)
        require_choice("summary", kind, SUMMARIES)
    return dict.fromkeys(nodes, "both") | chosen
