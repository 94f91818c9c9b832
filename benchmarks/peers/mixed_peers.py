"""Prints a peer's best time and its coefficients: PEER FILE FORMULA FAMILY."""

import json
import re
import sys
import time

import numpy as np
import pandas as pd

peer, file, formula, family = sys.argv[1:]
data = pd.read_csv(file)
bars = re.findall(r"\((.*?) \| (\w+)\)", formula)
fixed = formula.partition(" + (")[0]


def lme_python():
    import lme_python
    import polars as pl

    frame = pl.from_pandas(data.astype({group: str for _, group in bars}))
    return lambda: lme_python.lmer(formula, data=frame, reml=True).coefficients


def mixedlm():
    import mixedlm

    def fit():
        found = mixedlm.lmer(formula, data)
        found.vcov()
        return list(found.fixef().values())

    return fit


def mixedlm_rs():
    import mixedlm_rs

    ((effects, group),) = bars

    def fit():
        found = mixedlm_rs.mixedlm(fixed, data, groups=data[group], re_formula=f"~{effects}").fit()
        return found.fe_params[: len(found.bse_fe)]

    return fit


def gpboost():
    import gpboost

    response, right = fixed.split(" ~ ")
    columns = pd.get_dummies(data[right.split(" + ")], drop_first=True).to_numpy(float)
    columns, groups = np.column_stack([np.ones(len(data)), columns]), data[[group for _, group in bars]]

    def fit():
        model = gpboost.GPModel(group_data=groups, likelihood="bernoulli_logit")
        model.fit(y=data[response].to_numpy(float), X=columns)
        return np.asarray(model.get_coef(std_err=True))[0]

    return fit


fit = {"lme-python": lme_python, "mixedlm": mixedlm, "mixedlm-rs": mixedlm_rs, "GPBoost": gpboost}[peer]()
times = []
while len(times) < 10 and sum(times) < 1.5:
    start = time.perf_counter()
    coef = fit()
    times.append(time.perf_counter() - start)
print(json.dumps([min(times), *map(float, coef)]))
