"""Simulated tables for every likelihood model."""

from functools import partial

import numpy as np
import pandas as pd

import linstat
from linstat.likelihood.catalogue import FAMILIES
from linstat.likelihood.counts import NegativeBinomial
from linstat.likelihood.multinomial import Multinomial

MODELS = {
    "ols": (linstat.ols, FAMILIES["gaussian"]()),
    "logistic": (linstat.logistic, FAMILIES["binomial"]()),
    "multinomial": (linstat.multinomial, Multinomial(classes=3)),
} | {
    f"{name}-{link}": (
        partial(linstat.glm, family=name, link=link),
        NegativeBinomial(alpha=0.8) if kind is NegativeBinomial else kind(link),
    )
    for name, kind in FAMILIES.items()
    for link in kind.links
    if not (kind.is_quasi or kind(link).has_edge)  # they have tests of their own
}
SLOPE = 0.3


def simulate(name, seed, size=150, cluster_sd=0.0):
    """x has the slope `SLOPE`, and z none."""
    family, rng = MODELS[name][1], np.random.default_rng(seed)
    cluster = np.arange(size) % 40
    x, z = rng.uniform(-1, 1, (2, size)) + bool(cluster_sd) * rng.uniform(-1, 1, (2, 40))[:, cluster]
    g = rng.choice(list("abc"), size)
    eta = SLOPE * x + 0.2 * (g == "b") + (0 if family.name == "binomial" else 1.2)
    eta = eta + cluster_sd * rng.normal(size=40)[cluster]
    y = family.draw(np.column_stack([eta - 1.2, 0 * eta]) if name == "multinomial" else eta, rng, 1.0, 0.2)
    return pd.DataFrame(
        {"y": y, "x": x, "z": z, "g": g, "cluster": cluster, "times": rng.integers(1, 4, size)}
    )
