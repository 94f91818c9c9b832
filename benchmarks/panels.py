"""Absorbed fixed effects beside fixest, with errors clustered by worker.

Give an Rscript that has fixest as FIXEST_RSCRIPT, unless the one on the path does.
"""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Race, Timed, Unavailable

import linstat

FORMULA = "y ~ x0 + x1 + x2 + x3 + x4 | worker + firm"


def panel(counts, rows=1_000_000, workers=100_000, firms=1_000, movers=None):
    """Each row has a random worker and firm. Or else a share of `movers` change, once, to a firm nearby."""
    rng = np.random.default_rng(0)
    if movers is None:
        worker, firm = rng.integers(workers, size=rows), rng.integers(firms, size=rows)
    else:
        worker, period = np.divmod(np.arange(rows), rows // workers)
        move = (rng.random(workers) < movers) * rng.choice([-3, -2, -1, 1, 2, 3], workers)
        later = period >= rng.integers(1, rows // workers, workers)[worker]
        firm = (rng.integers(firms, size=workers)[worker] + move[worker] * later) % firms
    effects = (rng.normal(size=workers)[worker] + rng.normal(size=firms)[firm]) / 2
    x = rng.normal(size=(5, rows)) + effects
    eta = np.array([0.3, -0.2, 0.1, 0.05, -0.1]) @ x + effects
    y = rng.poisson(np.exp(eta)).astype(float) if counts else eta + rng.normal(size=rows)
    return pd.DataFrame(
        {f"x{j}": column for j, column in enumerate(x)} | {"y": y, "worker": worker, "firm": firm}
    )


def fixest(table, function):
    script = Path(__file__).parent / "peers" / "fixest.R"
    with tempfile.TemporaryDirectory() as folder:
        table.to_numpy(float).T.tofile(Path(folder, "table"))
        try:
            subprocess.run(
                [os.environ.get("FIXEST_RSCRIPT", "Rscript"), script, folder, function], check=True
            )
        except (OSError, subprocess.CalledProcessError) as error:
            raise Unavailable from error
        seconds, *answer = np.fromfile(Path(folder, "answer"))
    return Timed(np.array(answer), seconds)


def absorbed(counts, **shape):
    table = panel(counts, **shape)
    model = partial(linstat.glm, family="poisson") if counts else linstat.ols

    def ours():
        fit = model(FORMULA, table, cluster="worker")
        return np.concatenate([fit.coef, fit.se])

    peers = {"fixest": partial(fixest, table, "fepois" if counts else "feols")}
    return Race(ours, peers, tolerance=1e-5, input_bytes=table.memory_usage().sum())


RACES = {
    f"absorbed {model}, 1e6 × 5, {name}": partial(absorbed, model == "Poisson", **shape)
    for model in ("least squares", "Poisson")
    for name, shape in {
        "1e5 and 1e3 levels": {},
        "1e5 workers in 1e3 firms, 5% moving": {"movers": 0.05},
        "1e5 workers in 1e4 firms, 20% moving": {"movers": 0.2, "firms": 10_000},
    }.items()
}
