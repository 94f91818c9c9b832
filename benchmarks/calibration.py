"""How often `diagnose` raises a false alarm, and how often it names a fault that was planted.

    python benchmarks/calibration.py [--fits 200] [--seed 0] [--only null|faults]

It prints two Markdown tables, and exits with 1 if a rate misses its target.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import stats
from scipy.special import expit

import linstat

SIZES = (50, 100, 250, 1_000, 10_000, 100_000)
MOST_FALSE_ALARMS = 0.10
LEAST_NAMED = 0.90
FAULT_ROWS = 250
FORMULA = "y ~ x1 + x2 + x3"


def predictors(rng, n):
    """A normal predictor, a second correlated with it, and a uniform one."""
    x1 = rng.normal(size=n)
    return {"x1": x1, "x2": 0.3 * x1 + 0.95 * rng.normal(size=n), "x3": rng.uniform(-1.7, 1.7, n)}


def signal(data):
    return 0.8 * data["x1"] - 0.5 * data["x2"] + 0.3 * data["x3"]


def linear(rng, data, eta, formula=FORMULA, errors=None, **options):
    errors = rng.normal(size=len(eta)) if errors is None else errors
    return linstat.ols(formula, data | {"y": 1 + eta + errors}, **options)


def logistic(rng, data, eta, formula=FORMULA):
    return linstat.logistic(formula, data | {"y": rng.binomial(1, expit(eta - 0.2))})


def poisson(rng, data, eta, formula=FORMULA, factor=1):
    counts = rng.poisson(np.exp(1 + eta / 2) * factor)
    return linstat.glm(formula, data | {"y": counts}, family="poisson")


def ordinal(rng, data, eta, formula=FORMULA, spread=1, model=linstat.ordinal):
    classes = np.digitize(eta + spread * rng.logistic(size=len(eta)), [-1.5, 0, 1.5])
    return model(formula, data | {"y": classes})


def two_parts(option, rng, data, eta, formula=FORMULA, factor=1):
    """Inflated by the same chance in every row, or with a hurdle that depends on x1."""
    mean, size = np.exp(1 + eta / 2) * factor, len(eta)
    if option == "zero":
        counts, terms = rng.poisson(mean) * (rng.random(size) > 0.3), "~ 1"
    else:
        positive = stats.poisson.ppf(rng.uniform(np.exp(-mean), 1), mean)
        counts, terms = positive * (rng.random(size) < expit(0.5 + data["x1"] / 2)), "~ x1"
    return linstat.glm(formula, data | {"y": counts}, family="poisson", **{option: terms})


def censored(rng, data, eta, formula=FORMULA, model=partial(linstat.tobit, lower=0)):  # noqa: B008
    return model(formula, data | {"y": np.maximum(1 + eta + rng.normal(size=len(eta)), 0)})


def panel(model, rng, data, eta, formula=FORMULA):
    """Firms over five years, with effects of both, and the firms' own in x1 too."""
    firm, year = np.divmod(np.arange(len(eta)), 5)
    own = rng.normal(size=firm[-1] + 1)[firm]
    data = data | {"firm": firm, "year": year, "x1": data["x1"] + own}
    return model(rng, data, eta + own + rng.normal(size=5)[year] / 2, f"{formula} | firm + year")


MODELS = {"linear": linear, "logistic": logistic, "Poisson": poisson, "ordinal": ordinal}
MODELS |= {
    "zero-inflated": partial(two_parts, "zero"),
    "hurdle": partial(two_parts, "hurdle"),
    "tobit": censored,
    "absorbed": partial(panel, linear),
    "absorbed Poisson": partial(panel, poisson),
}


def well_specified(model: str, rng, n):
    """One of three designs at random: plain, with a factor, or with a factor and a skewed predictor."""
    data, design = predictors(rng, n), rng.integers(3)
    eta, formula = signal(data), FORMULA
    if design >= 1:
        codes = rng.permutation(n) % 3
        data["g"], eta, formula = np.array(list("abc"))[codes], eta + 0.3 * (codes - 1), f"{formula} + g"
    if design == 2:
        skewed = rng.exponential(size=n) - 1
        data["x3"], eta = skewed, eta + 0.3 * (skewed - data["x3"])
    return MODELS[model](rng, data, eta, formula)


def curved(model, size):
    return lambda rng, data: model(rng, data, signal(data) + size * (data["x1"] ** 2 - 1))


def interaction(rng, data):
    return linear(rng, data, signal(data) + 0.5 * data["x1"] * data["x3"])


def fanning(rng, data):
    return linear(rng, data, signal(data), errors=rng.normal(size=FAULT_ROWS) * np.exp(0.5 * data["x1"]))


def skewed(rng, data):
    return linear(rng, data, signal(data), errors=rng.lognormal(size=FAULT_ROWS))


def stray(count, place, offset):
    """`count` rows near x1 = `place`, whose response is off by `offset`."""

    def planted(rng, data):
        data["x1"][:count] = place + 0.1 * rng.normal(size=count)
        return linear(rng, data, signal(data) + offset * (np.arange(FAULT_ROWS) < count))

    return planted


def mislabelled(rng, data):
    data["x1"][:4] = 7
    y = rng.binomial(1, expit(2 * signal(data))) * (np.arange(FAULT_ROWS) >= 4)
    return linstat.logistic(FORMULA, data | {"y": y})


def collinear(rng, data):
    data["x2"] = data["x1"] + 0.15 * rng.normal(size=FAULT_ROWS)
    return linear(rng, data, signal(data))


def autocorrelated(rng, data):
    def series():
        noise = rng.normal(size=FAULT_ROWS + 50)
        return np.convolve(noise, 0.6 ** np.arange(50))[50 : FAULT_ROWS + 50]

    data |= {"x1": series(), "t": np.arange(FAULT_ROWS)}
    return linear(rng, data, signal(data), errors=series(), time="t")


def overdispersed(rng, data):
    return poisson(rng, data, signal(data), factor=rng.gamma(3, 1 / 3, FAULT_ROWS))


def inflated(rng, data):
    return poisson(rng, data, signal(data), factor=rng.random(FAULT_ROWS) > 0.2)


def piled_up(rng, data):
    return censored(rng, data, signal(data), model=linstat.ols)


def rated(rng, data):
    return ordinal(rng, data, 4 * signal(data), model=linstat.ols)


def polarised(rng, data):
    return ordinal(rng, data, signal(data), spread=np.exp(data["x3"] / 2))


def inflated_and_overdispersed(rng, data):
    return two_parts("zero", rng, data, signal(data), factor=rng.gamma(2, 1 / 2, FAULT_ROWS))


def crowded(model, extra, shift=0.0):
    """With `extra` predictors of pure noise."""

    def planted(rng, data):
        data["X"] = rng.normal(size=(FAULT_ROWS, extra))
        return model(rng, data, signal(data) + shift, f"{FORMULA} + X")

    return planted


def clustered(rng, data):
    data["g"] = np.arange(FAULT_ROWS) % 8
    return linear(rng, data, signal(data) + rng.normal(size=8)[data["g"]], cluster="g")


def gappy(rng, data):
    eta = signal(data)
    data["x2"] = np.where(rng.random(FAULT_ROWS) < expit(eta - 1), np.nan, data["x2"])
    return linear(rng, data, eta)


def unequal_classes(rng, data):
    y = np.arange(FAULT_ROWS) % 2
    data = {name: values * (1 + 1.5 * y) + y for name, values in data.items()}
    return linstat.lda(FORMULA, data | {"y": y})


def near_copies(rng, data):
    data["X"] = data["x1"][:, None] + 0.1 * rng.normal(size=(FAULT_ROWS, 20))
    return linstat.lasso("y ~ X", data | {"y": data["x1"] + rng.normal(size=FAULT_ROWS)}, grid=20)


FAULTS: dict[str, tuple[str, Callable]] = {
    "linear: 0.35·x² left out": ("nonlinearity", curved(linear, 0.35)),
    "logistic: 0.9·x² left out": ("nonlinearity", curved(logistic, -0.9)),
    "Poisson: 0.25·x² left out": ("nonlinearity", curved(poisson, -0.5)),
    "linear: 0.5·x·z left out": ("nonlinearity", interaction),
    "linear: σ = exp(x/2)": ("unequal_variance", fanning),
    "linear: log-normal errors": ("non_normality", skewed),
    "linear: a row at x = 5, off by 8σ": ("influence", stray(1, 5, -8)),
    "linear: 10 rows at x = 5, off by 6σ, which mask each other": ("influence", stray(10, 5, -6)),
    "logistic: 4 mislabelled rows at x = 7": ("influence", mislabelled),
    "linear: two predictors correlated 0.99": ("collinearity", collinear),
    "linear: errors and a predictor autocorrelated 0.6": ("autocorrelation", autocorrelated),
    "Poisson: negative binomial counts, α = 1/3": ("overdispersion", overdispersed),
    "Poisson: a fifth of the counts set to zero": ("excess_zeros", inflated),
    "linear: a quarter of the responses censored": ("censoring", piled_up),
    "linear: a rating of four classes, well predicted": ("ordered_response", rated),
    "ordinal: the latent error's scale is exp(x/2)": ("proportional_odds", polarised),
    "zero-inflated Poisson: negative binomial counts, α = 1/2": (
        "count_frequencies",
        inflated_and_overdispersed,
    ),
    "linear: 70 noise predictors": ("overfitting", crowded(linear, 70)),
    "logistic: 35 noise predictors": ("overfitting", crowded(logistic, 35)),
    "logistic: about 13 events for 8 coefficients": ("few_events", crowded(logistic, 5, -3.05)),
    "linear: 8 clusters": ("few_clusters", clustered),
    "linear: 30% missing, more often where y is high": ("missing_data", gappy),
    "LDA: one class 2.5 times as spread": ("unequal_covariances", unequal_classes),
    "lasso: 20 near copies of one predictor": ("unstable_selection", near_copies),
}


def concerns(make: Callable, fits: int, seed: list[int]) -> list[set[str]]:
    """The concerns of each of `fits` simulated fits. Separated data has no fit, and is drawn again."""
    rng, found = np.random.default_rng(seed), []
    while len(found) < fits:
        try:
            fit = make(rng)
        except linstat.SeparationError:
            continue
        found.append({finding.name for finding in linstat.diagnose(fit).concerns})
    return found


def false_alarms(model: str, n: int, fits: int, seed: int) -> list[set[str]]:
    return concerns(lambda rng: well_specified(model, rng, n), fits, [seed, n, list(MODELS).index(model)])


def share_named(fault: str, fits: int, seed: int) -> float:
    name, plant = FAULTS[fault]
    found = concerns(lambda rng: plant(rng, predictors(rng, FAULT_ROWS)), fits, [seed, *fault.encode()])
    return sum(name in names for names in found) / fits


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--fits", type=int, default=200, help="for each rate; a quarter of it from 10,000 rows"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", choices=["null", "faults"])
    given, missed = parser.parse_args(), False
    if given.only != "faults":
        print(f"| rows | fits | {' | '.join(MODELS)} |\n|--:|--:|{'--:|' * len(MODELS)}")
        causes: Counter[str] = Counter()
        for n in SIZES:
            fits = given.fits if n < 10_000 else max(given.fits // 4, 1)
            found = [false_alarms(model, n, fits, given.seed) for model in MODELS]
            rates = [sum(map(bool, each)) / fits for each in found]
            causes.update(name for each in found for names in each for name in names)
            missed |= max(rates) > MOST_FALSE_ALARMS
            print(f"| {n:,} | {fits} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)
        print(f"\nFalse alarms by finding: {dict(causes.most_common())}\n")
    if given.only != "null":
        print("| fault | finding | named as a concern |\n|---|---|--:|")
        for fault, (name, _) in FAULTS.items():
            rate = share_named(fault, given.fits, given.seed)
            missed |= rate < LEAST_NAMED
            print(f"| {fault} | `{name}` | {rate:.1%} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
