"""Any fits side by side, as a paper prints them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from linstat.core.errors import DataError, is_number, require_choice
from linstat.design.language.shifts import shift_named
from linstat.inference.distributions import require_level
from linstat.models.adoption.subject import as_fit
from linstat.models.comparison import MOST_SHOWN, Comparison
from linstat.models.fit import Fit
from linstat.models.steps import checked_steps, powers
from linstat.reporting.tables.fit_column import INTERCEPT, FitColumn, TermLine
from linstat.reporting.tables.model_table import STARS, ModelTable
from linstat.reporting.tables.options import as_list, checked_labels, require_digits
from linstat.reporting.tables.paper_table import PaperTable

Names = str | Sequence[str] | None


def table(
    *fits: Any,
    names: Sequence[str] | None = None,
    ratios: bool | None = None,
    uncertainty: str | None = None,
    method: str = "wald",
    seed: int = 0,
    p: bool = False,
    stars: bool | Sequence[float] = False,
    keep: Names = None,
    hide: Names = None,
    indicate: Names | Mapping[str, Names] = None,
    labels: Mapping[str, str] | None = None,
    per: Mapping[str, float] | None = None,
    statistics: Names = None,
    rows: Mapping[str, Sequence[Any]] | None = None,
    level: float = 0.95,
    digits: int | None = None,
    title: str | None = None,
) -> PaperTable:
    """Fits side by side, whatever their rows, responses or kinds. It tests nothing: `compare` does.

    Args:
        fits: Fits or statsmodels results; or one list of them, one dict of them by name, or a comparison.
        names: The heading of each.
        ratios: Whether to give odds, rate or other ratios. By default a fit that has them does.
        uncertainty: "interval", beside each estimate, or "se", below it. By default ratios get intervals.
        method: "wild" takes p-values, stars and intervals from the wild cluster bootstrap.
        seed: Seeds that bootstrap.
        p: Whether to give p-values.
        stars: True marks p < 0.05, 0.01 and 0.001; or give the thresholds, as in (0.1, 0.05, 0.01).
        keep: The variables, terms or coefficients to show, in this order.
        hide: Those to leave out. The note names them.
        indicate: Terms that get one row of Yes and No, or such rows by name, as {"Controls": ["age", "sex"]}.
        labels: What to call variables, terms or coefficients.
        per: The step for which a number's estimate is given, as in {"age": 10}.
        statistics: The entries of `statistics()` to give, as in ["nobs", "aic"].
        rows: Rows of your own, each with a cell for every fit, as in {"Sample": ["All", "Women"]}.
        digits: Decimal places. By default they follow the standard errors.

    >>> import linstat
    >>> data = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [3, 5, 4, 8, 9, 8, 13, 12], "z": [0, 0, 1, 0, 1, 0, 1, 1]}
    >>> both = table(linstat.ols("y ~ x", data), linstat.logistic("z ~ x", data))
    >>> both.numbers["estimate"].round(2).to_dict()
    {('(1)', 'x'): 1.38, ('(2)', 'x'): 1.81}
    """
    require_level(level)
    require_digits(digits)
    named = _named(fits, names)
    if ratios and not any(fit.ratio_kind for fit in named.values()):
        raise DataError("None of these fits has coefficients that are log ratios. Leave ratios out.")
    known = [name for fit in named.values() for name in _names_in(fit)]
    labels = checked_labels(labels, known)
    require_choice("method", method, ("wald", "wild"))
    columns = {
        name: FitColumn.of(fit, level, ratios is not False, labels, method, seed)
        for name, fit in named.items()
    }
    if per:
        per = checked_steps(per, [name for fit in named.values() for name, _ in powers(fit.design).values()])
        columns = {name: column.per(per) for name, column in columns.items()}
    any_ratios = any(column.ratio_kind for column in columns.values())
    uncertainty = uncertainty or ("interval" if any_ratios else "se")
    require_choice("uncertainty", uncertainty, ("interval", "se"))

    lines = [line for column in columns.values() for line in column.lines]
    indicated = _indicated(indicate, lines, as_list(keep, "keep"))
    folded = [name for members in indicated.values() for name in members]
    rest = [line for line in lines if not _among(line, folded)]
    if any_ratios and INTERCEPT not in as_list(keep, "keep"):  # its exponential is no ratio
        rest = [line for line in rest if line.names != (INTERCEPT,)]
    shown = _chosen(rest, lines, as_list(keep, "keep"), as_list(hide, "hide"))
    visible = set(shown)
    layout = ModelTable(
        columns,
        shown,
        hidden=[line for line in rest if line not in visible],
        indicators={
            label: [any(_among(line, members) for line in column.lines) for column in columns.values()]
            for label, members in indicated.items()
        },
        labels=labels,
        intervals=uncertainty == "interval",
        p=p,
        thresholds=_thresholds(stars),
        level=level,
        digits=digits,
    )
    wishes = title, None if statistics is None else as_list(statistics, "statistics"), rows or {}
    narrow = replace(layout, stacks_intervals=True).table(*wishes) if layout.intervals else None
    inputs = [path for fit in named.values() if fit.dataset for path in fit.dataset.loaded.paths]
    return PaperTable(layout.table(*wishes), _numbers(columns, visible), tuple(inputs), narrow)


def _named(given: Sequence[Any], names: Sequence[str] | None) -> dict[str, Fit]:
    if len(given) == 1 and isinstance(only := given[0], Comparison | Mapping | list | tuple):
        only = only.fits if isinstance(only, Comparison) else only
        given = list(only.values() if isinstance(only, Mapping) else only)
        names = list(map(str, only)) if names is None and isinstance(only, Mapping) else names
    if not given:
        raise DataError("table takes one fit or more, as in table(first, second).")
    names = [f"({place + 1})" for place in range(len(given))] if names is None else as_list(names, "names")
    if len(names) != len(given) or len(set(names)) != len(given):
        raise DataError(f"names must give each of the {len(given)} fits a name of its own.")
    return {name: as_fit(fit, "table", takes="fits") for name, fit in zip(names, given, strict=True)}


def _names_in(fit: Fit) -> list[str]:
    design = fit.design
    terms = [name for part in design.parts for term in part.terms for name in (term.label, *term.factors)]
    columns = [name for part in design.parts for name in part.names]
    groups = [grouping.column for grouping in fit.groupings]
    variables = [*design.response.variables, *design.variables]
    shifted = [source for name in variables if (shift := shift_named(name)) for source in shift.sources(())]
    return [*variables, *shifted, design.response.label, *terms, *columns, *groups]


def _among(line: TermLine, names: Sequence[str]) -> bool:
    """Whether one of the names is the line's own, its term's, or that of a variable in it."""
    return any(name in line.names or name in line.variables for name in names)


def _require_known(option: str, names: Sequence[str], lines: list[TermLine]) -> None:
    known = dict.fromkeys(name for line in lines for name in (*line.variables, *line.names))
    for name in names:
        require_choice(f"A name in {option}", name, known)


def _chosen(
    candidates: list[TermLine], every: list[TermLine], keep: list[str], hide: list[str]
) -> list[TermLine]:
    _require_known("keep", keep, every)
    _require_known("hide", hide, every)
    chosen = [line for line in candidates if not _among(line, hide)]
    if keep:
        chosen = list(dict.fromkeys(line for name in keep for line in chosen if _among(line, [name])))
    else:
        chosen.sort(key=lambda line: (len(line.term), bool(line.variables)))
    # A reference level stands as long as any level that is compared with it does.
    terms = {(line.section, line.term) for line in chosen if line.place is not None}
    references = [line for line in candidates if line.place is None and (line.section, line.term) in terms]
    estimates = [line for line in chosen if line.place is not None]
    return [*estimates, *references]


def _indicated(
    indicate: Names | Mapping[str, Names], lines: list[TermLine], keep: list[str]
) -> dict[str, list[str]]:
    """The names behind each row of Yes and No. A factor with very many levels is taken for fixed effects."""
    if isinstance(indicate, Mapping):
        rows = {str(label): as_list(members, "indicate") for label, members in indicate.items()}
    else:
        rows = {name: [name] for name in as_list(indicate, "indicate")}
    asked = [name for members in rows.values() for name in members]
    _require_known("indicate", asked, lines)
    levels: dict[str, set[Any]] = {}
    for line in lines:
        if line.heading and line.place is not None and not _among(line, [*asked, *keep]):
            levels.setdefault(line.names[-1], set()).add(line.key)
    return rows | {term: [term] for term, own in levels.items() if len(own) > MOST_SHOWN}


def _thresholds(stars: bool | Sequence[float]) -> tuple[float, ...]:
    if isinstance(stars, bool):
        return STARS if stars else ()
    if not isinstance(stars, list | tuple) or not all(is_number(each) and 0 < each < 1 for each in stars):
        raise DataError("stars is True, or thresholds between 0 and 1, as in (0.1, 0.05, 0.01).")
    return tuple(sorted(set(stars), reverse=True))


def _numbers(columns: dict[str, FitColumn], shown: set[TermLine]) -> pd.DataFrame:
    tables = {}
    for name, column in columns.items():
        places = [line.place for line in column.lines if line in shown and line.place is not None]
        terms = [":".join(place) if isinstance(place, tuple) else place for place in places]
        tables[name] = column.frame.loc[places].set_axis(terms).astype(float)
    return pd.concat(tables, names=["model", "term"])
