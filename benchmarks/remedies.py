"""Run every remedy that real data sets give rise to, and see whether it lessens its finding.

    python benchmarks/remedies.py [--sets 60] [--seed 0] [--models ols lasso]

The fits are the sweep's, some of them with a repeated id. A remedy that fails is a fault. One that leaves
its finding as large is printed, since a second curve or a second group of rows may lie behind it.
"""

import argparse
import contextlib
import runpy
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

from sweep import CLUSTER, MODELS, load, runs, save

import linstat
from linstat.diagnostics.remedies.commands import Call


def fits(given):
    """Fits to a file in the working folder, which is where a remedy looks for it."""
    for place, run in enumerate(runs(given)):
        options = run.options | ({"id": CLUSTER} if place % 5 == 0 else {})
        file = save(load(run.data), run.data.replace("/", "-") + ".csv", run.messy)
        with contextlib.suppress(linstat.LinstatError):
            yield getattr(linstat, MODELS[run.model])(run.formula, file, **options)


def outcome(fit, finding):
    """What came of the remedy, and what there is to say of it."""
    Path("pasted.py").write_text(f"import linstat\nresult = {finding.remedy.python}", encoding="utf-8")
    try:
        mended = runpy.run_path("pasted.py")["result"]
    except linstat.LinstatError as error:
        return "failed", str(error)
    if finding.remedy.call.method:
        wider = (mended["lower"] < fit.coefficients()["lower"]).any()
        return ("lessened", "") if wider else ("not lessened", "no interval is wider")
    left = [each for each in linstat.diagnose(mended) if each.name == finding.name]
    if not left or left[0].consequence < finding.consequence:
        return "lessened", ""
    return "not lessened", f"{finding.consequence:.2f} became {left[0].consequence:.2f}. {left[0].message}"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sets", type=int, default=60)
    parser.add_argument("--each", type=int, default=len(MODELS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=MODELS)
    given, tally = parser.parse_args(), Counter()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for fit in fits(given):
            try:
                with warnings.catch_warnings(action="error"):
                    for finding in (each for each in linstat.diagnose(fit) if each.remedy.call):
                        result, detail = outcome(fit, finding)
                        tally[finding.name, result] += 1
                        if detail:
                            print(f"{result}: {finding!r}\n  -> {detail}", flush=True)
            except Exception:  # noqa: BLE001  (finding these is the point)
                tally["diagnose", "failed"] += 1
                print(f"failed: {Call.of(fit).python()}\n{traceback.format_exc(-3)}")
    results = ("lessened", "not lessened", "failed")
    print(f"\n| finding | {' | '.join(results)} |\n|---|--:|--:|--:|")
    for name in sorted({name for name, _ in tally}):
        print(f"| `{name}` |", *(f"{tally[name, result]} |" for result in results))
    return any(result == "failed" for _, result in tally)


if __name__ == "__main__":
    raise SystemExit(main())
