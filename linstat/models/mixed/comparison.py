"""What `compare` needs for mixed models: likelihoods on one footing, and tests at the boundary."""

from itertools import combinations_with_replacement

import numpy as np
from scipy import special

from linstat.core.errors import listing
from linstat.inference.testing.nesting import reduction
from linstat.inference.testing.restriction import Test
from linstat.models.abilities import has_random_effects
from linstat.models.fit import Fit
from linstat.models.mixed.groups import components_of
from linstat.models.parametric import ParametricFit


def on_one_footing(fits: dict[str, Fit]) -> tuple[dict[str, Fit], list[str]]:
    """The fits, refitted where their criteria would not compare, and a sentence on each such change."""
    mixed = {name: fit for name, fit in fits.items() if has_random_effects(fit)}
    if any(fit.dataset is None for fit in mixed.values()):
        mixed = {}  # a loaded fit cannot be refitted, and its kind of likelihood says what it compares with
    restricted = [name for name, fit in mixed.items() if fit.solution.reml]
    designs = [
        (sorted(fit.design.names), fit.design.learned, fit.design.roles.offset) for fit in fits.values()
    ]
    changed, notes = {}, []
    if restricted and (len(restricted) < len(fits) or any(design != designs[0] for design in designs)):
        changed = {name: mixed[name].solved_again(mixed[name].rows, False, 1) for name in restricted}
        why = "the fixed effects differ" if len(restricted) == len(fits) else "not all were fitted by REML"
        notes.append(
            f"{listing(restricted)} {'were' if restricted[1:] else 'was'} refitted by maximum likelihood: "
            f"{why}, so restricted likelihoods would not be comparable. The estimates shown are of those "
            "fits."
        )
    integrated = {name: fit for name, fit in mixed.items() if not fit.family.is_least_squares}
    if len(counts := {fit.solution.nodes for fit in integrated.values()}) > 1:
        scalar = all([len(each.names) for each in fit.components] == [1] for fit in integrated.values())
        nodes = max(counts) if scalar else 1
        others = {name: fit for name, fit in integrated.items() if fit.solution.nodes != nodes}
        changed |= {name: fit.solved_again(fit.rows, False, nodes) for name, fit in others.items()}
        method = f"{nodes}-point quadrature" if scalar else "Laplace's approximation"
        notes.append(
            f"{listing(others)} {'were' if len(others) > 1 else 'was'} refitted by {method}, so that all the "
            "likelihoods are computed alike."
        )
    return fits | changed, notes


def mixed_test(small: ParametricFit, large: ParametricFit) -> tuple[Test, str] | None:
    """The likelihood-ratio test of one model within another and its name, or None if they are not nested."""
    names = small.family.name, large.family.name
    adds_alpha = names == ("poisson", "negative_binomial")
    alike = [
        (fit.family.parts, fit.solution.model.firth, fit.account.signature, fit.design.response.levels)
        for fit in (small, large)
    ]
    fewer, more = _covariances(small), _covariances(large)
    df = large.parameters - small.parameters
    if df <= 0 or alike[0] != alike[1] or not (adds_alpha or names[0] == names[1]) or not fewer <= more:
        return None
    if reduction(small.estimate, small.rows, large.estimate, large.rows) is None:
        return None
    if small.covariance.is_robust or large.covariance.is_robust:
        return Test(df, np.nan, np.nan, np.nan, "a likelihood ratio would ignore the robust covariance"), ""
    return likelihood_ratio(small, large)


def likelihood_ratio(small: ParametricFit, large: ParametricFit) -> tuple[Test, str]:
    """For models that are known to be nested."""
    df, gain = large.parameters - small.parameters, max(2 * (large.loglik - small.loglik), 0.0)
    name = f"{'restricted ' if has_random_effects(large) and large.solution.reml else ''}likelihood-ratio"
    new_variances = sum(len(effects) == 1 for _, effects in _covariances(large) - _covariances(small))
    on_edge = new_variances + (small.family.name != large.family.name)
    if not on_edge:
        return Test(df, gain, float(special.chdtrc(df, gain)), gain), f"{name} chi-square"
    # Stram and Lee's mixture is right for one new variance, and errs on the safe side for several.
    p = (
        (special.chdtrc(df, gain) + (special.chdtrc(df - 1, gain) if df > 1 else 0)) / 2
        if gain > 1e-9
        else 1.0
    )
    mixture = f"equal mixture of chi-squares on {df - 1} and {df} df, for a variance on its boundary"
    return Test(df, gain, float(p), gain), f"{name}, {mixture}{' (conservative)' if on_edge > 1 else ''}"


def _covariances(fit: Fit) -> set[tuple[frozenset[str], frozenset[str]]]:
    """Each free entry of the random effects' covariances: its grouping, and its one or two effects."""
    return {
        (frozenset(component.term.grouping), frozenset(pair))
        for component in components_of(fit.design)
        for pair in combinations_with_replacement(component.names, 2)
    }
