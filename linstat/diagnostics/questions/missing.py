"""Could the rows dropped for missing values change the answer?"""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.errors import listing
from linstat.core.types import Array
from linstat.data.table import Chunk, Column
from linstat.design.language.shifts import shift_named
from linstat.diagnostics.evidence.examination import EVIDENCE, rows_of
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies import formulas
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import counted, percent
from linstat.models.abilities import has_standard_errors
from linstat.models.fit import Fit
from linstat.models.text import number

NOTABLE_SHARE = 0.02
MATERIAL_SHARE = 0.2
MATERIAL_SHIFT = 0.1
"""Standard deviations by which dropping the rows moves the mean of a variable."""
MOST_LEVELS = 20
MOST_COMPARED = 50

Key = tuple[str, str | None]
"""A column, and one of its levels unless it holds numbers."""
_ADVICE = "Say in the write-up why values are missing, and consider multiple imputation."


def ask(fit: Fit) -> Finding:
    account = fit.account
    causes = {cause[8:]: rows for cause, rows in account.dropped.items() if cause.startswith("missing ")}
    unreachable = {name: causes.pop(name) for name in list(causes) if _lacks_only_periods(fit, name)}
    if unreachable and not causes:
        message = (
            f"The table has no period to give {listing(unreachable, 'or')} in "
            f"{counted(sum(unreachable.values()), 'row')}. No other row was dropped for a missing value."
        )
        return Finding("ok", message)
    if not causes:
        return Finding("ok", "No row was dropped for a missing value.")
    lost, worst = sum(causes.values()), max(causes, key=causes.__getitem__)
    share = lost / (lost + account.used)
    by_cause = [f"{name} ({causes[name]:,})" for name in sorted(causes, key=lambda name: -causes[name])]
    named = listing(by_cause, "or", most=4) if len(causes) > 1 else worst
    message = (
        f"{counted(lost, 'row')} of {account.read:,} ({percent(lost / account.read)}) "
        f"{'was' if lost == 1 else 'were'} dropped for a missing {named}."
    )
    if share < NOTABLE_SHARE:
        return Finding("ok", message)
    if has_standard_errors(fit):
        message += f" With them, standard errors would be about {percent(1 - np.sqrt(1 - share))} smaller."
    shift, difference = _difference(fit, list(causes))
    consequence = max(share / MATERIAL_SHARE, shift / MATERIAL_SHIFT)
    remedy = _remedy(fit, list(causes), worst)
    sparing = {worst: Remedy(_ADVICE)} if remedy.call else {}
    return Finding(severity(consequence), message + difference, remedy, consequence, sparing=sparing)


def _lacks_only_periods(fit: Fit, name: str) -> bool:
    """Whether it is a lag or a difference of complete columns, whose gaps leave nothing to impute."""
    if (shift := shift_named(name)) is None or fit.dataset is None:
        return False

    def gaps(chunk: Chunk) -> bool:
        sources = shift.sources(())
        return any(own not in chunk.columns or _missing(chunk.columns[own]).any() for own in sources)

    return not fit.dataset.loaded.chunks.sum(gaps)


def _remedy(fit: Fit, gappy: list[str], worst: str) -> Remedy:
    design = fit.design
    if set(gappy) <= set(design.response.variables):
        return Remedy(
            "Say in the write-up why the response is missing. The estimates are unbiased only if that does "
            "not depend on its own value, given the predictors."
        )
    # The first predictor is most often what the study is about.
    if worst in list(design.variables)[1:] and _missing_alone(fit, worst):
        formula = formulas.without_variable(design, worst)
        if formula and any(worst not in term.variables for term in design.terms):
            advice = (
                f"{_ADVICE} To see whether the loss matters, compare with the fit that does without {worst}."
            )
            return Remedy(advice, Call.of(fit).changed(formula=formula))
    return Remedy(_ADVICE)


def _missing_alone(fit: Fit, name: str) -> int:
    """The rows that lack this column and no other, and so would come back without it."""
    assert fit.dataset is not None
    design = fit.design
    roles = [column for column in design.roles.columns() if column != design.roles.id]
    others = [*design.response.variables, *(other for other in design.variables if other != name), *roles]

    def count(chunk: Chunk) -> int:
        also = np.logical_or.reduce([_missing(chunk.columns[other]) for other in others])
        return int(np.count_nonzero(_missing(chunk.columns[name]) & ~also))

    return fit.dataset.loaded.chunks.sum(count)


def _difference(fit: Fit, gappy: list[str]) -> tuple[float, str]:
    """How the dropped rows differ most from the rest, in what is known of them."""
    assert fit.dataset is not None
    chunks = fit.dataset.loaded.chunks
    names = [*fit.design.response.variables, *fit.design.variables][:MOST_COMPARED]
    seen = rows_of(fit).glimpse(1).columns
    centres = {name: float(seen[name][0]) for name in names if name in seen and seen[name].ndim == 1}
    sums = chunks.sum(partial(_moments, names, gappy, centres))
    best, sentence = 0.0, " On their observed variables, the dropped rows resemble the rest."
    compared = {key: both for key, both in sums.items() if key[1] is not None or both[:, 0].min() >= 2}
    for (name, level), both in compared.items():
        counts = sums[name, None][:, 0]
        if counts.min() < 2:
            continue
        means = both[:, 1] / counts
        spread = np.sqrt(max(both[:, 2].sum() / counts.sum() - (both[:, 1].sum() / counts.sum()) ** 2, 0))
        gap = abs(means[1] - means[0]) / (spread or np.inf)
        p = 2 * special.ndtr(-gap / np.sqrt((1 / counts).sum())) * len(compared)
        if p < EVIDENCE and (shift := gap * counts[1] / counts.sum()) > best:
            kept, dropped = (
                percent(m) if level else number(m + centres.get(name, 0), 3) for m in means.tolist()
            )
            what = f"{name} averages" if level is None else f"{name} is {level} in"
            best = float(shift)
            among = "in" if level is None else "of"
            sentence = (
                f" The dropped rows differ: {what} {dropped} {among} them, against {kept} {among} the rest."
            )
    return best, sentence if compared else ""


def _moments(names: list[str], gappy: list[str], centres: dict[str, float], chunk: Chunk) -> dict[Key, Array]:
    """The count, sum and sum of squares of each column or level, in the kept rows and in the dropped."""
    dropped = np.logical_or.reduce([_missing(chunk.columns[name]) for name in gappy]).astype(int)
    sums: dict[Key, Array] = {}
    for name in names:
        column = chunk.columns[name]
        if column.ndim > 1:
            continue
        known = ~_missing(column)
        if isinstance(column, pd.Categorical):
            values = {None: np.zeros(known.sum())}
            if len(column.categories) <= MOST_LEVELS:
                values |= {
                    level: 1.0 * (column.codes[known] == code) for code, level in enumerate(column.categories)
                }
        else:
            values = {None: column[known] - centres.get(name, 0)}
        for level, x in values.items():
            sums[name, level] = np.column_stack(
                [np.bincount(dropped[known], power, 2) for power in (None, x, x * x)]
            )
    return sums


def _missing(column: Column) -> Array:
    gaps = np.asarray(pd.isna(column))
    return gaps if gaps.ndim == 1 else gaps.sum(axis=1) > 0
