"""Writes the stored fits of format 1 and their predictions: python tests/models/stored/make.py

They stand for files that users have saved. Once a format is released, its files are never made again.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd

import linstat

FOLDER = Path(__file__).parent
_ROW = np.arange(40)
DATA = pd.DataFrame(
    {
        "x": 1 + _ROW * 7 % 40 / 4,
        "z": _ROW * 11 % 13 - 6.5,
        "g": np.array(["a", "b", "ü"])[_ROW % 3],
        "w": 1 + _ROW % 4,
        "site": _ROW // 5,
        "y": 5 + _ROW * 7 % 40 / 8 + _ROW * _ROW % 7 / 3,
        "k": _ROW**3 % 17,
        "b": np.where(_ROW * _ROW % 11 < 4, "yes", "no"),
    }
)
NEW = DATA.iloc[[3, 17, 22]].assign(x=[0.5, 4.25, 12.0])

FITS = {
    "ols": lambda: linstat.ols(
        "log(y) ~ ns(x, 3) + poly(z, 2) + C(g, coding='sum') + w + C(w)", DATA, weights="w", cluster="site"
    ),
    "logistic": lambda: linstat.logistic("b ~ poly(x, 2, raw=True) + I(g == 'a')", DATA, firth=True),
    "glm": lambda: linstat.glm("k ~ scale(x) + g", DATA, family="negative_binomial", exposure="w"),
    "binomial": lambda: linstat.glm("b ~ bs(z) + x", DATA, family="binomial", link="probit", cov="HC3"),
    "multinomial": lambda: linstat.multinomial("g ~ x + z", DATA, reference="b"),
    "ridge": lambda: linstat.ridge("y ~ x + z + g", DATA, grid=np.array([0.01, 0.1, 1])),
    "binomial_ridge": lambda: linstat.ridge("b ~ x + z", DATA, family="binomial", k=0.1, grid=3),
    "lasso": lambda: linstat.lasso("y ~ x + z + g", DATA, folds=4, grid=5),
    "binomial_lasso": lambda: linstat.lasso("b ~ x + z", DATA, family="binomial", penalty=0.01, grid=3),
    "elastic_net": lambda: linstat.elastic_net("k ~ x + z", DATA, family="poisson", exposure="w", grid=3),
    "binomial_elastic_net": lambda: linstat.elastic_net("b ~ x + g", DATA, family="binomial", grid=3),
    "lda": lambda: linstat.lda("g ~ x + z + I(x - z)", DATA, priors="equal"),
    "local": lambda: linstat.local("y ~ x + z", DATA, robust=True),
}


def predictions(fit):
    return (fit.probabilities(NEW) if hasattr(fit, "probabilities") else fit.predict(NEW)).to_numpy()


if __name__ == "__main__":
    fits = {name: make() for name, make in FITS.items()}
    for name, fit in fits.items():
        linstat.save(fit, FOLDER / f"{name}-1.json")
    expected = {name: {"loglik": fit.loglik, "new": predictions(fit).tolist()} for name, fit in fits.items()}
    (FOLDER / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
