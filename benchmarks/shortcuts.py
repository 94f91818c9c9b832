"""What each of the penalised and local solvers' shortcuts is worth: python benchmarks/shortcuts.py

Each fit runs as it is and then without one shortcut. CPU time holds still on a busy machine.
"""

import time
import tracemalloc
from functools import partial
from unittest.mock import patch

import numpy as np

import linstat
from linstat.core.rows import Rows
from linstat.solvers.local import rows as local_rows
from linstat.solvers.penalised import passes
from linstat.solvers.penalised.lasso import likelihood, wide
from linstat.solvers.penalised.ridge import likelihood as ridge
from linstat.solvers.penalised.ridge import spectrum


def fitting(model, rows, columns, family, **options):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(rows, columns))
    eta = x[:, :10] @ rng.normal(size=10) * 0.3
    y = eta + rng.normal(size=rows) if family == "gaussian" else 1 * (eta + rng.logistic(size=rows) > 0)
    return partial(model, "y ~ X", {"X": x, "y": y}, family=family, **options)


def smoothing(rows):
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    return partial(linstat.local, "y ~ x", {"x": x, "y": np.sin(2 * x) + noise})


def one_at_a_time(count, *_, **__):
    return [range(at, at + 1) for at in range(count)]


def exact_screening(solver, minima, rescale):
    """As `WideSolver._screen`, from the columns themselves."""
    scale = solver._scalings[-1].inverse * rescale / np.maximum(solver._quantised[1], 1e-300)
    products = np.array([minimum.residual for minimum in minima]) @ solver._wide.matrix
    entry = np.pad(products, ((0, 0), (1, 0))) * scale
    return entry, np.abs(entry) * (1 + 1e-9)


SHORTCUTS = {
    "lasso penalties share passes": (
        fitting(linstat.lasso, 50_000, 50, "binomial", penalty=0.01),
        (likelihood, "WINDOW", 1),
    ),
    "folds share passes": (
        fitting(linstat.lasso, 10_000, 50, "binomial"),
        (likelihood, "batches", one_at_a_time),
    ),
    "ridge penalties share passes": (
        fitting(linstat.ridge, 50_000, 50, "binomial"),
        (ridge, "batches", one_at_a_time),
    ),
    "a few trials at a time": (
        fitting(linstat.lasso, 100_000, 10, "binomial", penalty=0.01),
        (passes, "CACHED_CELLS", 10**9),
    ),
    "16-bit screening": (
        fitting(linstat.lasso, 500, 10_000, "gaussian"),
        (wide.WideSolver, "_screen", exact_screening),
    ),
    "wide ridge from a Gram matrix": (
        fitting(linstat.ridge, 500, 10_000, "gaussian"),
        (spectrum, "SAFE_CONDITION", 0),
    ),
    "interpolated bandwidth search": (smoothing(100_000), (local_rows, "EXACT_SEARCH", 10**9)),
}


def cost(fit):
    start = time.process_time()
    fit()
    seconds, count, original = time.process_time() - start, [], Rows.sum
    tracemalloc.start()
    with patch.object(Rows, "sum", lambda *given, **named: count.append(1) or original(*given, **named)):
        fit()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{seconds:.2f} s, {len(count)} passes, {peak / 1e6:.0f} MB"


if __name__ == "__main__":
    for name, (fit, change) in SHORTCUTS.items():
        fit()  # loads the compiled loops
        with_it = cost(fit)
        with patch.object(*change):
            print(f"| {name} | {with_it} | {cost(fit)} |", flush=True)
