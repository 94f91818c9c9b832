"""Runs the R and statsmodels code that a report prints, in the current folder, and compares its numbers.

Each function gives what is wrong: a number that differs though the page does not say so.
"""

import contextlib
import io
import json
import os
import subprocess
import warnings
from pathlib import Path

import numpy as np

from linstat.reporting.code.translations import translate

TOLERANCE = 2e-4
"""In standard errors, or relative where there are none: less than the page's last digit."""

R_RESULTS = """
results <- function(fit, last) {
  if (is.list(fit) && !is.object(fit))
    return(list(estimates = last[, 1], errors = last[, 2]))
  if (inherits(fit, "fixest"))
    return(list(estimates = fit$coeftable[, 1], errors = fit$coeftable[, 2], p = fit$coeftable[, 4]))
  if (exists(".effects")) return(list(estimates = last$beta, errors = last$SE, p = last$p_Satt))
  if (inherits(fit, "lda")) return(list(fitted = c(t(predict(fit, d)$posterior))))
  if (inherits(fit, "glmnet"))
    return(list(fitted = c(predict(fit, x, type = "response", newoffset = model.offset(frame)))))
  if (is.numeric(fit)) return(list(fitted = unname(fit)))
  if (inherits(fit, c("clm", "zeroinfl", "hurdle"))) {
    table <- if (inherits(fit, "clm")) coef(last) else do.call(rbind, coef(last))
    table <- table[!rownames(table) %in% c("Log(theta)", names(fit$alpha)), , drop = FALSE]
    return(list(estimates = table[, 1], errors = table[, 2], p = table[, 4], loglik = c(logLik(fit))))
  }
  if (inherits(fit, "brmultinom")) {
    found <- list(estimates = c(t(last$coefficients)), errors = c(t(last$standard.errors)))
  } else if (inherits(fit, "multinom")) {
    found <- list(estimates = last[, 1], errors = last[, 2])
  } else if (inherits(last, "coef_test_clubSandwich")) {
    found <- list(estimates = last$beta, errors = last$SE, p = last$p_Satt)
  } else {
    table <- if (inherits(last, "coeftest")) last else coef(last)
    if (inherits(fit, "glmmTMB")) table <- table$cond
    if ("df" %in% colnames(table)) table <- table[, -3, drop = FALSE]
    table <- table[rownames(table) != "Log(scale)", , drop = FALSE]
    found <- list(estimates = table[, 1], errors = table[, 2], p = table[, 4])
  }
  design <- if (inherits(fit, c("merMod", "glmmTMB"))) model.matrix(fit) else model.matrix(terms(fit), d)
  c(lapply(found, unname), list(loglik = as.numeric(logLik(fit)), design = design))
}
last <- source("printed.R", encoding = "UTF-8")$value
writeLines(jsonlite::toJSON(results(fit, last), digits = NA, na = "null"), "printed.json")
"""


class FellShort(Exception):
    """R ended below linstat's maximum, as the page says that it may."""


def script_for(fit, program):
    """The program's script, if the page has one, with the file that it reads in place."""
    export, scripts = translate(fit)
    exec(export, {"fit": fit})
    return scripts[program] if program in scripts and scripts[program].lines else None


def statsmodels_faults(fit):
    if not (script := script_for(fit, "statsmodels")):
        return []
    names = {}
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        exec(script.text, names)
    theirs = names["fit"]
    design = theirs.model.exog
    if fit.design.roles.time:  # the script may have sorted the rows
        design = design[np.argsort(theirs.model.data.row_labels, kind="stable")]
    found = {"estimates": theirs.params, "errors": theirs.bse, "p": theirs.pvalues}
    found = {name: np.asarray(values).T for name, values in found.items()}
    return _faults_by_column(fit, found | {"loglik": theirs.llf}, design, script.differences)


def r_faults(fit, as_told=False):
    """`as_told` allows what the page says of R's own search and digits. If that fell short, it raises."""
    if not (script := script_for(fit, "R")):
        return []
    Path("printed.R").write_text(script.text + "\n", "utf-8")
    Path("driver.R").write_text(R_RESULTS)
    program = os.environ.get("FIXEST_RSCRIPT", "Rscript") if "fixest::" in script.text else "Rscript"
    run = subprocess.run([program, "driver.R"], capture_output=True, text=True, timeout=120)
    if run.returncode:
        return [f"R stopped: {' '.join(run.stderr.split())[:300]}"]
    found = {
        name: np.array(values, float) for name, values in json.loads(Path("printed.json").read_text()).items()
    }
    tolerance = 5e-3 if as_told and "digits" in script.differences else TOLERANCE
    if "fixest::" in script.text and found["estimates"].size == fit.estimate.known.sum():
        # It has an order of its own for interactions, and no design to pair them by.
        keys = fit.solution.beta + 1e-6 * fit.se.fillna(0).to_numpy()
        ranks = keys[fit.estimate.known].argsort().argsort()
        order = np.atleast_1d(found["estimates"] + 1e-6 * found["errors"]).argsort()[ranks]
        found = {name: np.atleast_1d(values)[order] for name, values in found.items()}
    if "design" in found:
        faults = _faults_by_column(fit, found, found.pop("design"), script.differences, tolerance)
    else:
        faults = _faults(fit, found, script.differences, tolerance)
    if faults and as_told and "maximum" in script.differences:
        gap = (fit.loglik if fit.has_likelihood else fit.solution.loglik) - found["loglik"].item()
        if gap > TOLERANCE**2 / 2:
            raise FellShort(f"R's log-likelihood is lower by {gap:.2g}")
    return faults


def _kept(fit):
    return np.setdiff1d(np.arange(len(fit.design.names)), fit.solution.model.bases[0].aliased)


def _faults_by_column(fit, found, design, differences, tolerance=TOLERANCE):
    """Coefficients are paired by the values in their columns, since each program has its own names."""
    block = fit.rows.whole()
    ours = block.matrix()[:, _kept(fit)]
    if block.count is not None:
        ours = np.repeat(ours, block.count.astype(int), axis=0)
    if design.shape != ours.shape:
        return [f"the design is {design.shape}, not {ours.shape}"]
    gaps = np.array(
        [np.abs(design - column[:, None]).max(axis=0) / np.abs(column).max() for column in ours.T]
    )
    if gaps.min(axis=1).max() > 1e-8:
        return ["the design has other columns"]
    for name in {"estimates", "errors", "p"} & set(found):
        if np.size(found[name]) != fit.estimate.known.sum():
            return [f"{np.size(found[name])} {name} for {fit.estimate.known.sum()}"]
        found[name] = np.reshape(found[name], (-1, ours.shape[1]))[:, gaps.argmin(axis=1)].ravel()
    return _faults(fit, found, differences, tolerance)


def _faults(fit, theirs, differences, tolerance):
    if "fitted" in theirs:
        fitted = fit.probabilities() if fit.design.response.kind == "classes" else fit.predict()
        if fit.design.response.kind == "event":
            fitted = fit.probabilities().iloc[:, 1]
        fitted = fitted.to_numpy(float).ravel()
        ours = {"fitted": (fitted, max(fitted.std(), 1e-3 * np.abs(fitted).max()))}
    else:
        table = fit.coefficients()
        estimates, errors, p = table[["estimate", "se", "p"]].to_numpy()[fit.estimate.known].T
        ours = {"estimates": (estimates, errors), "errors": (errors, errors), "p": (p, 1)}
        ours["loglik"] = (fit.loglik, 10)
    excused = {"fitted": "estimates", "p": "errors"}
    faults = []
    for name, (values, scale) in ours.items():
        if name not in theirs or "estimates" in differences or excused.get(name, name) in differences:
            continue
        if np.size(theirs[name]) != np.size(values):
            faults.append(f"{name}: {np.size(theirs[name])} values for {np.size(values)}")
            continue
        with np.errstate(all="ignore"):
            gaps = np.abs(np.nan_to_num(theirs[name], nan=np.inf) - values) / scale
        if (gap := np.max(gaps, where=np.isfinite(values) & (scale > 0), initial=0)) > tolerance:
            faults.append(f"{name}: off by {gap:.2g}")
    return faults
