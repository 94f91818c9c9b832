"""How often 95% intervals hold the truth when clusters are few and unequal.

    python benchmarks/few_clusters.py [tables]

Clusters average 50 rows, and the largest is 20 times the smallest. A third of them, chosen at random, are
treated. x and the errors each have a part that a cluster shares. Neither predictor has any effect.
"""

import sys

import numpy as np
import pandas as pd

import linstat

TERMS = ["treated", "x"]


def table(clusters, rng):
    sizes = np.geomspace(1, 20, clusters)
    g = np.repeat(np.arange(clusters), np.round(50 * sizes / sizes.mean()).astype(int))

    def noise(shared):
        return np.sqrt(shared) * rng.normal(size=clusters)[g] + np.sqrt(1 - shared) * rng.normal(size=len(g))

    treated, y = rng.permutation(clusters) < clusters / 3, noise(0.1)
    return {"g": g, "treated": 1.0 * treated[g], "x": noise(0.5), "y": y, "event": 1.0 * (y > 0)}


def intervals(model, formula, data, seed):
    plain = model(formula, data, cluster="g")
    return {
        "clustered": plain.coefficients(),
        "CR2": model(formula, data, cluster="g", cov="CR2").coefficients(),
        "wild": plain.coefficients(method="wild", resamples=999, seed=seed),
    }


def main(tables=1000):
    rng, found = np.random.default_rng(0), []
    for clusters in (6, 12, 30):
        for seed in range(tables):
            data = table(clusters, rng)
            for model, response in ((linstat.ols, "y"), (linstat.logistic, "event")):
                for method, ends in intervals(model, f"{response} ~ treated + x", data, seed).items():
                    holds = (ends["lower"] <= 0) & (ends["upper"] >= 0)
                    found += [(model.__name__, term, method, clusters, 100 * holds[term]) for term in TERMS]
    found = pd.DataFrame(found, columns=["model", "term", "method", "clusters", "coverage"])
    print(found.pivot_table("coverage", ["model", "term", "method"], "clusters", sort=False).round(1))
    print(f"Each of {tables:,} tables, so to within about {200 * np.sqrt(0.95 * 0.05 / tables):.1f} points.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
