"""The table of clusters.R, with the same derived columns, and the values that it wrote."""

import json
from pathlib import Path

import pandas as pd
from scipy.special import expit

FOLDER = Path(__file__).parent
R = json.loads((FOLDER / "clusters.json").read_text())
FIXEST = json.loads((FOLDER / "panels.json").read_text())
DATA = pd.read_csv(FOLDER / "panels.csv").assign(
    b=lambda d: 1.0 * (d.y > 0),
    share=lambda d: expit(d.y / 3),
    flow=lambda d: d.k * d.w,
    trials=lambda d: d.k + d.firm % 5 + 1,
    risk=lambda d: 1.0 * ((d.firm * 7 + d.year * 13) % 20 < 5 + 3 * (d.x > 0)),
    size=lambda d: 1 + d.firm % 8,
    seen=lambda d: d.y.clip(lower=0),
)
