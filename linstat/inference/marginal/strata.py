"""The subgroups and settings in which means and effects are given, and the test that they differ."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import DataError, is_number, require_choice
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.design.design import Design, Variable
from linstat.design.levels import find_level, level_text
from linstat.inference.estimate import Estimate
from linstat.inference.testing import restriction

MOST_VALUES = 20
"""Of a number that is to make subgroups."""
MOST_STRATA = 500
NEGLIGIBLE = 1e-7
"""A difference between gradients that is this much smaller than they are is the rounding of a slope."""

By = str | Sequence[str] | None
At = Mapping[str, Any] | None


class Stratum(NamedTuple):
    """Values are numbers, or the codes of levels."""

    labels: dict[str, Any]
    within: dict[str, float]
    """What its rows have."""
    held: dict[str, float]
    """What its rows are given."""


WHOLE = Stratum({}, {}, {})


def strata_of(design: Design, rows: Rows, by: By, at: At) -> list[Stratum]:
    """Every combination of the values that the variables in `by` have, and of those that `at` gives."""
    if at is not None and not isinstance(at, Mapping):
        raise DataError('at gives variables their values, as in {"age": [40, 60]}.')
    given, names = dict(at or {}), [by] if isinstance(by, str) else list(by or ())
    for option, name in [*(("by", name) for name in names), *(("at", name) for name in given)]:
        require_choice(f"The variable in {option}", name, design.variables)
        if design.variables[name].width > 1:
            raise DataError(f"{name} is a matrix, and {option} takes single columns.")
    axes = {name: _seen(design.variables[name], rows) for name in names if name not in given}
    axes |= {name: _given(design.variables[name], values) for name, values in given.items()}
    for name, own in axes.items():  # a number that is also a factor has only its own values
        if unseen := set(own).difference(design.learned.get(f"C({name})", own)):
            raise DataError(f"at gives {name} the value {min(unseen):g}, which is not a level of C({name}).")
    if (count := prod(map(len, axes.values()))) > MOST_STRATA:
        raise DataError(f"by and at make {count:,} combinations, and the limit is {MOST_STRATA}.")
    strata = []
    for combination in product(*axes.values()):
        values = dict(zip(axes, combination, strict=True))
        strata.append(
            Stratum(
                {name: _label(design.variables[name], value) for name, value in values.items()},
                {name: value for name, value in values.items() if name not in given},
                {name: value for name, value in values.items() if name in given},
            )
        )
    return strata


def index_of(estimate: Estimate, keys: list[tuple[Any, ...]], names: list[str], by_class: bool) -> pd.Index:
    """A label for each key, under each class if there are classes."""
    if by_class:
        classes = estimate.design.response.levels or ()
        keys, names = [(each, *key) for each in classes for key in keys], ["class", *names]
    if len(names) == 1:
        return pd.Index([key for (key,) in keys], name=names[0])
    return nested_index(keys, names)


def nested_index(keys: Sequence[tuple[Any, ...]], names: list[str]) -> pd.MultiIndex:
    """Its levels are in the keys' order, so that pandas takes it as sorted and selects with no warning."""
    coded = [pd.factorize(pd.Index([key[place] for key in keys])) for place in range(len(names))]
    return pd.MultiIndex([levels for _, levels in coded], [codes for codes, _ in coded], names=names)


def equality_test(estimate: Estimate, values: Array, gradients: Array) -> restriction.Test:
    """Wald's test that some quantities, in the rows of `values`, are the same in its columns, the strata.

    A stratum in which the data do not determine one is left out for that one.
    """
    gaps, slopes, root = [], [], estimate.solution.root
    for own, weights in zip(values, gradients, strict=True):
        known = np.flatnonzero(np.isfinite(own))
        if len(known) > 1 and (size := np.linalg.norm(weights[known] @ root, axis=1).max()):
            gaps.append((own[known[1:]] - own[known[0]]) / size)
            slopes.append((weights[known[1:]] - weights[known[0]]) / size)
    if not gaps:
        return restriction.Test(0, np.nan, np.nan, 0.0, "the data determine fewer than two")
    mixtures, spreads, _ = np.linalg.svd(np.vstack(slopes) @ root, full_matrices=False)
    if not (independent := mixtures[:, spreads > NEGLIGIBLE].T).size:
        return restriction.Test(0, np.nan, np.nan, 0.0, "the formula has no term that lets them differ")
    weights, solution = independent @ np.vstack(slopes), estimate.solution
    nothing = weights @ solution.gamma - independent @ np.concatenate(gaps)
    return restriction.test(
        estimate, restriction.Restriction.of(solution, weights, nothing), None, None, "wald"
    )


def as_record(test: restriction.Test) -> dict[str, float]:
    """The entries that `fit.test` gives."""
    own = {} if test.denominator_df is None else {"denominator_df": test.denominator_df}
    return {"df": test.df, "statistic": test.statistic, "p": test.p} | own


def verdict(estimate: Estimate, subject: str, test: restriction.Test) -> str:
    """A sentence that gives the test, or why there is none."""
    if test.note:
        return f"No test that {subject} differ: {test.note}."
    df = test.denominator_df or estimate.covariance.df
    name = f"chi-square({test.df})" if df == np.inf else f"F({test.df}, {round(df, 1):.12g})"
    p = "p < 0.001" if test.p < 0.001 else f"p = {test.p:.3f}"
    return f"Wald test that {subject} differ: {name} = {test.statistic:.2f}, {p}."


def _seen(variable: Variable, rows: Rows) -> list[float]:
    if variable.levels is not None:
        return list(range(len(variable.levels)))
    name = variable.name

    def values(block: Block) -> Array:
        return np.unique(block.columns[name])[: MOST_VALUES + 1]

    found = rows.sum(values, lambda left, right: np.union1d(left, right)[: MOST_VALUES + 1])
    if len(found) > MOST_VALUES:
        raise DataError(
            f"{name} is a number with more than {MOST_VALUES} values, too many for subgroups. "
            "Choose some of them with the option at."
        )
    return found.tolist()


def _given(variable: Variable, values: Any) -> list[float]:
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    if not listed:
        raise DataError(f"at gives {variable.name} no values.")
    if (levels := variable.levels) is not None:
        found = [levels.index(find_level(value, levels, "A value in at", variable.name)) for value in listed]
        return list(dict.fromkeys(found))
    return list(dict.fromkeys(_number(variable, value) for value in listed))


def _number(variable: Variable, value: Any) -> float:
    try:
        if variable.date and not is_number(value):
            number = (pd.Timestamp(value) - pd.Timestamp(0)) / pd.Timedelta(days=1)
        else:
            number = float(value)
    except (TypeError, ValueError):
        number = np.nan
    if not np.isfinite(number):
        kind = "a date" if variable.date else "a number"
        raise DataError(f"at gives {variable.name} the value {value!r}, but it must be {kind}.")
    return number


def _label(variable: Variable, value: float) -> Any:
    if variable.levels is not None:
        return variable.levels[int(value)]
    if variable.date:
        return str(np.datetime64(int(value // 1), "D"))
    return int(value) if level_text(value).lstrip("-").isdecimal() else value
