"""Likelihoods with several peaks, against a search from many random starts that shares no code with linstat.

    python benchmarks/peaks.py {zero,real,firth} [--first 0] [--cases 200]

`zero` simulates small zero-inflated tables, and `real` takes the sweep's. `firth` simulates sparse tables
with outlying rows, and also tests each slope by the likelihood ratio. A fault is a result below the search's.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import optimize, special

import linstat

sys.path.insert(0, str(Path(__file__).parents[1]))

STARTS = 30
SLACK = 1e-3
"""In log-likelihood."""


def highest(objective, spreads):
    """`objective` gives a height and its gradient. Starts are drawn at several multiples of `spreads`."""
    rng = np.random.default_rng(0)

    def loss(at):
        height, slope = objective(at)
        return (-height, -slope) if np.isfinite(height) and np.isfinite(slope).all() else (1e9, 0 * at)

    starts = rng.normal(size=(STARTS, len(spreads))) * spreads ** rng.uniform(0, 1, (STARTS, 1))
    with np.errstate(all="ignore"):
        return -min(optimize.minimize(loss, start, jac=True, method="L-BFGS-B").fun for start in starts)


def orthonormal(columns):
    axes, sizes, _ = np.linalg.svd(columns / np.abs(columns).max(axis=0).clip(1e-300), full_matrices=False)
    return axes[:, sizes > 1e-9 * sizes[0]] * np.sqrt(len(columns))


def inflated_height(y, counts, zeros, overdispersed):
    counts, zeros, centre = orthonormal(counts), orthonormal(zeros), np.log(y.mean())
    width, factorials = counts.shape[1], special.gammaln(y + 1)

    def objective(at):
        eta, odds = centre + counts @ at[:width] / 5, zeros @ at[width:-1]
        mu, size = np.exp(eta), np.exp(np.clip(at[-1], -12, 12))
        if overdispersed:
            spread = np.log1p(mu / size)
            own = special.gammaln(y + size) - special.gammaln(size) + y * (eta - np.log(size))
            own, by_eta = own - (y + size) * spread - factorials, (y - mu) / (1 + mu / size)
            by_size = size * (special.digamma(y + size) - special.digamma(size) - spread) - by_eta
        else:
            own, by_eta, by_size = y * eta - mu - factorials, y - mu, 0 * y
        each = np.where(y == 0, np.logaddexp(odds, own), own)
        counted = np.exp(own - each)
        slopes = (counted * by_eta) @ counts / 5, (1 - counted - special.expit(odds)) @ zeros
        return (each - np.logaddexp(0, odds)).sum(), np.r_[*slopes, counted @ by_size * (abs(at[-1]) < 12)]

    return highest(objective, np.r_[np.ones(width), np.full(zeros.shape[1], 100), 1])


def inflated_gaps(formula, data, options):
    fit = linstat.glm(formula, data, **options)
    block = fit.rows.whole()
    counts, zeros, *_ = (each.times for each in fit.solution.model.design_matrix(block).each)
    widths = [basis.rank for basis in fit.solution.model.bases]
    columns = (np.column_stack([*map(times, np.eye(k))]) for times, k in zip((counts, zeros), widths))  # noqa: B905
    yield "fit", inflated_height(block.y, *columns, options["family"] != "poisson") - fit.loglik


def inflated_case(seed):
    rng = np.random.default_rng(seed)
    size = rng.choice([20, 30, 50, 100, 200, 500])
    x, z, g = rng.normal(size=size), rng.lognormal(0, 0.7, size), rng.integers(0, 3, size)
    family = rng.choice(["poisson", "negative_binomial"])
    mean = np.exp(rng.uniform(0, 1.5) + x / 3) * (1 if family == "poisson" else rng.gamma(3, 1 / 3, size))
    y = rng.poisson(mean) * (rng.random(size) > special.expit(rng.uniform(-3, 0) + rng.normal() * x / 2))
    zero = rng.choice(["~ 1", "~ x", "~ z", "~ x + z", "~ x + C(g)", "~ C(g)"])
    return "y ~ x", {"x": x, "z": z, "g": g, "y": y}, {"family": str(family), "zero": str(zero)}


def real_case(seed):
    from benchmarks import sweep

    name = (names := sweep.data_sets(0))[seed % len(names)]
    frame = sweep.load(name)
    if frame is None or len(frame) > 3000:
        return None
    run = sweep.run_for(name, "zero", frame, np.random.default_rng(seed))
    return run and (run.formula, frame, {key: run.options[key] for key in ("family", "zero")})


def firth_height(y, columns, family):
    sizes = np.median(np.abs(columns), axis=0).clip(0.3)
    columns, held = columns / sizes, np.log(sizes).sum()

    def objective(free, at):
        eta = columns[:, free] @ at
        if family == "binomial":
            mean, height = special.expit(eta), y @ eta - np.logaddexp(0, eta).sum()
            weight, trend = mean * special.expit(-eta), 1 - 2 * mean
        else:
            mean = weight = np.exp(eta)
            height, trend = y @ eta - mean.sum() - special.gammaln(y + 1).sum(), 1
        information = columns.T * weight @ columns
        if not np.isfinite(information).all() or np.linalg.cond(information) > 1e13:
            return -np.inf, at
        leverage = weight * (np.linalg.solve(information, columns.T).T * columns).sum(axis=1)
        penalty = np.linalg.slogdet(information)[1] / 2 + held
        return height + penalty, (y - mean + leverage * trend / 2) @ columns[:, free]

    return lambda free: highest(lambda at: objective(free, at), np.full(free.sum(), 5.0))


def firth_gaps(formula, data, options):
    fit = linstat.glm(formula, data, **options)
    columns = data.assign(Intercept=1.0)[fit.coef.index].to_numpy()
    height = firth_height(data["y"].to_numpy(), columns, options["family"])
    top = fit.loglik - np.linalg.slogdet(fit.cov.to_numpy())[1] / 2
    yield "fit", height(np.full(len(fit.coef), True)) - top
    for name in fit.coef.index[1:]:
        statistic = float(np.squeeze(fit.test(f"{name} = 0", method="lr")["statistic"]))
        yield "test", height(fit.coef.index != name) - (top - statistic / 2)


def firth_case(seed):
    rng = np.random.default_rng(seed)
    size, width = rng.choice([10, 15, 25, 40]), rng.integers(1, 5)
    draws = [rng.normal(size=size), rng.standard_t(1.5, size), rng.lognormal(0, 1.5, size)]
    draws += [rng.standard_t(2, size), 1.0 * (rng.permutation(size) < size / 5)]
    data = pd.DataFrame({f"x{k}": draws[k] for k in rng.permutation(5)[:width]})
    eta, formula = data @ rng.normal(0, 2, width) - 1, f"y ~ {' + '.join(data)}"
    family = "poisson" if seed % 5 == 0 else "binomial"
    y = (
        rng.poisson(np.exp(eta.clip(None, 2)))
        if family == "poisson"
        else rng.random(size) < special.expit(eta)
    )
    return formula, data.assign(y=1.0 * y), {"family": family, "firth": True}


KINDS = {
    "zero": (inflated_case, inflated_gaps),
    "real": (real_case, inflated_gaps),
    "firth": (firth_case, firth_gaps),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kind", choices=KINDS)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--cases", type=int, default=200)
    given, tally = parser.parse_args(), Counter()
    draw, gaps = KINDS[given.kind]
    for seed in range(given.first, given.first + given.cases):
        if not (case := draw(seed)):
            continue
        try:
            for what, gap in gaps(*case):
                tally[f"{what}: {'FAULT' if gap > SLACK else 'holds'}"] += 1
                if gap > SLACK:
                    print(f"seed {seed}: the {what} is {gap:.3f} too low", case[0], case[2], flush=True)
        except linstat.LinstatError as error:
            tally[f"refused: {type(error).__name__}"] += 1
    print(*(f"{count:5} {outcome}" for outcome, count in sorted(tally.items())), sep="\n")
    return any("FAULT" in outcome for outcome in tally)


if __name__ == "__main__":
    raise SystemExit(main())
