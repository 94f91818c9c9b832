"""Races of the penalised models, LDA and local regression."""

import os
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import Race, Timed, Unavailable, in_r, once
from scipy.special import kl_div
from tables import FAMILY, table

import linstat

PEERS = Path(__file__).parent / "peers"


def standardised(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)


def elsewhere(program, script, x, y, grid, *arguments):
    """Run a peer in a process of its own. It writes its seconds, then its coefficients along the path."""
    if not program or not shutil.which(program):
        raise Unavailable
    with tempfile.TemporaryDirectory() as folder:
        for name, values in {"x": x.T, "y": y, "grid": grid}.items():
            np.ascontiguousarray(values, dtype=float).tofile(Path(folder, name))
        if subprocess.run([program, PEERS / script, folder, *arguments], capture_output=True).returncode:
            raise Unavailable
        seconds, *path = np.fromfile(Path(folder, "answer"))
    return Timed(np.reshape(path, (-1, x.shape[1] + 1)), seconds)


def ridge(rows, columns, goals=None, **shape):
    from sklearn.linear_model import RidgeCV

    data, grid = table("number", rows, columns, **shape), np.geomspace(1e-6, 10, 100)
    x, deviations = standardised(data.x), data.x.std(axis=0)
    return Race(
        lambda: linstat.ridge(data.formula, data.data, k="loo", grid=grid).coef[1:],
        {"RidgeCV": lambda: RidgeCV(alphas=grid * rows).fit(x, data.y).coef_ / deviations},
        goals or {},
        input_bytes=data.x.nbytes,
    )


def lasso(response, rows, columns, goals=None, folds=True, **shape):
    """The answer is the objective along one grid, where ours must be as low as a peer's throughout."""
    from sklearn.linear_model import LassoCV, lasso_path

    data = table(response, rows, columns, **shape)
    x, y, gaussian = standardised(data.x), data.y, response == "number"
    family = FAMILY[response]
    fit = partial(linstat.lasso, data.formula, data.data, family=family, penalty="cv" if folds else 0.01)
    path = fit().path["coef"]
    grid, slopes = path.index.to_numpy(), path.to_numpy()[:, 1:]

    def objective(path):
        eta = path[:, :1] + path[:, 1:] @ x.T
        if family == "poisson":
            loss = kl_div(y, np.exp(eta))
        else:
            loss = (y - eta) ** 2 / 2 if gaussian else np.logaddexp(0, eta) - y * eta
        return loss.mean(axis=1) + grid * np.abs(path[:, 1:]).sum(axis=1)

    ours = objective(
        np.column_stack([path.iloc[:, 0] + slopes @ data.x.mean(axis=0), slopes * data.x.std(axis=0)])
    )

    def judged(peer):
        result = peer()
        theirs = objective(result.answer)
        # A peer that stops earlier is a little higher, and still agrees. A lower one would show our gap.
        return Timed(np.where((ours <= theirs) & (theirs < 1.01 * ours), ours, theirs), result.seconds)

    def lasso_cv():
        _, seconds = once(lambda: LassoCV(cv=10, alphas=grid).fit(x, y))
        slopes = lasso_path(x, y - y.mean(), alphas=grid)[1].T
        return Timed(np.column_stack([np.full(len(grid), y.mean()), slopes]), seconds)

    glmnet = "cv.glmnet" if folds else "glmnet"
    peers = {glmnet: partial(elsewhere, "Rscript", "glmnet.R", x, y, grid, glmnet, family)}
    if gaussian and rows > columns:
        peers["LassoCV"] = lasso_cv
    elif gaussian:
        peers["adelie"] = partial(elsewhere, os.environ.get("ADELIE_PYTHON"), "adelie_path.py", x, y, grid)
    peers = {name: partial(judged, peer) for name, peer in peers.items()}
    return Race(lambda: fit() and ours, peers, goals or {}, 1e-9, input_bytes=data.x.nbytes)


def lda(rows, columns, goals=None, **shape):
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    data = table("classes", rows, columns, **shape)

    def peer():
        coef = LinearDiscriminantAnalysis(solver="eigen").fit(data.given, data.y).coef_
        return (coef[1:] - coef[0]) * (rows - 5) / rows  # it pools with divisor n

    return Race(
        lambda: linstat.lda(data.formula, data.data).coef.to_numpy().reshape(4, -1)[:, 1:],
        {"scikit-learn": peer},
        goals or {},
        input_bytes=data.x.nbytes,
    )


def local(rows, goals=None, peer=True, **options):
    rng = np.random.default_rng(1)
    x = rng.uniform(0, 10, rows)
    data = {"x": x, "y": np.sin(x) + rng.normal(0, 0.3, rows)}

    grid = np.linspace(0.1, 9.9, 200)

    def loess():
        from skmisc.loess import loess

        model = loess(x, data["y"], degree=1, **options)
        model.fit()
        return model.predict(grid, stderror=True).values

    def ours():
        return linstat.local("y ~ x", data, **options).intervals({"x": grid})["estimate"]

    # loess interpolates between a few exact fits, so it agrees only roughly.
    return Race(ours, {"scikit-misc": loess} if peer else {}, goals or {}, 0.05)


def surface(rows, predictors, draw="normal", peer=False, **options):
    """By default loess blends a few fits, which is many standard errors out (see local_accuracy.py).

    Only its direct surface is as accurate as linstat's. At this size it cannot give standard errors.
    """
    rng = np.random.default_rng(1)
    x = getattr(rng, draw)(size=(rows, predictors))
    y = np.sin(x).sum(axis=1) + rng.normal(0, 0.3, rows)
    grid = np.quantile(x, np.linspace(0.3, 0.7, 200), axis=0)

    def loess():
        from skmisc.loess import loess

        # It hands its array's memory to Fortran as it lies, so that must run down the columns.
        model = loess(x.T.reshape(x.shape), y, degree=1, **options)
        model.fit()
        predicted = model.predict(grid.T.reshape(grid.shape))
        return np.array(predicted.values)

    def ours():
        return linstat.local("y ~ X", {"X": x, "y": y}, **options).predict({"X": grid})

    if not peer:
        return Race(ours)
    r_loess = partial(in_r, "loess", x=x, y=y, grid=grid, span=np.array(options["span"]))
    exact = {"R's direct loess, scaled up from 200 fits": partial(r_loess, direct=np.array(1))}
    rough = {"scikit-misc's default": loess, "R's default": partial(r_loess, direct=np.array(0))}
    return Race(ours, exact | rough, dict.fromkeys(exact | rough, 2), 0.2)


RACES = {
    "ridge, 100 values of k with leave-one-out, 200,000 × 50": partial(ridge, 200_000, 50, {"RidgeCV": 20}),
    "ridge, 500 × 10,000": partial(ridge, 500, 10_000, {"RidgeCV": 2}),
    "lasso, 10-fold path, 200,000 × 50": partial(lasso, "number", 200_000, 50, {"LassoCV": 10}),
    "lasso, the same, correlated and badly scaled": partial(lasso, "number", 200_000, 50, correlation=0.9),
    "lasso, 10-fold path, 500 × 10,000": partial(lasso, "number", 500, 10_000),
    "logistic lasso path, 200,000 × 50": partial(lasso, "event", 200_000, 50, folds=False),
    "logistic lasso, 10-fold path, 50,000 × 50": partial(lasso, "event", 50_000, 50),
    "logistic lasso, 10-fold path, 2,000 × 20": partial(lasso, "event", 2_000, 20, correlation=0.5),
    "Poisson lasso, 10-fold path, 50,000 × 20": partial(lasso, "count", 50_000, 20, correlation=0.5),
    "LDA, 1,000,000 × 50, 5 classes": partial(lda, 1_000_000, 50, {"scikit-learn": 5}),
    "LDA, the same as a frame": partial(lda, 1_000_000, 50, as_frame=True),
    "local regression with bands, 10,000 rows": partial(local, 10_000, {"scikit-misc": 10}, span=0.2),
    "local regression with bands, 100,000 rows": partial(local, 100_000, peer=False, span=0.2),
    "local regression with bands, 1,000,000 rows": partial(local, 1_000_000, peer=False, span=0.2),
    "local regression, 1,000,000 rows, choosing the bandwidth": partial(local, 1_000_000, peer=False),
    "local surface, 100,000 × 2, choosing the bandwidth": partial(surface, 100_000, 2),
    "local surface, the same with long tails": partial(surface, 100_000, 2, "lognormal"),
    "local surface, 100,000 × 3, choosing the bandwidth": partial(surface, 100_000, 3),
    "local surface, the same with long tails in three": partial(surface, 100_000, 3, "lognormal"),
    "local surface, 100,000 × 3, a bandwidth of 0.25": partial(surface, 100_000, 3, bandwidth=0.25),
    "local surface, 100,000 × 2, a span of 0.2": partial(surface, 100_000, 2, peer=True, span=0.2),
    "local surface, 100,000 × 3, a span of 0.2": partial(surface, 100_000, 3, peer=True, span=0.2),
}
