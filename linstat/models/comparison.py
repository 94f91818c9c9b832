"""Models side by side, with tests where they are nested."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.errors import DataError, listing
from linstat.inference.estimate import spelt
from linstat.inference.testing.anova import describe_test
from linstat.inference.testing.nesting import nested_test, overdispersion_test, reduction
from linstat.inference.testing.restriction import Restriction, Test
from linstat.models.abilities import has_random_effects, has_typed_density
from linstat.models.fit import Fit
from linstat.models.parametric import ParametricFit
from linstat.models.penalised.fit import PenalisedFit
from linstat.models.steps import checked_steps, column_steps, powers, stepped
from linstat.models.text import Printable, in_notebook, number, plain, text_table

MOST_SHOWN = 30
"""A term with more coefficients is taken for fixed effects, and gets one row of a side-by-side table."""
_TEST_COLUMNS = ["smaller", "larger", "df", "statistic", "p", "method"]


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Printable):
    """What `compare` gives."""

    fits: dict[str, Fit]
    """By name, in the order given."""
    notes: tuple[str, ...]
    _statistics: pd.DataFrame
    _tests: pd.DataFrame

    def statistics(self) -> pd.DataFrame:
        """One row per model. The likelihood's columns are given only if they are comparable."""
        return self._statistics.copy()

    def tests(self) -> pd.DataFrame:
        """A row for each model within the next larger one: `smaller, larger, df, statistic, p, method`."""
        return self._tests.copy()

    def coefficients(self, level: float = 0.95) -> pd.DataFrame:
        """Every model's table of coefficients, indexed by model and term. A class is written "class:term"."""
        having = {name: fit for name, fit in self.fits.items() if hasattr(fit, "coefficients")}
        return _stacked({name: _coefficients(fit, level) for name, fit in having.items()})

    def ratios(self, level: float = 0.95, *, per: Mapping[str, float] | None = None) -> pd.DataFrame:
        """The odds, rate or other ratios of the models that have them, indexed by model and term."""
        fits: dict[str, Any] = {name: fit for name, fit in self.fits.items() if fit.ratio_kind}
        if not fits:
            raise DataError("None of these models has coefficients that are log ratios. Use coefficients().")
        own = _own_steps(fits, per)
        return _stacked({name: fit.ratios(level, per=own[name]) for name, fit in fits.items()})

    def summary(self, level: float = 0.95, *, per: Mapping[str, float] | None = None) -> str:
        """The printed comparison, with its ratios' intervals at another level, or its numbers per a step."""
        tables, notes = self._tables(level, per), list(self.notes)
        if per:
            steps = listing((f"{step:,.12g} in {name}" for name, step in per.items()), most=len(per))
            notes.insert(0, f"Estimates are for an increase of {steps}.")
        heading = "\n".join(map(plain, self._heading()))
        return "\n\n".join([heading, *map(text_table, tables), *map(plain, notes)])

    def _tables(self, level: float = 0.95, per: Mapping[str, float] | None = None) -> list[pd.DataFrame]:
        tables = {
            name: stepped(_coefficients(fit, level), column_steps(fit.design, own))
            for name, own in _own_steps(self.fits, per).items()
            if hasattr(fit := self.fits[name], "coefficients")
        }
        shown: dict[str, dict[str, str]] = {name: {} for name in self.fits}
        crowded = {  # fixed effects, mostly: one line says that a model has them
            column: f"{term.label} ({len(columns):,} coefficients)"
            for design in (fit.design for fit in self.fits.values())
            for term in design.terms
            if len(columns := design.names[term.span]) > MOST_SHOWN
            for column in columns
        }
        for (name, term), row in _stacked(tables).iterrows():
            if term in crowded:
                shown[name][crowded[term]] = "yes"
                continue
            se = f" ({number(row['se'])})" if np.isfinite(row.get("se", np.nan)) else ""
            shown[name][term] = "aliased" if np.isnan(row["estimate"]) else number(row["estimate"]) + se
        tests = self.tests()
        tests.index = tests.pop("smaller") + " within " + tests.pop("larger")
        cells = pd.DataFrame(shown, dtype=object).fillna("")
        every = cells, self._ratio_cells(crowded, level, per), self.statistics(), tests
        return [table for table in every if len(table)]

    def _ratio_cells(
        self, crowded: Container[str], level: float, per: Mapping[str, float] | None
    ) -> pd.DataFrame:
        kinds = {name: fit.ratio_kind for name, fit in self.fits.items() if fit.ratio_kind}
        shown: dict[str, dict[str, str]] = {}
        for (name, term), row in (
            self.ratios(level, per=per).dropna(subset="estimate").iterrows() if kinds else ()
        ):
            if term not in crowded and term.rpartition(":")[2] != "Intercept":
                digits = int(np.clip(np.nan_to_num(3 - np.log10(row["se"] / row["estimate"])), 4, 8))
                estimate, lower, upper = (number(row[key], digits) for key in ("estimate", "lower", "upper"))
                shown.setdefault(f"{name}: {kinds[name]} ({100 * level:g}% CI)", {})[term] = (
                    f"{estimate} ({lower} to {upper})"
                )
        return pd.DataFrame(shown, dtype=object).fillna("")

    def _heading(self) -> list[str]:
        return [f"{name}: {fit.formula}  ({fit.title})" for name, fit in self.fits.items()]

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return in_notebook(self._heading(), self._tables(), self.notes)


def compare(*fits: Fit, names: Sequence[str] | None = None, jacobian: bool = False) -> Comparison:
    """Set fits to the same rows and response side by side.

    Args:
        names: What to call them; by default "Model 1", "Model 2" and so on.
        jacobian: Whether to admit transformations of one response, such as y and log(y), by putting every
            likelihood on the scale of y.

    >>> import linstat
    >>> data = {"x": [1, 2, 3, 4, 5, 6, 7, 8], "y": [3, 5, 4, 8, 9, 8, 13, 12]}
    >>> both = compare(linstat.ols("y ~ x", data), linstat.ols("y ~ x + I(x^2)", data))
    >>> both.statistics()["aic"].round(1).tolist(), both.tests()["p"].round(2).tolist()
    ([31.5, 33.5], [0.92])
    """
    if len(fits) < 2 or not all(isinstance(fit, Fit) for fit in fits):
        raise DataError("compare takes two or more fits, as in compare(first, second).")
    names = [f"Model {place + 1}" for place in range(len(fits))] if names is None else list(names)
    if len(names) != len(fits) or len(set(names)) != len(fits):
        raise DataError(f"names must give each of the {len(fits)} fits a name of its own.")
    named = dict(zip(names, fits, strict=True))
    for name in names[1:]:
        _require_same_data(names[0], fits[0], name, named[name], jacobian)
    refits: list[str] = []
    if any(map(has_random_effects, fits)):
        from linstat.models.mixed.comparison import on_one_footing

        named, refits = on_one_footing(named)
    statistics, notes = _statistics(named, jacobian)
    tests, more = _tests({name: fit for name, fit in named.items() if isinstance(fit, ParametricFit)})
    own = [f"{name}: {note}" for name, fit in named.items() for note in fit.notes]
    return Comparison(named, (*_shared_notes(named), *refits, *notes, *more, *own), statistics, tests)


def _coefficients(fit: Any, level: float) -> pd.DataFrame:
    return fit.coefficients() if isinstance(fit, PenalisedFit) else fit.coefficients(level)


def _own_steps(fits: dict[str, Fit], per: Mapping[str, float] | None) -> dict[str, dict[str, float]]:
    """For each fit, the steps of the numbers that it has."""
    numbers = {name: [number for number, _ in powers(fit.design).values()] for name, fit in fits.items()}
    per = checked_steps(per, [number for own in numbers.values() for number in own])
    return {name: {number: per[number] for number in per.keys() & own} for name, own in numbers.items()}


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    flat = {name: table.set_axis(list(map(spelt, table.index))) for name, table in tables.items()}
    return pd.concat(flat, names=["model", "term"]) if flat else pd.DataFrame(columns=["estimate"])


def _require_same_data(name: str, fit: Fit, other_name: str, other: Fit, jacobian: bool) -> None:
    first, second = fit.account, other.account
    responses = [each.design.response for each in (fit, other)]
    convertible = first.source_signature == second.source_signature and all(
        response.log_jacobian is not None for response in responses
    )
    if first.signature == second.signature or (jacobian and convertible):
        return
    if first.used != second.used or first.dropped != second.dropped:
        causes = listing(sorted({cause for cause, _ in first.dropped.items() ^ second.dropped.items()}))
        raise DataError(
            f"{name} uses {first.used:,} rows and {other_name} {second.used:,}, not the same ones"
            f"{f' ({causes})' if causes else ''}. Likelihoods of different rows are not comparable: "
            "fit both to the rows that are complete for both."
        )
    if responses[0].label != responses[1].label:
        remedy = (
            " Pass jacobian=True to put both likelihoods on the scale of the data." if convertible else ""
        )
        raise DataError(
            f"{name} models {responses[0].label} and {other_name} {responses[1].label}. Likelihoods of "
            f"different responses are not comparable.{remedy}"
        )
    raise DataError(
        f"{name} and {other_name} differ in their rows, in the rows' order or weights, or in the values of "
        f"{responses[0].label}, so their likelihoods are not comparable. Fit both to one table."
    )


def _shared_notes(fits: dict[str, Fit]) -> list[str]:
    first = next(iter(fits.values()))
    events = {name: fit.design.response for name, fit in fits.items() if fit.design.response.event}
    errors = {
        name: fit.covariance.description for name, fit in fits.items() if isinstance(fit, ParametricFit)
    }
    stated = {name: f"The event is {response.label} = {response.event}" for name, response in events.items()}
    return [
        first.rows_used,
        *grouped(stated),
        *grouped({n: f"Standard errors are {e}" for n, e in errors.items()}),
    ]


def grouped(statements: dict[str, str]) -> list[str]:
    """Each statement once, naming its models unless it is the only one."""
    distinct = list(dict.fromkeys(statements.values()))
    if len(distinct) == 1:
        return [f"{distinct[0]}."]
    return [
        f"{text} in {listing(name for name in statements if statements[name] == text)}." for text in distinct
    ]


def _statistics(fits: dict[str, Fit], jacobian: bool) -> tuple[pd.DataFrame, list[str]]:
    table = pd.DataFrame({name: fit.statistics() for name, fit in fits.items()}).T.rename_axis("model")
    table["nobs"] = table["nobs"].astype(int)
    if (table["parameters"] % 1 == 0).all():
        table["parameters"] = table["parameters"].astype(int)
    one_response = len({fit.account.signature for fit in fits.values()}) == 1
    shared = [
        name
        for name in ("r2", "adj_r2", "pseudo_r2")
        if one_response and name in table and table[name].notna().all()
    ]
    if lacking := [name for name, fit in fits.items() if not fit.has_likelihood]:
        note = f"There is no full likelihood in {listing(lacking)}, so AIC and BIC are left out."
        return table[["nobs", "parameters", *shared]], [note]
    kinds = {name: f"The likelihood is {fit.likelihood_kind}" for name, fit in fits.items()}
    if len(set(kinds.values())) > 1:
        return table[["nobs", "parameters", *shared]], [
            *grouped(kinds),
            "These are not comparable, so AIC and BIC are left out.",
        ]
    table, notes = table[["nobs", "parameters", "loglik", "aic", "bic", *shared]].copy(), []
    if jacobian:
        shifts = np.array([fit.design.response.log_jacobian or 0.0 for fit in fits.values()])
        table[["loglik", "aic", "bic"]] += np.outer(shifts, [1, -2, -2])
        notes.append(
            "The likelihoods count each transformation's Jacobian, so all are of the untransformed response."
        )
    return table, notes


def _tests(fits: dict[str, ParametricFit]) -> tuple[pd.DataFrame, list[str]]:
    if any(fit.dataset is None for fit in fits.values()):
        return pd.DataFrame(columns=_TEST_COLUMNS), [
            "Nesting is judged from the rows, which a loaded fit lacks."
        ]
    nested = {pair: held for pair in permutations(fits, 2) if (held := _nested(fits[pair[0]], fits[pair[1]]))}
    tests, notes = [], []
    for (smaller, larger), held in nested.items():
        small, large = fits[smaller], fits[larger]
        if any((smaller, between) in nested and (between, larger) in nested for between in fits):
            continue
        if not isinstance(held, Restriction):
            result, method = held
        elif small.covariance.is_robust and not (large.covariance.is_robust and held.size):
            notes.append(
                f"No test of {smaller} within {larger}: it would ignore the former's robust covariance."
            )
            continue
        elif held.size:
            result, method = nested_test(small.estimate, large.estimate, held, large.rows)
            method = describe_test(large.estimate, method)
        else:
            result, method = (
                overdispersion_test(small.estimate, large.estimate),
                "likelihood-ratio of α = 0, halved p",
            )
        if result.note:
            notes.append(f"No test of {smaller} within {larger}: {result.note}.")
        else:
            tests.append((smaller, larger, result.df, result.statistic, result.p, method))
    if len({fit.design.layout.absorbed for fit in fits.values()}) > 1:
        notes.append("Models that absorb different fixed effects are not tested against one another.")
    elif not nested and any(map(has_typed_density, fits.values())):
        notes.append(
            "There are no tests. A log-density is recognised as nested only if the larger model shares its "
            "parameters and terms, and reduces to it when any extra parameters are 0 or 1."
        )
    elif not nested:
        notes.append("No model is nested in another, so there are no tests.")
    return pd.DataFrame(tests, columns=_TEST_COLUMNS), notes


def _nested(small: ParametricFit, large: ParametricFit) -> Restriction | tuple[Test, str] | None:
    """The restriction from one to the other. It has size zero for a Poisson within its negative binomial.

    Mixed models and typed densities may differ in more, so for them it is the test itself, with its name.
    """
    if has_random_effects(small) or has_random_effects(large):
        from linstat.models.mixed.comparison import mixed_test

        return mixed_test(small, large)
    if has_typed_density(small) and has_typed_density(large) and small.family.form != large.family.form:
        from linstat.models.mle.nesting import held_test

        return held_test(small, large)
    names = small.family.name, large.family.name
    adds_alpha = names == ("poisson", "negative_binomial") and not large.covariance.is_robust
    sizes = len(small.solution.gamma), len(large.solution.gamma)
    if not (sizes[0] == sizes[1] if adds_alpha else names[0] == names[1] and sizes[0] < sizes[1]):
        return None
    alike = [
        (
            fit.family.form,
            fit.solution.model.firth,
            fit.account.signature,
            fit.design.response.levels,
        )
        for fit in (small, large)
    ]
    return reduction(small.estimate, small.rows, large.estimate, large.rows) if alike[0] == alike[1] else None
