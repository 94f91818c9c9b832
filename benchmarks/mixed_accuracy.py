"""Mixed models against R: the models of tests/reference/mixed.R, and 1,000 small simulated designs.

python benchmarks/mixed_accuracy.py            against the stored values; exits with 1 on a miss
python benchmarks/mixed_accuracy.py --remake   runs lme4 on the simulated designs first
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).parents[1]))

import linstat
from tests.models.mixed_designs import design
from tests.models.test_mixed_against_r import FITS, FOLDER, LIMITS, gaps, shortfall

DESIGNS = 1000


def remake():
    tables = []
    for seed in range(DESIGNS):
        formula, family, data = design(seed)
        tables.append(data.assign(seed=seed, formula=formula, family=family))
    with tempfile.TemporaryDirectory() as folder:
        pd.concat(tables).to_csv(file := Path(folder) / "designs.csv", index=False)
        subprocess.run(
            ["Rscript", FOLDER / "mixed_designs.R", file, FOLDER / "mixed_designs.json"], check=True
        )


def main():
    table = pd.DataFrame({name: gaps(name) for name in FITS}).T
    print(table.to_string(float_format="{:.1e}".format), "\n\nWorst:", table.max().to_dict())
    shortfalls, failures = {}, {}
    for seed in range(DESIGNS):
        try:
            shortfalls[seed] = shortfall(seed)
        except linstat.LinstatError as error:
            failures[seed] = error
    found = pd.Series(shortfalls)
    lower = found[found > LIMITS["loglik"]]
    print(
        f"\n{DESIGNS:,} designs: {len(failures)} failures {failures}; {len(lower)} lower peaks "
        f"{lower.to_dict()}"
    )
    print(
        f"Higher than lme4's by over 0.001 in {(found < -1e-3).sum()}; lme4 failed in {found.isna().sum()}."
    )
    return int(bool(failures or len(lower) or (table.max() > pd.Series(LIMITS)).any()))


if __name__ == "__main__":
    if "--remake" in sys.argv:
        remake()
    sys.exit(main())
