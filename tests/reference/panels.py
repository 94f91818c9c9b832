"""Writes panels.csv: a simulated, unbalanced panel with gaps, singletons and firms whose counts are all 0."""

import numpy as np
import pandas as pd

rng = np.random.default_rng(18)
table = pd.DataFrame(
    [(firm, year) for firm in range(40) for year in range(2001, 2009)], columns=["firm", "year"]
)
table = table[(rng.random(len(table)) < 0.8) & ((table["firm"] > 1) | (table["year"] == 2003))]
firm, year, n = rng.normal(size=40)[table["firm"]], rng.normal(size=8)[table["year"] - 2001], len(table)
table["region"] = np.array(list("abcdefgh"))[table["firm"] % 8]
table["shift"] = rng.choice(["day", "evening", "night"], n)
table["x"] = firm + rng.normal(size=n)
table["z"] = year + rng.normal(size=n)
table["w"] = rng.uniform(0.5, 3, n)
table["y"] = table["x"] - table["z"] / 2 + 2 * firm + year + rng.normal(size=n) * (1 + np.abs(firm))
table["k"] = rng.poisson(np.exp(0.3 * table["x"] + firm + year / 3)) * (table["firm"] % 13 != 5)
table.sample(frac=1, random_state=1).round(3).to_csv("panels.csv", index=False)
