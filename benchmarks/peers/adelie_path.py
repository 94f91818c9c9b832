"""adelie's 10-fold path and final fit, on the files in a folder."""

import os
import sys
import time
from pathlib import Path

import adelie
import numpy as np

folder = Path(sys.argv[1])
x, y, grid = (np.fromfile(folder / name) for name in ("x", "y", "grid"))
x = x.reshape(-1, len(y)).T
options = {"progress_bar": False, "n_threads": os.cpu_count()}
start = time.perf_counter()
adelie.cv_grpnet(
    x,
    adelie.glm.gaussian(y),
    n_folds=10,
    min_ratio=grid[-1] / grid[0],
    lmda_path_size=len(grid),
    seed=0,
    **options,
)
fit = adelie.grpnet(x, adelie.glm.gaussian(y), lmda_path=grid, early_exit=False, **options)
seconds = time.perf_counter() - start
np.append(seconds, np.column_stack([fit.intercepts, fit.betas.toarray()])).tofile(folder / "answer")
