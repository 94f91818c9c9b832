"""Everything else, at a usual size and at ten times that, to show that nothing grows faster than the rows."""

import tempfile
from functools import partial
from pathlib import Path

import pyreadstat
from harness import duration, once
from tables import survey

import linstat

SIZES = 10_000, 100_000
RIGHT = " ~ a + b + c + d + g"
MODELS = {
    "OLS": partial(linstat.ols, "y" + RIGHT),
    "logistic": partial(linstat.logistic, "event" + RIGHT),
    "negative binomial": partial(linstat.glm, "count ~ b + c + d + g", family="negative_binomial"),
    "multinomial": partial(linstat.multinomial, "kind" + RIGHT),
    "ridge": partial(linstat.ridge, "y" + RIGHT),
    "lasso": partial(linstat.lasso, "y" + RIGHT),
    "LDA": partial(linstat.lda, "kind ~ a + b + c + d"),
    "local": partial(linstat.local, "y ~ a"),
}
ON_A_FIT = {
    "profile intervals": lambda fit, _: fit.coefficients(method="profile"),
    "199 bootstrap resamples": lambda fit, _: fit.coefficients(method="bootstrap", resamples=199),
    "effects": lambda fit, _: fit.effects(),
    "adjusted means": lambda fit, _: fit.means("g"),
    "analysis of deviance": lambda fit, _: fit.anova(),
    "influence measures": lambda fit, _: (fit.observations(), fit.dfbetas()),
    "predict": lambda fit, frame: fit.predict(frame),
    "diagnose": lambda fit, _: linstat.diagnose(fit),
    "verify": lambda fit, _: linstat.verify(fit),
}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "feather": lambda frame, path: frame.to_feather(path),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "dta": lambda frame, path: frame.to_stata(path, write_index=False),
    "sav": pyreadstat.write_sav,
}


def work(frame, folder):
    """Each job's name, and a function that sets it up afresh, since a fit remembers its findings."""
    for name, job in ON_A_FIT.items():
        yield f"logistic: {name}", lambda job=job: partial(job, MODELS["logistic"](frame), frame)
    for options in ({"cov": "HC3"}, {"cluster": "site"}, {"firth": True}):
        yield (
            f"logistic with {next(iter(options))}",
            lambda o=options: partial(MODELS["logistic"], frame, **o),
        )
    for name, model in MODELS.items():
        yield f"{name}: fit", lambda model=model: partial(model, frame)
        yield f"{name}: report", lambda model=model: partial(linstat.report, model(frame))
    for suffix, write in WRITERS.items():
        write(frame, path := Path(folder, f"data.{suffix}"))
        yield f"read .{suffix}", lambda path=path: partial(linstat.read, path)


def main():
    times = {}
    with tempfile.TemporaryDirectory() as folder:
        for rows in SIZES:
            for name, prepare in work(survey(rows), folder):
                runs = 2 if rows == SIZES[0] else 1  # the first run of all also loads modules
                times.setdefault(name, []).append(min(once(prepare())[1] for _ in range(runs)))
    print(f"\n| work | {SIZES[0]:,} rows | {SIZES[1]:,} rows | growth |\n|---|---|---|---|")
    for name, (usual, larger) in times.items():
        print(f"| {name} | {duration(usual)} | {duration(larger)} | {larger / usual:.1f}× |")
