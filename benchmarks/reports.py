"""Reports of wide models, which have no peer: each is set beside its own fit."""

import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
from harness import Race, Timed, once
from tables import survey
from threadpoolctl import threadpool_limits

import linstat


def levels(count, formula="y ~ a + b + g", **options):
    frame, rng = survey(10 * count), np.random.default_rng(2)
    level = rng.permutation(len(frame)) % count
    frame = frame.assign(g=[f"g{each}" for each in level], y=frame["y"] + rng.normal(size=count)[level])
    frame["size"] = rng.normal(size=count)[level]  # constant within a level, so aliased with the factor
    frame["lone"] = frame["g"].where(frame.index > 0, "a")  # whose reference level has one row
    return partial(linstat.ols, formula, frame, **options), frame


def counts(count):
    frame = levels(count)[1]
    frame["y"] = np.random.default_rng(3).poisson(np.exp(1 + frame["y"].clip(-2, 2) / 4))
    return partial(linstat.glm, "y ~ g + a + b", frame, family="poisson"), frame


def columns(count):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(rng.normal(size=(5 * count, count))).add_prefix("x")
    frame = frame.assign(y=frame["x0"] + rng.normal(size=len(frame)))
    return partial(linstat.ols, "y ~ .", frame), frame


def classes(count):
    frame, rng = survey(400 * count), np.random.default_rng(2)
    etas = frame[["a", "b"]].to_numpy() @ rng.normal(0, 0.4, (2, count))
    frame["kind"] = [f"k{each}" for each in (etas + rng.gumbel(size=etas.shape)).argmax(axis=1)]
    return partial(linstat.multinomial, "kind ~ a + b + c + d + e + f + g", frame), frame


def reporting(fit):
    """The time of a report alone, of a new fit, since a fit remembers its findings."""
    return Timed(0, once(partial(linstat.report, fit()))[1])


def beside_its_fit(model, count, **options):
    fit, frame = model(count, **options)
    allowance = {"twice the fit, and 3 s": lambda: Timed(0, 2 * once(fit)[1] + 3)}
    if model in (levels, counts):
        allowance = {"10 s": lambda: Timed(0, 10)}
    goals, yardsticks = dict.fromkeys(allowance, 1), {"its fit": fit} | allowance
    return Race(
        partial(reporting, fit), {}, goals, yardsticks=yardsticks, input_bytes=frame.memory_usage().sum()
    )


def while_busy(count):
    fit, _ = levels(count)

    def run(threads):
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
            try:
                with threadpool_limits(threads):
                    return reporting(fit)
            finally:
                busy.kill()

    return Race(
        partial(run, None), {}, {"one BLAS thread": 0.9}, yardsticks={"one BLAS thread": partial(run, 1)}
    )


RACES = {
    "wide report: a factor of 5,000 levels": partial(beside_its_fit, levels, 5000),
    "wide report: 5,000 levels, clustered by them": partial(beside_its_fit, levels, 5000, cluster="g"),
    "wide report: 5,000 levels, HC1": partial(beside_its_fit, levels, 5000, cov="HC1"),
    "wide report: 5,000 levels, HC3": partial(beside_its_fit, levels, 5000, cov="HC3"),
    "wide report: 5,000 levels, and a column that they determine": partial(
        beside_its_fit, levels, 5000, formula="y ~ a + size + g", cluster="g"
    ),
    "wide report: 5,000 levels, the first with one row": partial(
        beside_its_fit, levels, 4900, formula="y ~ a + lone", cov="HC1"
    ),
    "wide report: Poisson, a factor of 5,000 levels": partial(beside_its_fit, counts, 5000),
    "wide report: 1,000 levels, while another process is busy": partial(while_busy, 1000),
    "wide report: 2,000 columns": partial(beside_its_fit, columns, 2000),
    "wide report: 50 classes": partial(beside_its_fit, classes, 50),
}
