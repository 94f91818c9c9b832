"""Time every feature beside its peers, check that the answers agree, and print Markdown tables.

    pip install -e ".[bench]"
    python benchmarks/speed.py              everything; exits with 1 if an answer disagrees
    python benchmarks/speed.py lasso LDA    the races whose names hold one of these words

glmnet needs Rscript with that package. adelie pins an old NumPy, so it needs an environment of its own:
give that one's interpreter as ADELIE_PYTHON. For the mixed models' peers, see mixed.py.
Each race runs in a fresh process.
"""

import multiprocessing
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import categories
import clustered
import fits
import harness
import mixed
import others
import panels
import processes
import scaling

import reports

RACES = (
    fits.RACES
    | clustered.RACES
    | mixed.RACES
    | categories.RACES
    | others.RACES
    | panels.RACES
    | processes.RACES
    | reports.RACES
)


def run(name):
    warnings.simplefilter("ignore")  # the peers' own
    return harness.run(name, RACES[name]())


def main(words):
    def wanted(name):
        return not words or any(word.lower() in name.lower() for word in words)

    agreed, spawn = True, multiprocessing.get_context("spawn")
    print("| work | linstat | peers, and their time over linstat's | goal | MB added, of the input's |")
    print("|---|---|---|---|---|")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        for row, agrees in pool.map(run, filter(wanted, RACES)):
            print(row, flush=True)
            agreed &= agrees
    if wanted("scaling"):
        scaling.main()
    return 0 if agreed else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
