"""Times linstat beside its peers, checks that their answers agree, and measures peak memory."""

import gc
import shutil
import subprocess
import tempfile
import threading
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import psutil


class Unavailable(Exception):
    """A peer is not installed."""


@dataclass
class Timed:
    """What a peer in another process reports: its answer, and the seconds of its work alone."""

    answer: object
    seconds: float


@dataclass
class Race:
    """Each contestant is a function of no arguments that gives its answer as an array."""

    ours: Callable
    peers: dict[str, Callable] = field(default_factory=dict)
    goals: dict[str, float] = field(default_factory=dict)
    """The ratio to reach against a named peer. Against the fastest it is 2, if none is named."""
    tolerance: float = 1e-6
    """Of the largest entry of the answer."""
    yardsticks: dict[str, Callable] = field(default_factory=dict)
    """Work that is timed for scale, and gives no comparable answer."""
    input_bytes: int = 0


def in_r(peer, **arrays):
    if not shutil.which("Rscript"):
        raise Unavailable
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, values in arrays.items():
            values.T.astype(float).tofile(folder / file)
        script = Path(__file__).with_name("peers") / f"{peer}.R"
        if subprocess.run(["Rscript", script, folder], capture_output=True).returncode:
            raise Unavailable
        seconds, *answer = np.fromfile(folder / "answer")
    return Timed(np.array(answer), seconds)


def once(function):
    gc.collect()
    start = time.perf_counter()
    answer = function()
    seconds = time.perf_counter() - start
    return (answer.answer, answer.seconds) if isinstance(answer, Timed) else (answer, seconds)


def best(function, budget=2.0, most=25):
    """The answer and the best time of up to `most` runs, stopping once `budget` seconds are spent."""
    time.sleep(0.3)  # lets the last contestant's BLAS threads stop spinning
    answer, seconds = once(function)
    times = [seconds]
    while len(times) < most and sum(times) < budget:
        times.append(once(function)[1])
    return answer, min(times)


def added_memory(function):
    """The most bytes that a run adds, resident or allocated: reused memory shows only as the latter."""
    process, done = psutil.Process(), threading.Event()
    gc.collect()
    peak = before = process.memory_info().rss

    def watch():
        nonlocal peak
        while not done.wait(0.002):
            peak = max(peak, process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    tracemalloc.start()
    function()
    allocated = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    done.set()
    watcher.join()
    return max(peak - before, allocated)


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def run(name, race):
    """A Markdown row for the race, and whether every answer agreed."""
    race.ours()  # loads modules and compiled code
    memory = added_memory(race.ours) if race.input_bytes else None
    ours, seconds = best(race.ours)
    results, ratios, agreed = [], {}, True
    for peer, function in (race.peers | race.yardsticks).items():
        try:
            theirs, taken = best(function)
        except (ImportError, Unavailable):
            results.append(f"{peer} could not be run")
            continue
        ratio = ratios[peer] = taken / seconds
        result = f"{peer} {duration(taken)} ({ratio:,.{2 if ratio < 1 else 1 if ratio < 20 else 0}f}×)"
        if peer in race.peers:
            mine, other = np.ravel(ours), np.ravel(theirs)
            shared = min(len(mine), len(other))  # a peer with no standard errors gives the estimates alone
            gap = np.abs(mine[:shared] - other[:shared]).max() / np.abs(other[:shared]).max()
            if not gap <= race.tolerance:
                result, agreed = f"{result} DISAGREES by {gap:.1e}", False
        results.append(result)
    rivals = [peer for peer in race.peers if peer in ratios]
    goals = race.goals or ({min(rivals, key=ratios.get): 2} if rivals else {})
    verdicts = [
        f"{goal:,g}× {peer}: {'met' if ratios[peer] >= goal else '**missed**'}"
        for peer, goal in goals.items()
        if peer in ratios
    ]
    added = "" if memory is None else f"{memory / 1e6:,.0f} of {race.input_bytes / 1e6:,.0f}"
    return (
        f"| {name} | {duration(seconds)} | {'; '.join(results)} | {'; '.join(verdicts)} | {added} |",
        agreed,
    )
