"""The checker on the whole corpus of exercises, under many seeds: python -m benchmarks.exercises

It prints each false or undecided verdict, their counts, and the slowest checks in processor time.
"""

import argparse
import sys
import time
from collections import Counter

from tests.verification.user.exercises import EXERCISES


def main(seeds: range, word: str) -> int:
    counts: Counter[str] = Counter()
    slowest: dict[str, float] = {}
    for seed in seeds:
        for exercise in (each for each in EXERCISES if word in f"{each.model} {each.asked}"):
            for expected, answers in (("agrees", exercise.right), ("disagrees", exercise.wrong)):
                for answer in answers:
                    label, start = f"{exercise.model}, {exercise.asked}: {answer}", time.process_time()
                    try:
                        verdict = exercise.verdict(answer, seed)
                    except Exception as error:  # noqa: BLE001 - counted, and shown
                        verdict = repr(error)
                    slowest[label] = max(slowest.get(label, 0), time.process_time() - start)
                    kind = {expected: "right", "not_comparable": "undecided"}.get(verdict, "false")
                    counts[kind] += 1
                    if kind != "right":
                        print(f"{kind}, seed {seed}: {label} -> {verdict}", flush=True)
        print(f"After seed {seed}: {dict(counts)}", flush=True)
    total = counts.total()
    print(f"{total:,} verdicts: {counts['false']} false, {counts['undecided'] / total:.2%} undecided")
    for label in sorted(slowest, key=slowest.__getitem__, reverse=True)[:8]:
        print(f"{slowest[label]:5.2f} s  {label}")
    return int(counts["false"] > 0 or counts["undecided"] > 0.02 * total)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", nargs=2, type=int, default=(0, 19), metavar=("FIRST", "LAST"))
    parser.add_argument("--only", default="", metavar="WORD", help="the exercises whose names hold it")
    given = parser.parse_args()
    sys.exit(main(range(given.seeds[0], given.seeds[1] + 1), given.only))
