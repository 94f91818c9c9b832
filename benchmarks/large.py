"""Time streamed and distributed fits on Parquet files of ten predictors.

    python benchmarks/large.py     5 to 50 million rows; needs 6 GB of disk and 12 GB of memory
    python benchmarks/large.py --rows 1 2 --dask-rows 0.5 --memory 50MB

Each measurement runs in a process of its own, so that its peak memory is its own. Imports are not timed,
and the file is in the system's cache for all alike. Linux and macOS only.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

PREDICTORS = [f"x{number}" for number in range(10)]
RIGHT = " ~ " + " + ".join(PREDICTORS)
SLOPE = 0.1
GROUP = 1_000_000
EQUAL = 1e-6
"""A peer is as accurate if every coefficient is this close."""


def write(path, rows):
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    random = np.random.default_rng(0)
    schema = pa.schema([(name, pa.float64()) for name in [*PREDICTORS, "y", "b", "size", "count"]])
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, rows, GROUP):
            size = min(GROUP, rows - start)
            x = random.normal(size=(len(PREDICTORS), size))
            mean = SLOPE * x.sum(axis=0)
            y, b = mean + random.normal(size=size), 1.0 * (random.logistic(size=size) < mean)
            amount = random.gamma(2, np.exp(mean) / 2)
            writer.write_table(pa.table([*x, y, b, amount, 1.0 * random.poisson(amount)], schema=schema))


def timed(work):
    """The seconds that `work` takes, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e6 / 1024
    )


def read_whole(path):
    import pyarrow.dataset  # noqa: F401  (read_table would import it on the clock)
    import pyarrow.parquet as pq

    return timed(lambda: pq.read_table(path, columns=[*PREDICTORS, "y"]))[0], peak_megabytes()


def read_and_discard(path):
    import pyarrow.parquet as pq

    batches = pq.ParquetFile(path, pre_buffer=False).iter_batches(columns=[*PREDICTORS, "y"])
    return timed(lambda: sum(map(len, batches)))[0], peak_megabytes()


def stream(model, response, memory, path, **options):
    import linstat

    fit = getattr(linstat, model)
    (linstat.logistic if options else fit)("b ~ x", {"b": [0, 1, 0, 1, 1], "x": [1, 2, 3, 4, 5]})
    seconds, found = timed(lambda: fit(response + RIGHT, path, memory=memory, **options))
    if found.rows.parts.in_memory:
        raise SystemExit(f"The file fits in {memory}, so it was not streamed. Lower --memory.")
    if (abs(found.coef[PREDICTORS] - SLOPE) > 5 * found.se[PREDICTORS]).any():
        raise SystemExit(f"{model} missed the true slopes:\n{found}")
    return seconds, peak_megabytes()


def predict(memory, path):
    """The command, from a saved fit to a Parquet file."""
    import pyarrow.parquet as pq

    import linstat
    from linstat.cli.app import run

    saved, output = path.with_name("fit.json"), path.with_name("predicted.parquet")
    linstat.save(linstat.ols("y" + RIGHT, next(pq.ParquetFile(path).iter_batches(1000))), saved)
    start = time.perf_counter()
    with suppress(SystemExit):
        run(["predict", str(saved), str(path), "-o", str(output), "--memory", memory])
    seconds = time.perf_counter() - start
    if pq.read_metadata(output).num_rows != pq.read_metadata(path).num_rows:
        raise SystemExit("predict did not write a row for each.")
    return seconds, peak_megabytes()


def on_dask(path, workers):
    """Logistic regression from the file to the estimates, by linstat and by each solver of dask-glm."""
    import dask
    import dask.array as da
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    import linstat

    def table():
        return dd.read_parquet(path, columns=[*PREDICTORS, "b"], split_row_groups=True)

    def ours(frame):
        return linstat.logistic("b" + RIGHT, frame).coef.to_numpy()

    def theirs(solve, frame):
        with dask.config.set({"optimization.tune.active": False}):  # fused partitions would be miscounted
            cells = frame.to_dask_array(lengths=True)
        ones = da.ones((len(cells), 1), chunks=(cells.chunks[0], 1))
        x, y = client.persist([da.hstack([ones, cells[:, :-1]]).rechunk({1: -1}), cells[:, -1]])
        return solve(x, y)

    solvers = {"linstat": ours}
    try:
        from dask_glm import algorithms
    except ImportError:
        print("dask-glm is not installed, so it was not run.")
    else:
        solvers["dask-glm, Newton"] = partial(theirs, algorithms.newton)
        solvers["dask-glm, L-BFGS"] = partial(theirs, partial(algorithms.lbfgs, tol=EQUAL))
    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster) as client,
    ):
        results = {}
        for name, solve in solvers.items():
            solve(
                table().head(1000 * workers, compute=False).repartition(npartitions=workers)
            )  # the workers' imports
            results[name] = timed(partial(solve, table()))
    seconds, estimates = results["linstat"]
    return [
        (name, took, took / seconds, abs(found - estimates).max()) for name, (took, found) in results.items()
    ]


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=float, nargs="*", default=[5, 10, 25, 50], help="in millions")
    parser.add_argument("--dask-rows", type=float, default=10, help="in millions; 0 leaves Dask out")
    parser.add_argument("--memory", default="500MB")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3, help="of each streamed run; the fastest counts")
    options = parser.parse_args()
    works = {
        "read the columns whole": read_whole,
        "decode and discard them": read_and_discard,
        "OLS": partial(stream, "ols", "y", options.memory),
        "logistic": partial(stream, "logistic", "b", options.memory),
        "gamma": partial(stream, "glm", "size", options.memory, family="gamma"),
        "negative binomial": partial(stream, "glm", "count", options.memory, family="negative_binomial"),
        "predict, to a file": partial(predict, options.memory),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        print(
            "| million rows | work | seconds | ns a row | peak MB | x reading | x decoding |\n"
            + "|---" * 7
            + "|"
        )
        for millions in options.rows:
            apart(write, path, round(millions * 1e6))
            runs = {name: [apart(work, path) for _ in range(options.repeats)] for name, work in works.items()}
            reading, decoding, *_ = (min(each)[0] for each in runs.values())
            for name, each in runs.items():
                seconds, peak = min(each)[0], max(megabytes for _, megabytes in each)
                print(
                    f"| {millions:g} | {name} | {seconds:.2f} | {1e3 * seconds / millions:.0f} | {peak:.0f} "
                    f"| {seconds / reading:.1f} | {seconds / decoding:.1f} |",
                    flush=True,
                )
        if options.dask_rows:
            apart(write, path, round(options.dask_rows * 1e6))
            print(f"\nLogistic on Dask: {options.dask_rows:g} million rows, {options.workers} workers\n")
            print("| solver | seconds | x linstat | largest difference | as accurate |\n" + "|---" * 5 + "|")
            for name, seconds, ratio, gap in on_dask(path, options.workers):
                print(f"| {name} | {seconds:.2f} | {ratio:.1f} | {gap:.0e} | {gap <= EQUAL} |")


if __name__ == "__main__":
    main()
