"""Small and nearly singular mixed designs, each made from its seed alone."""

import numpy as np
import pandas as pd

RANDOM = (
    "(1 | g)",
    "(x | g)",
    "(x || g)",
    "(1 | g) + (1 | h)",
    "(1 | g/h)",
    "(x + z | g)",
    "(x | g) + (1 | h)",
    "(x | g) + (z | h)",
)


def design(seed):
    """A formula, its family and a table. Variances are often zero or tiny, and correlations near ±1."""
    rng = np.random.default_rng([17, seed])
    random = RANDOM[seed % len(RANDOM)]
    family = "gaussian" if seed % 5 else ("binomial", "poisson")[seed // 40 % 2]
    sizes = rng.integers(1, 9, rng.integers(3, 13)) + (3 if "x" in random or "/" in random else 0)
    sizes[:2] += 3
    g = np.repeat(np.arange(len(sizes)), sizes)
    h = rng.permutation(np.arange(len(g)) % (2 if "/" in random else rng.integers(3, 6)))
    x, z = rng.normal(rng.choice([0, 3]), 1, len(g)), rng.normal(size=len(g))
    eta = 0.3 * (x - x.mean())
    for codes in (g, h):
        sds = rng.choice([0, 0.05, 0.3, 1, 5] if family == "gaussian" else [0, 0.05, 0.3, 0.8], 3)
        shared, own = rng.normal(size=codes.max() + 1), rng.normal(size=(3, codes.max() + 1))
        correlation = rng.choice([0, 0.7, 0.99, 1])
        effects = sds[:, None] * (correlation * shared + np.sqrt(1 - correlation**2) * own)
        eta = eta + effects[0, codes] + ("x" in random) * effects[1, codes] * (x - x.mean())
        eta = eta + ("z" in random) * effects[2, codes] * z
    if family == "gaussian":
        y = eta + rng.normal(size=len(g))
    else:
        y = rng.poisson(np.exp(1 + eta)) if family == "poisson" else rng.binomial(5, 1 / (1 + np.exp(-eta)))
    response = "cbind(y, 5 - y)" if family == "binomial" else "y"
    return f"{response} ~ x + {random}", family, pd.DataFrame({"y": y, "x": x, "z": z, "g": g, "h": h})
