"""Races of whole commands, start-up included."""

import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import Race
from tables import survey

SCRIPT = Path(__file__).parent / "peers" / "statsmodels_script.py"
FORMULA = "y ~ a + b + c + d + e + f + g"


def output(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, check=True).stdout


def command(verb, rows, peer_draws, goal):
    folder = tempfile.TemporaryDirectory()  # lives as long as the closures below
    data, page = Path(folder.name, "data.csv"), Path(folder.name, "page.html")
    survey(rows).to_csv(data, index=False)
    fit = partial(output, "-m", "linstat", "fit", data, FORMULA, "--json")
    estimates = sorted(row["estimate"] for row in json.loads(fit())["coefficients"])

    def ours(_keep=folder):
        fit() if verb == "fit" else output("-m", "linstat", "report", data, FORMULA, "-o", page)
        return estimates

    name = "a statsmodels script" if peer_draws else "statsmodels' read, fit and summary"
    peer = partial(output, SCRIPT, data, FORMULA, *[page] * peer_draws)
    return Race(ours, {name: lambda: json.loads(peer())}, {name: goal})


RACES = {
    "process: a whole report, 300 rows": partial(command, "report", 300, True, 2),
    "process: a whole report, 1,000,000-row CSV": partial(command, "report", 1_000_000, False, 1),
    "process: `linstat fit`, 300 rows": partial(command, "fit", 300, False, 2),
    "process: `linstat fit`, 1,000,000-row CSV": partial(command, "fit", 1_000_000, False, 2),
}
