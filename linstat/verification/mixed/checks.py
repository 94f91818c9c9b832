"""All the checks of a mixed fit, and a simulation of one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import linstat
from linstat.core.errors import LinstatError, require_choice
from linstat.core.types import Array
from linstat.likelihood.catalogue import family_named
from linstat.models.mixed.fit import MixedFit
from linstat.models.mixed.sampling import fitted_to, sample_of_groups
from linstat.verification.check import Check, not_comparable
from linstat.verification.derivation.simulation import ROWS, Experiment, Theory
from linstat.verification.mixed import all_rows, gaussian, integral, peer

DENSE_ROWS = 500
GROUPS = 40


def checks(fit: MixedFit) -> Iterator[Check]:
    yield from all_rows.tables(fit)
    yield from all_rows.equations(fit)
    small, scope = fit, ""
    if fit.rows.size > DENSE_ROWS or fit.design.roles.frequencies:
        block = replace(sample_of_groups(fit, DENSE_ROWS), count=None)
        scope = f" This is of the model fitted again to a sample of groups, with {len(block):,} rows."
        try:
            small = fitted_to(fit, block)
        except LinstatError as error:
            reason = (
                f"The model cannot be fitted to a sample that is small enough for dense matrices. {error}"
            )
            yield not_comparable("The likelihood, with dense matrices", reason, against="derivation")
            return
    yield from peer.cross_checks(small, scope)
    yield from (gaussian if fit.family.is_least_squares else integral).steps(small, scope)


def experiment(rng: np.random.Generator, family: str = "gaussian", link: str | None = None) -> Experiment:
    """The predictor is balanced within groups, so that the theory is simple."""
    require_choice("family", family, ("gaussian", "binomial", "poisson"))
    distribution, groups = family_named(family, link), np.arange(ROWS) % GROUPS
    x = (np.arange(ROWS) // GROUPS - 2) / np.sqrt(2)
    intercept = 0.0 if distribution.is_binary else 1.0

    def draw() -> Array:
        return distribution.draw(intercept + 0.4 * x + rng.normal(0, 0.5, GROUPS)[groups], rng, 1.0, 1.0)

    def slope(fit: Any) -> tuple[float, float, float]:
        return (
            fit.estimate.coef[1],
            fit.estimate.se[1],
            float(np.ravel(fit.estimate.df(fit.estimate.contrasts))[-1]),
        )

    fit = linstat.mixed("y ~ x1 + (1 | g)", {"y": draw(), "x1": x, "g": groups}, family=family, link=link)
    places, shares = np.polynomial.hermite_e.hermegauss(15)
    weights = distribution.information(intercept + 0.4 * x[::GROUPS] + 0.5 * places[:, None])
    columns = np.column_stack([np.ones(ROWS // GROUPS), x[::GROUPS]])
    each = [columns.T @ np.linalg.solve(np.diag(1 / own) + 0.25, columns) for own in weights]
    sd = np.sqrt(np.linalg.inv(GROUPS * np.average(each, axis=0, weights=shares))[1, 1])
    setting = (
        rf"The truth is $\eta = {intercept:g} + 0.4x_1 + b$, with an SD of 0.5 for $b$ over {GROUPS} groups."
    )
    return Experiment(
        fit, setting, "the slope of x1", 0.4, Theory(0.4, sd), lambda b: replace(b, y=draw()), slope
    )
