"""The checks from the table, once pandas has found the singletons and all-zero groups by itself."""

from dataclasses import replace

import numpy as np
import pandas as pd

from linstat.models.absorbed.fit import AbsorbedFit
from linstat.models.absorbed.notes import SEPARATED
from linstat.verification.check import Check, compared, not_comparable
from linstat.verification.table import checks as table_checks
from linstat.verification.table.coding import Recoding
from linstat.verification.table.selection import selected

MOST_ROWS = 5_000_000


def checks(fit: AbsorbedFit) -> list[Check]:
    dataset, account = fit.dataset_of(fit.rows), fit.account
    if account.read > MOST_ROWS or not fit.rows.parts.in_memory:
        reason = "pandas would need the whole table in memory to find the rows that the effects fit exactly."
        return [not_comparable(table_checks.ROWS, reason, against=table_checks.AGAINST)]
    table = selected(dataset, list(dataset.formula.needed), np.arange(account.read))
    block = Recoding(fit.design, dataset.formula, table).block(relative_weights=False)
    cells = pd.DataFrame(
        {name: table.columns[name].ravel() for name in fit.design.absorbed_levels}, table.position
    )
    groups = [cells.groupby(list(each.columns), observed=True).ngroup() for each in fit.design.absorbed]
    rows = pd.DataFrame({"count": 1.0 if block.count is None else block.count, "y": block.y}, table.position)
    used = fit.rows.collect(lambda part: part.position)
    if SEPARATED in account.dropped:  # pandas cannot tell which zeros these are
        rows = rows[(rows["y"] > 0) | rows.index.isin(used)]
    before = 0
    while len(rows) != before:
        before = len(rows)
        for group in groups:
            sums = rows.groupby(group[rows.index]).transform("sum")
            rows = rows[(sums["count"] > 1) & ((sums["y"] > 0) | fit.family.is_least_squares)]
    omitted = (*account.origin.omitted, *(np.setdiff1d(table.position, rows.index) + 1).tolist())
    found = table_checks.checks(
        replace(fit, account=replace(account, origin=replace(account.origin, omitted=omitted)))
    )
    found[0] = replace(
        found[0], reason=f"{found[0].reason} Nor is any alone in a group, or in one of zero counts."
    )

    labels = [each.label for each in fit.design.absorbed]
    ours = fit.rows.collect(lambda part: np.column_stack([part.groups[label] for label in labels]))
    differing = [
        np.count_nonzero(pd.factorize(codes)[0] != pd.factorize(group.reindex(used))[0])
        for codes, group in zip(ours.T, groups, strict=True)
    ]
    reason = "The number of rows that pandas puts in another group of each absorbed factor."
    name = "Groups from the table"
    return [
        *found,
        compared(name, differing, 0, 0.0, reason, against=table_checks.AGAINST, scale=1, labels=labels),
    ]
