"""How often `diagnose` raises a false alarm on a mixed model, and how often it names a planted fault.

    python benchmarks/mixed_calibration.py [FITS]

It prints two Markdown tables, and exits with 1 if a rate misses its target.
"""

import sys
from collections import Counter

import numpy as np
from scipy.special import expit

import linstat

SHAPES = ((15, 6), (40, 8), (200, 10))
MOST_FALSE_ALARMS, LEAST_NAMED = 0.10, 0.90


class Draw:
    """Groups of rows, with a predictor that varies within them and one that does not."""

    def __init__(self, rng, groups=40, each=8):
        self.rng, self.groups, self.n = rng, groups, groups * each
        self.g, self.time = np.divmod(np.arange(self.n), each)
        self.x, self.z = rng.normal(size=self.n) + 0.7 * self.by_group(), self.by_group()
        self.effects = 0.7 * self.by_group()

    def by_group(self):
        return self.rng.normal(size=self.groups)[self.g]

    def fit(self, extra=0, family="gaussian", random="(1 | g)", errors=None, kept=1, **options):
        eta, rng = 0.4 * self.x + 0.3 * self.z + self.effects + extra, self.rng
        if family == "gaussian":
            y = eta + (rng.normal(size=self.n) if errors is None else errors)
        else:
            y = rng.poisson(np.exp(1.5 + eta)) * kept if family == "poisson" else rng.binomial(1, expit(eta))
        data = {
            "y": y,
            "x": self.x,
            "z": self.z,
            "g": self.g,
            "t": self.time,
            "h": rng.permutation(self.n) % 12,
        }
        return linstat.mixed(f"y ~ x + z + {random}", data, family=family, **options)


RIGHT = {
    "intercepts": lambda d: d.fit(time="t"),
    "slopes": lambda d: d.fit(0.4 * d.x * d.by_group(), random="(x | g)"),
    "crossed": lambda d: d.fit(random="(1 | g) + (1 | h)"),
    "binomial": lambda d: d.fit(family="binomial"),
    "Poisson": lambda d: d.fit(family="poisson"),
}


def stray_group(d):
    d.z = np.where(d.g == 0, 3.0, d.z)
    return d.fit(-6.0 * (d.g == 0))


def stray_row(d):
    d.x[0] = 7
    return d.fit(-12.0 * (np.arange(d.n) == 0))


def skewed_effects(d):
    d = Draw(d.rng, groups=100)
    d.effects = d.rng.lognormal(size=d.groups)[d.g]
    return d.fit()


def drifting(d):
    steps = d.rng.normal(size=(d.groups, 8))
    for step in range(1, 8):
        steps[:, step] = 0.7 * steps[:, step - 1] + 0.71 * steps[:, step]
    return d.fit(errors=steps.ravel(), time="t")


FAULTS = {
    "slopes with an SD of 0.6": ("missing_random_slope", lambda d: d.fit(0.6 * d.x * d.by_group())),
    "the same, in counts": ("missing_random_slope", lambda d: d.fit(0.3 * d.x * d.by_group(), "poisson")),
    "a slope between groups that is 1.2 higher": (
        "within_between",
        lambda d: d.fit(1.2 * (np.bincount(d.g, d.x) / 8)[d.g]),
    ),
    "one group far off, at an extreme predictor": ("influential_groups", stray_group),
    "one row far off, at an extreme predictor": ("influence", stray_row),
    "four groups": ("few_groups", lambda d: Draw(d.rng, 4, 30).fit()),
    "lognormal effects, in 100 groups": ("non_normal_effects", skewed_effects),
    "a missing square": ("nonlinearity", lambda d: d.fit(0.25 * d.x**2)),
    "a spread that grows with x": (
        "unequal_variance",
        lambda d: d.fit(errors=d.rng.normal(size=d.n) * np.exp(0.5 * d.x)),
    ),
    "lognormal errors": ("non_normality", lambda d: d.fit(errors=d.rng.lognormal(size=d.n))),
    "errors with a lag-1 correlation of 0.7": ("autocorrelation", drifting),
    "counts with an SD of 0.5 in each row's log mean": (
        "overdispersion",
        lambda d: d.fit(d.rng.normal(0, 0.5, d.n), "poisson"),
    ),
    "a fifth of the counts set to zero": (
        "excess_zeros",
        lambda d: d.fit(family="poisson", kept=d.rng.random(d.n) > 0.2),
    ),
}


def concerns(make, seed, *shape):
    return [
        finding.name for finding in linstat.diagnose(make(Draw(np.random.default_rng(seed), *shape))).concerns
    ]


def main(fits=100):
    missed, causes = False, Counter()
    print(
        f"| right model | {' | '.join(f'{groups} groups of {each}' for groups, each in SHAPES)} "
        f"|\n|---|---|---|---|"
    )
    for name, make in RIGHT.items():
        found = [[concerns(make, seed, *shape) for seed in range(fits)] for shape in SHAPES]
        rates = [np.mean([bool(each) for each in own]) for own in found]
        causes.update(concern for own in found for each in own for concern in each)
        missed |= max(rates) > MOST_FALSE_ALARMS
        print(f"| {name} | {' | '.join(f'{rate:.0%}' for rate in rates)} |", flush=True)
    print(
        f"\nFalse alarms: {dict(causes.most_common())}\n\n| fault | finding | named as a concern "
        f"|\n|---|---|---|"
    )
    for fault, (finding, make) in FAULTS.items():
        rate = np.mean([finding in concerns(make, seed) for seed in range(fits)])
        missed |= rate < LEAST_NAMED
        print(f"| {fault} | `{finding}` | {rate:.0%} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
