"""Which working variance should CR2 assume, where weights are a sample's and say nothing of the errors?

    python benchmarks/weighted_clusters.py

It gives the coverage of 95% intervals under linstat's, which is inverse to the weights, and under the equal
variances of clubSandwich's default. Both are written out with full matrices. The errors' variances are equal.
"""

from itertools import product

import numpy as np
from scipy.special import stdtrit

ROWS, DESIGNS, SAMPLES = 10, 12, 1000
"""A cluster's rows; the designs drawn for each line of the table; and the samples of each."""


def coverage(columns, weights, cluster, errors):
    """Of the last coefficient, if CR2 takes the errors' variances to be equal."""
    to_estimates = np.linalg.solve(columns.T * weights @ columns, columns.T * weights)
    to_residuals, scores = np.eye(len(weights)) - columns @ to_estimates, []
    for own in (cluster == each for each in np.unique(cluster)):
        variances, axes = np.linalg.eigh(to_residuals[own] @ to_residuals[own].T)
        scores.append(to_estimates[-1, own] @ (axes / np.sqrt(variances) @ axes.T) @ to_residuals[own])
    products = np.inner(scores, scores)
    df, se = np.trace(products) ** 2 / (products**2).sum(), np.linalg.norm(scores @ errors, axis=0)
    return np.mean(abs(to_estimates[-1] @ errors) < stdtrit(df, 0.975) * se)


def both_coverages(rng, clusters, spreads, correlation, is_treatment):
    cluster = np.repeat(range(clusters), ROWS)
    size = len(cluster)
    weights = np.exp(spreads[0] * rng.normal(size=clusters)[cluster] + spreads[1] * rng.normal(size=size))
    columns = np.column_stack([np.ones(size), cluster % 2 if is_treatment else rng.normal(size=size)])
    errors = np.sqrt(1 - correlation) * rng.normal(size=(size, SAMPLES))
    errors += np.sqrt(correlation) * rng.normal(size=(clusters, SAMPLES))[cluster]
    root = np.sqrt(weights)[:, None]
    scaled = coverage(root * columns, np.ones(size), cluster, root * errors)
    return scaled, coverage(columns, weights, cluster, errors)


def main():
    rng, found = np.random.default_rng(0), []
    print("| clusters | SD of log weight, between and within | correlation | treatment | inverse | equal |")
    for setting in product((8, 20), ((0, 0.7), (0.7, 0.3), (1.2, 0.3)), (0, 0.3), (False, True)):
        found.append(100 * np.mean([both_coverages(rng, *setting) for _ in range(DESIGNS)], axis=0))
        print("", *setting, *found[-1].round(1), "", sep=" | ")
    for summary in (np.min, np.mean, np.max):
        print(summary.__name__, summary(found, axis=0).round(1))


if __name__ == "__main__":
    main()
