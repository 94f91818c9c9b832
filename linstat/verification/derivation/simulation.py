"""Data drawn from a known truth and fitted many times, to set the theory against what happens."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from scipy import special

import linstat
from linstat.core.block import Block
from linstat.core.design_matrix import DesignMatrices, DesignMatrix
from linstat.core.errors import DataError, LinstatError, listing, read_count, require_choice
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.inference.distributions import critical_value
from linstat.likelihood.catalogue import family_named
from linstat.likelihood.family import Family
from linstat.likelihood.multinomial import Multinomial
from linstat.models.catalogue import DERIVED, FUNCTIONS, MODELS, located
from linstat.models.penalised.fit import FAMILIES as PENALISED_FAMILIES

ROWS = 200
REPLICATES = 1000
FORMULA = "y ~ x1 + x2"
SLOPES = np.array([0.4, -0.3])


@dataclass(frozen=True)
class Theory:
    """The estimate is normal, then pulled towards zero by `threshold` and divided by `shrinkage`."""

    mean: float
    sd: float
    threshold: float = 0.0
    shrinkage: float = 1.0

    def cdf(self, values: Array) -> Array:
        unshrunk = values * self.shrinkage + np.where(values < 0, -1, 1) * self.threshold
        return special.ndtr((unshrunk - self.mean) / self.sd)

    def quantiles(self, shares: Array) -> Array:
        normal = self.mean + self.sd * special.ndtri(shares)
        return np.sign(normal) * np.maximum(np.abs(normal) - self.threshold, 0) / self.shrinkage


@dataclass(frozen=True, eq=False)
class Experiment:
    """A fit to one simulated table, and how to draw others like it."""

    fit: Any
    setting: str
    """The truth in words, with LaTeX between dollar signs."""
    quantity: str
    truth: float
    theory: Theory
    redraw: Callable[[Block], Block]
    measure: Callable[[Any], tuple[float, float, float]]
    """A fit's estimate, its standard error or NaN, and the degrees of freedom of its interval."""
    bias: float | None = None
    """Of the estimate at this number of rows, to order 1/n, where a formula gives it."""


@dataclass(frozen=True, eq=False)
class Simulation:
    experiment: Experiment
    estimates: Array
    errors: Array
    margins: Array
    """Half of each 95% interval."""
    failed: int

    def coverage(self, value: float) -> float:
        """The share of the intervals that hold a value."""
        return float(np.mean(np.abs(self.estimates - value) <= self.margins))


def simulate(experiment: Experiment, replicates: int = REPLICATES) -> Simulation:
    """A table that has no fit is counted, and left out."""
    block, found = experiment.fit.rows.whole(), []
    for replicate in range(replicates):
        announce(f"Simulated table {replicate + 1:,} of {replicates:,}")
        try:
            estimate, se, df = experiment.measure(experiment.fit.refit(Rows.of(experiment.redraw(block))))
        except LinstatError:
            continue
        found.append((estimate, se, critical_value(0.95, df) * se))
    estimates, errors, margins = np.array(found).T
    return Simulation(experiment, estimates, errors, margins, replicates - len(found))


def experiment_for(
    model: str, family: str | None = None, link: str | None = None, seed: int = 0, **typed: str | None
) -> Experiment:
    """The experiment that suits a model. `typed` has the options of a typed log-density.

    >>> round(float(experiment_for("ols").theory.sd), 4)
    0.0707
    """
    require_choice("model", model, DERIVED)
    read_count("seed", seed, 0)
    experiment = located("verification", MODELS[model].experiment)
    options = {
        name: value for name, value in ({"family": family, "link": link} | typed).items() if value is not None
    }
    for name in options.keys() - signature(experiment).parameters.keys():
        takers = [other for other in FUNCTIONS if name in signature(getattr(linstat, other)).parameters]
        raise DataError(f"{name} goes with {listing(takers) or 'mle'}, not with {model}.")
    return experiment(np.random.default_rng(seed), **options)


def ols(rng: np.random.Generator) -> Experiment:
    return _regression(linstat.ols, family_named("gaussian"), rng)


def logistic(rng: np.random.Generator) -> Experiment:
    return _regression(linstat.logistic, family_named("binomial"), rng)


def glm(rng: np.random.Generator, family: str | None = None, link: str | None = None) -> Experiment:
    """Without a family, the commonest one for the link."""
    usual = {None: "poisson", "log": "poisson"} | dict.fromkeys(("logit", "probit", "cloglog"), "binomial")
    distribution = family_named(family or usual.get(link, "gaussian"), link)
    model = partial(linstat.glm, family=distribution.name, link=distribution.link)
    return _regression(model, distribution, rng)


def ridge(rng: np.random.Generator, family: str = "gaussian") -> Experiment:
    return _penalised(linstat.ridge, family, rng, option="k", size=0.5, l1_ratio=0.0)


def lasso(rng: np.random.Generator, family: str = "gaussian") -> Experiment:
    return _penalised(linstat.lasso, family, rng, option="penalty", size=0.1, l1_ratio=1.0)


def elastic_net(rng: np.random.Generator, family: str = "gaussian") -> Experiment:
    return _penalised(linstat.elastic_net, family, rng, option="penalty", size=0.2, l1_ratio=0.5)


def _predictors(rng: np.random.Generator) -> Array:
    """Ones and two columns, exactly uncorrelated and of variance 1, so that the theory is simple."""
    axes = np.linalg.qr(np.column_stack([np.ones(ROWS), rng.uniform(-1, 1, (ROWS, 2))]))[0]
    return axes * np.sign(axes[0, 0]) * np.sqrt(ROWS)


def _table(columns: Array, y: Any) -> dict[str, Any]:
    return {"x1": columns[:, 1], "x2": columns[:, 2], "y": y}


def _equation(coefficients: Array) -> str:
    return "{:g} {:+g}x_1 {:+g}x_2".format(*coefficients).removeprefix("0 +")


def _slope(fit: Any) -> tuple[float, float, float]:
    first = 1 - fit.estimate.places.start
    return fit.estimate.coef[first], fit.estimate.se[first], fit.covariance.df


def _regression(model: Callable[..., Any], family: Family, rng: np.random.Generator) -> Experiment:
    columns, positive = _predictors(rng), not family.in_support(np.array([0.0]))[0] and family.link != "log"
    beta = np.append(2.0 if positive else 0.0 if family.is_binary else 1.0, SLOPES)
    if family.has_edge:  # its probabilities must stay well inside their range
        beta = np.append(family.predictor_of(np.array(0.45)), beta[1:] / 8)
    dispersion, other = (0.25, r", and $\phi = 0.25$") if family.has_dispersion else (1.0, "")
    if family.is_normal:
        dispersion, other = 1.0, r", and $\sigma = 1$"
    if family.overdispersion is not None:
        family, other = replace(family, alpha=0.5), r", and $\alpha = 0.5$"  # type: ignore[call-arg]
    eta = columns @ beta

    def draw() -> Array:
        return family.draw(eta, rng, 1.0, dispersion)

    fit = model(FORMULA, _table(columns, draw()))
    weighted = columns.T * family.information(eta)
    inverse = np.linalg.inv(weighted @ columns)
    sd = np.sqrt(inverse[1, 1] * dispersion)
    # Cordeiro and McCullagh (1991): a regression of each row's variance of η, times the link's bend.
    bend = (family.slope(eta + 1e-4) - family.slope(eta - 1e-4)) / 2e-4 / family.slope(eta)
    bias = inverse @ weighted @ (-dispersion / 2 * bend * (columns @ inverse * columns).sum(axis=1))
    setting = rf"The truth is $\eta = {_equation(beta)}${other}."
    return Experiment(
        fit,
        setting,
        "the slope of x1",
        beta[1],
        Theory(beta[1], sd),
        lambda b: replace(b, y=draw()),
        _slope,
        bias[1],
    )


def of_likelihood(
    model: Callable[..., Any],
    draw: Callable[[Array], Array],
    constants: list[float],
    setting: str,
    rng: np.random.Generator,
) -> Experiment:
    """For a likelihood whose parts after the first are `constants`. `draw` gives a response from η."""
    columns, beta = _predictors(rng), np.array([0.5, *SLOPES])
    eta = np.column_stack([columns @ beta, np.tile(constants, (ROWS, 1))])
    fit = model(FORMULA, _table(columns, draw(eta)))
    # The expected information has no closed form, so it is the observed one's mean over many tables.
    expected = np.mean([fit.family.expand(draw(eta), eta).curvature for _ in range(500)], axis=0)
    designs = DesignMatrices((DesignMatrix(columns), *[DesignMatrix(columns[:, :1])] * len(constants)))
    theory = Theory(beta[1], np.sqrt(np.linalg.inv(designs.gram(expected))[1, 1]))
    setting = rf"The truth is $\eta = {_equation(beta)}$, {setting}."
    return Experiment(
        fit, setting, "the slope of x1", beta[1], theory, lambda b: replace(b, y=draw(eta)), _slope
    )


def multinomial(rng: np.random.Generator) -> Experiment:
    columns, family = _predictors(rng), Multinomial(classes=3)
    beta = np.array([[0.2, *SLOPES], [-0.2, -0.5, 0.5]])
    eta = columns @ beta.T

    def draw() -> Array:
        return family.draw(eta, rng, 1.0, 1.0)

    fit = linstat.multinomial(FORMULA, _table(columns, np.array(list("abc"))[draw()]))
    information = np.einsum("nab,ni,nj->aibj", family.information(eta), columns, columns).reshape(6, 6)
    theory = Theory(SLOPES[0], np.sqrt(np.linalg.inv(information)[1, 1]))
    setting = (
        f"Against class a, the true log-odds are ${_equation(beta[0])}$ for b and "
        f"${_equation(beta[1])}$ for c."
    )
    return Experiment(
        fit, setting, "class b's slope of x1", SLOPES[0], theory, lambda b: replace(b, y=draw()), _slope
    )


def _penalised(
    model: Callable[..., Any],
    name: str,
    rng: np.random.Generator,
    *,
    option: str,
    size: float,
    l1_ratio: float,
) -> Experiment:
    require_choice("In a penalised fit, family", name, PENALISED_FAMILIES)
    family = family_named(name)
    columns, beta = _predictors(rng), np.array([0.0, 0.3 if family.is_binary else 0.2, -0.1])
    eta = columns @ beta
    weight = float(family.information(eta).mean())

    def draw() -> Array:
        return family.draw(eta, rng, 1.0, 1.0)

    size /= 4 if family.is_binary else 1
    fit = model(FORMULA, _table(columns, draw()), family=name, **{option: size})
    spread = np.sqrt(1 + beta @ beta) if family.has_dispersion and l1_ratio else 1.0
    theory = Theory(
        beta[1],
        (ROWS * weight) ** -0.5,
        size * l1_ratio / weight,
        1 + size * (1 - l1_ratio) / spread / weight,
    )

    def measure(fit: Any) -> tuple[float, float, float]:
        return fit.coef["x1"], np.nan if l1_ratio else fit.se["x1"], np.inf

    setting = rf"The truth is $\eta = {_equation(beta)}$, and the penalty is held at {size:g}."
    if not family.has_dispersion:
        setting += " The theory takes the log-likelihood as quadratic."
    return Experiment(
        fit, setting, "the slope of x1", beta[1], theory, lambda b: replace(b, y=draw()), measure
    )


def lda(rng: np.random.Generator) -> Experiment:
    codes, gap = np.arange(ROWS) % 2, np.array([1.0, -0.5])

    def draw() -> dict[str, Array]:
        return dict(zip(("x1", "x2"), (rng.normal(size=(ROWS, 2)) + codes[:, None] * gap).T, strict=True))

    def measure(fit: Any) -> tuple[float, float, float]:
        estimate, se = fit.coefficients().loc[("b", "x1"), ["estimate", "se"]]
        return estimate, se, np.inf

    fit = linstat.lda(FORMULA, draw() | {"y": np.array(list("ab"))[codes]})
    theory = Theory(gap[0], np.sqrt((4 + gap @ gap + gap[0] ** 2) / ROWS))
    setting = (
        "Two equal classes have independent predictors of variance 1, with means $(0, 0)$ and $(1, -0.5)$."
    )
    return Experiment(
        fit,
        setting,
        "the log-odds' slope of x1",
        gap[0],
        theory,
        lambda b: replace(b, columns=draw()),
        measure,
    )


def local(rng: np.random.Generator) -> Experiment:
    x, peak = np.sort(rng.uniform(0, 2 * np.pi, ROWS)), {"x": [np.pi / 2]}

    def draw() -> Array:
        return rng.normal(np.sin(x), 0.5)

    def measure(fit: Any) -> tuple[float, float, float]:
        estimate, se = fit.intervals(peak).iloc[0][["estimate", "se"]]
        return estimate, se, fit.smooth.residual_df

    fit = linstat.local("y ~ x", {"x": x, "y": draw()}, bandwidth=0.4)
    shares = fit.weights(peak)["effective"].to_numpy()
    theory = Theory(shares @ np.sin(x), 0.5 * float(np.linalg.norm(shares)))
    setting = r"The true curve is $\sin x$, with $\sigma = 0.5$, and the bandwidth is held at 0.4."
    return Experiment(
        fit, setting, "the curve's height at its peak", 1.0, theory, lambda b: replace(b, y=draw()), measure
    )
