"""Fitting a ridge along its grid, and choosing k."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from linstat.core.block import scaled
from linstat.core.errors import DataError
from linstat.core.layout import Layout
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.design.dataset import Dataset
from linstat.inference.shrunk import weighted_spectrum
from linstat.likelihood.family import Family
from linstat.models.failures import named_failures
from linstat.models.fit import holding
from linstat.models.penalised.fit import (
    Trace,
    require_variation,
    unpenalised,
)
from linstat.solvers.glm.least_squares import gaussian_loglik
from linstat.solvers.glm.solve import solve_glm
from linstat.solvers.penalised.ridge.least_squares import LeastSquaresRidge, plug_in_rules, refined_minimum
from linstat.solvers.penalised.ridge.likelihood import LikelihoodRidge
from linstat.solvers.penalised.ridge.spectrum import Spectrum, spectrum_of
from linstat.solvers.penalised.scaling import Scaling
from linstat.solvers.solution import Null

HELD_COVARIANCE = 500
"""With more coefficients than this, the covariance, the errors and the path wait until they are asked for."""


class _RidgePath(NamedTuple):
    """The fits along the grid, followed by the fit at the chosen k."""

    ks: Array
    measures: dict[str, Array]
    coef: Array | None
    """A column for each k, unless the spectrum gives them."""
    spectrum: Spectrum
    """Of the information at the chosen k."""
    null: Null
    rule: str | None
    choices: dict[str, float]


def solve_ridge(dataset: Dataset, family: Family, options: dict[str, Any]) -> dict[str, Any]:
    """Fit the path, and give the fields of the fit at the chosen k."""
    k, grid, nobs = options["k"], options.get("grid"), dataset.account.nobs
    announce("Fitting")
    with named_failures(dataset, family):
        spectrum = spectrum_of(dataset.rows, options["standardize"])
        require_variation(spectrum.scaling)
        needs_maximum = k in (0, "hkb", "lw") or (isinstance(grid, list) and grid[0] == 0)
        wanted_by = f"k={k!r}" if k in (0, "hkb", "lw") else "A grid with k = 0"
        maximum = unpenalised(dataset, family, wanted_by) if needs_maximum else None
        if family.is_least_squares:
            found = _by_least_squares(LeastSquaresRidge(dataset.rows, spectrum, nobs), k, grid)
        else:
            found = _by_likelihood(dataset, family, spectrum, k, grid, maximum)
    ks, axes = found.ks, found.spectrum
    kept, lost = axes.shrinkage(nobs * ks)
    held = dataset.rows.layout.width <= HELD_COVARIANCE
    by_term = _ByTerm(axes if held else axes.detached(), ks, kept, found.coef, maximum)
    table: Callable[[str], Any] = by_term.tables.get if held else partial(_Deferred, by_term)
    return holding(dataset, options) | {
        "family": family,
        "scaling": spectrum.scaling,
        "beta": by_term.coefficients(np.s_[-1:])[:, 0],
        "deviance": float(found.measures["deviance"][-1]),
        "null": found.null,
        "effective_df": float(found.measures["effective_df"][-1]),
        "rule": found.rule,
        "choices": found.choices,
        "trace": Trace(
            ks[:-1],
            {name: values[:-1] for name, values in found.measures.items()},
            {"coef": table("path coef"), "vif": table("path vif")},
        ),
        "k": float(ks[-1]),
        "residual_df": float(nobs - len(kept) + lost[:, -1] @ lost[:, -1]),
        "criteria": {
            name: float(found.measures[name][-1]) for name in ("gcv", "loo") if name in found.measures
        },
        "unit_errors": table("errors"),
        "vif": table("vif"),
        "covariance_root": axes.by_term(lambda loadings: loadings * kept[:, -1]) if held else None,
    }


@dataclass(frozen=True, eq=False)
class _ByTerm:
    """What a path has for each term. All but the estimates cost a wide design more than its fit."""

    spectrum: Spectrum
    ks: Array
    kept: Array
    coef: Array | None
    maximum: Array | None
    """The estimates at k = 0."""

    def coefficients(self, which: slice) -> Array:
        """A column for each of these k."""
        along = scaled(self.kept[:, which], self.spectrum.projections)
        coef = self.spectrum.by_term(np.asarray, along) if self.coef is None else self.coef[:, which].copy()
        if self.maximum is not None:
            coef[:, self.ks[which] == 0] = self.maximum[:, None]
        return coef

    @cached_property
    def tables(self) -> dict[str, Array]:
        """The path's coefficients and VIFs, and the VIFs and errors at the last k, at unit dispersion."""
        spectrum, free = self.spectrum, int(self.spectrum.scaling.intercept)
        squares = np.append(np.zeros(free), spectrum.eigenvalues)

        def of(loadings: Array) -> Array:
            return np.column_stack([loadings**2 @ self.kept**2, np.linalg.norm(loadings * squares, axis=1)])

        table = spectrum.by_term(of)
        vif, errors = table[:, :-1], np.sqrt(table[:, -2])
        vif[free:] *= ((table[free:, -1] * spectrum.scaling.unit[1:] ** 2) ** 2)[:, None]
        vif[:free] = np.nan
        path = {"path coef": self.coefficients(np.s_[:-1]).T, "path vif": vif[:, :-1].T}
        return path | {"errors": errors, "vif": vif[:, -1].copy()}


@dataclass(frozen=True, eq=False)
class _Deferred(NDArrayOperatorsMixin):
    """One of those tables, worked out when NumPy first reads it."""

    by_term: _ByTerm
    name: str

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.by_term.tables[self.name], dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, /, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(np.asarray, inputs), **options)


def _by_least_squares(
    solver: LeastSquaresRidge, k: float | str, grid: int | list[float] | None
) -> _RidgePath:
    ks = np.array(grid) if isinstance(grid, list) else solver.grid(grid or 100)
    choices = solver.plug_in()
    if isinstance(k, str) and k in ("hkb", "lw") and k not in choices:
        raise DataError(
            f"k={k!r} would be infinite, because least squares explains nothing. Use the default."
        )
    # On the default grid, a criterion's minimum takes the place of the value nearest to it.
    is_given, gcv = isinstance(grid, list), solver.gcv(ks)
    best = int(np.argmin(gcv))
    if not is_given and (finer := refined_minimum(ks, gcv)) and solver.gcv(np.array([finer]))[0] < gcv[best]:
        ks[best] = finer
    choices["gcv"] = float(ks[best])
    ks = np.append(ks, choices.get(k, ks[-1]) if isinstance(k, str) else k)
    loo = solver.loo(ks)
    if np.isfinite(loo[:-1]).any():
        best = int(np.nanargmin(loo[:-1]))
        finer = refined_minimum(ks[:-1], loo[:-1]) if not is_given else None
        if finer and (error := solver.loo(np.array([finer]))[0]) < loo[best]:
            if ks[best] == choices["gcv"]:
                best += 1 if finer > ks[best] else -1
            ks[best], loo[best] = finer, error
        choices["loo"] = float(ks[best])
        if k == "loo":
            ks[-1], loo[-1] = ks[best], loo[best]
    df = solver.spectrum.shrinkage(solver.nobs * ks)[0].sum(axis=0)
    measures = {"effective_df": df, "deviance": solver.rss(ks), "gcv": solver.gcv(ks), "loo": loo}
    total = float(solver.spectrum.rss + solver.explained.sum())
    null = Null(gaussian_loglik(total, solver.nobs), total)
    return _RidgePath(ks, measures, None, solver.spectrum, null, k if isinstance(k, str) else None, choices)


def _by_likelihood(
    dataset: Dataset,
    family: Family,
    spectrum: Spectrum,
    k: float | str,
    grid: int | list[float] | None,
    maximum: Array | None,
) -> _RidgePath:
    rows, nobs, scaling = dataset.rows, dataset.account.nobs, spectrum.scaling
    no_terms = rows.map(lambda part: replace(part, columns={}), Layout(scaling.intercept, ()))
    null = solve_glm(no_terms, family, nobs)
    solver = LikelihoodRidge(rows, spectrum, nobs, family, float(null.beta.sum()))
    by_k = solver.path(np.array(grid) if isinstance(grid, list) else solver.grid(grid or 30))
    ks = sorted(by_k)
    loos = np.array([by_k[each].loo for each in ks])
    # The solver's own error must not choose among equals: the most shrinkage wins.
    tie = max(1e-8 / nobs, 1e-14 * loos.min())
    best = max(each for each in ks if not by_k[each].loo > loos.min() + tie)
    finer = None if isinstance(grid, list) else refined_minimum(np.array(ks), loos)
    if finer and (fit := solver.solve(finer, by_k[best])).loo < by_k[best].loo - tie:
        del by_k[best]
        best, by_k[finer] = finer, fit
    choices = {"loo": best}
    if maximum is not None:
        choices |= _plug_in_at_maximum(rows, family, maximum, scaling, nobs)
    rule = ("loo" if k == "gcv" else k) if isinstance(k, str) else None
    chosen, ks = choices[rule] if rule else float(k), sorted(by_k)
    near = by_k[min((each for each in ks if each >= chosen), default=ks[-1])]
    fits = [*(by_k[each] for each in ks), by_k.get(chosen) or solver.solve(chosen, near)]
    df, loss, loo = np.array([(fit.df, fit.point.loss, fit.loo) for fit in fits]).T
    measures = {"effective_df": df, "deviance": 2 * nobs * loss, "loo": loo}
    coef = solver.coefficients(fits)
    at_fit = weighted_spectrum(rows, family, coef[:, -1], scaling)
    return _RidgePath(
        np.append(ks, chosen), measures, coef, at_fit, Null(null.loglik, null.deviance), rule, choices
    )


def _plug_in_at_maximum(
    rows: Rows, family: Family, maximum: Array, scaling: Scaling, nobs: int
) -> dict[str, float]:
    """The two rules, with the information at the maximum in place of Z′Z."""
    axes = weighted_spectrum(rows, family, maximum, scaling)
    along = np.linalg.solve(axes.by_term(np.asarray), maximum)[int(scaling.intercept) :]
    return plug_in_rules(axes.eigenvalues, np.maximum(along**2, 1e-30), 1.0, nobs)
