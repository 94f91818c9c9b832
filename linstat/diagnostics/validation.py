"""How well a fit predicts rows that it has not seen."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from linstat.core.block import Block, scaled
from linstat.core.errors import LinstatError
from linstat.core.folds import with_folds
from linstat.core.progress import announce
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.diagnostics.evidence import scores
from linstat.diagnostics.evidence.examination import (
    Unanswerable,
    deletions,
    family_of,
    has_outcomes,
    once,
    rows_of,
    sample_of,
)
from linstat.diagnostics.evidence.totals import totals_of
from linstat.diagnostics.wording import counted
from linstat.inference.covariance import classical
from linstat.models.fit import Fit
from linstat.models.lda.fit import LdaFit
from linstat.models.local.fit import LocalFit
from linstat.models.penalised.ridge import RidgeFit
from linstat.models.regression.fit import RegressionFit
from linstat.solvers.linear import inverse_root

FOLDS = 10
MOST_REFITTED = 1_000
MANY = 2_000
"""Observations from which leave-one-out serves for classes. With fewer it biases the ROC curve."""


class HeldOut(NamedTuple):
    """Predictions from the fit, and from fits that have not seen the row (NaN where there is none)."""

    block: Block
    inside: Array
    outside: Array
    method: str


@dataclass(frozen=True, eq=False)
class Validation:
    method: str
    """How rows were held out, as a phrase."""
    scores: pd.DataFrame
    """A row a score, `in_sample` and `out_of_sample`."""
    seen: Array | None = None
    """For events and classes: the weight of each held-out row's outcomes, a column a class."""
    chances: Array | None = None
    """Their predicted probabilities."""
    classes: tuple[str, ...] = ()

    @property
    def roc(self) -> tuple[Array, Array] | None:
        """The false and true positive rates, for two classes."""
        if self.seen is None or self.chances is None or len(self.classes) != 2:
            return None
        return scores.roc(self.seen, self.chances[:, 1])

    @property
    def confusion(self) -> pd.DataFrame | None:
        """Observations by their class and by their likeliest class."""
        if self.seen is None or self.chances is None:
            return None
        counts = np.rint(self.seen.T @ np.eye(len(self.classes))[self.chances.argmax(axis=1)]).astype(int)
        return pd.DataFrame(
            counts, pd.Index(self.classes, name="class"), pd.Index(self.classes, name="predicted")
        )

    @property
    def base_rate(self) -> float | None:
        """The accuracy of always naming the commonest class."""
        return None if self.seen is None else float(self.seen.sum(axis=0).max() / self.seen.sum())


@once
def validate(fit: Fit) -> Validation:
    """Scores in and out of sample: by leave-one-out where that has a closed form, else by ten folds.

    Raises `Unanswerable` where too few rows can be held out.

    >>> import linstat
    >>> fit = linstat.ols("y ~ x", {"x": [1, 2, 3, 4, 5, 6], "y": [3, 5, 4, 8, 9, 8]})
    >>> validate(fit).scores.loc["rmse"].round(2).to_dict()
    {'in_sample': 1.07, 'out_of_sample': 1.56}
    """
    if isinstance(fit, RegressionFit) and not has_outcomes(fit) and not fit.design.roles.cluster:
        return _numeric(
            fit, totals_of(fit).sums["errors"], _leave_one_out(fit.family.is_least_squares), fit.nobs
        )
    block, inside, outside, method = _closed_form(fit) or _by_folds(fit)
    if len(block) < fit.nobs:
        method += f", on a random sample of {len(block):,} observations"
    if getattr(fit, "rule", None) or getattr(fit, "search", None) is not None:
        method += ", with the tuning held at the value that all rows chose"
    if not has_outcomes(fit):
        return _numeric(
            fit, scores.error_sums(family_of(fit), block, inside, outside, block.y[0]), method, len(block)
        )
    classes = fit.design.response.levels or ("non-event", "event")
    inside, outside = (np.column_stack([1 - v, v]) if v.ndim == 1 else v for v in (inside, outside))
    seen = np.column_stack([1 - block.y, block.y]) if len(classes) == 2 else np.eye(len(classes))[block.y]
    known = np.isfinite(outside.sum(axis=1))
    method += _unpredicted(int((~known).sum()), len(known))
    seen, inside, outside = scaled(seen, block.mass)[known], inside[known], outside[known]
    if np.count_nonzero(seen.sum(axis=0)) < 2:
        raise Unanswerable("the rows that can be held out all have one outcome")
    table = {
        "in_sample": scores.class_scores(seen, inside),
        "out_of_sample": scores.class_scores(seen, outside),
    }
    return Validation(method, pd.DataFrame(table), seen, outside, classes)


def _numeric(fit: Fit, sums: Array, method: str, size: int) -> Validation:
    method += _unpredicted(int(sums[-1]), size)
    found = scores.error_scores(sums)
    if family_of(fit).name == "gaussian":
        del found["deviance"]  # it is the square of the RMSE
    return Validation(method, pd.DataFrame(list(found.values()), list(found), ["in_sample", "out_of_sample"]))


def _unpredicted(count: int, size: int) -> str:
    if 2 * count > size:
        raise Unanswerable(
            "most rows cannot be predicted once they are held out, because the other rows then leave a "
            "coefficient undetermined or infinite"
        )
    return f", leaving aside {counted(count, 'observation')} that the others cannot predict" if count else ""


def _leave_one_out(exact: bool) -> str:
    return f"{'' if exact else 'approximate '}leave-one-out cross-validation"


def _closed_form(fit: Fit) -> HeldOut | None:
    block = sample_of(fit)
    if isinstance(fit, LdaFit):
        return HeldOut(block, fit.expected(block), fit.solution.held_out(block), _leave_one_out(True))
    if isinstance(fit, LocalFit):
        block, table = rows_of(fit).whole(), fit.observations()
        outside = block.y - table["held_out"].to_numpy()
        return HeldOut(block, table["fitted"].to_numpy(), outside, _leave_one_out(not fit.robust))
    if isinstance(fit, RidgeFit) and fit.family.is_least_squares:
        fitted, residual, leverage = fit.deletion[1].measures(block)[:, :3].T
        outside = block.y - residual / np.where(leverage < 1 - 1e-10, 1 - leverage, np.nan)
        return HeldOut(block, fitted, outside, _leave_one_out(True))
    if isinstance(fit, RegressionFit) and block.cluster is None and fit.nobs >= MANY:
        deletion, mean = deletions(fit), fit.family.mean
        with np.errstate(invalid="ignore"):
            return HeldOut(
                block, mean(deletion.eta), mean(deletion.eta - deletion.shift), _leave_one_out(False)
            )
    return None


def _by_folds(fit: Fit) -> HeldOut:
    block, cluster = sample_of(fit), fit.design.roles.cluster
    if isinstance(fit, RegressionFit) and cluster in fit.design.references:
        raise Unanswerable(f"each cluster of {cluster} has a coefficient, so a new one cannot be predicted")
    if isinstance(fit, RegressionFit) and len(fit.solution.gamma) > MOST_REFITTED:
        raise Unanswerable(f"it takes {FOLDS} refits, which are limited to {MOST_REFITTED:,} coefficients")
    block = with_folds(Rows.of(block), FOLDS, 0, len(fit.design.response.levels or ()) or 1).whole()
    inside, folds = fit.expected(block), np.unique(np.asarray(block.fold))
    outside = np.full_like(inside, np.nan)
    announce("Cross-validating")
    for fold in folds if len(folds) > 1 else ():
        held = block.fold == fold
        outside[held] = _predicted(fit, Rows.of(block[~held]), block[held])
    whole = ", with clusters kept whole" if block.cluster is not None else ""
    return HeldOut(block, inside, outside, f"{len(folds)}-fold cross-validation{whole}")


def _predicted(fit: Fit, train: Rows, test: Block) -> Array | float:
    """NaN for the rows that the training rows cannot predict; the caller counts them."""
    if isinstance(fit, RegressionFit):
        if (gamma := _nearby_maximum(fit, train)) is not None:
            return replace(fit, solution=replace(fit.solution, gamma=gamma)).expected(test)
        fit = replace(fit, covariance=classical(fit.solution))
    try:
        refit = fit.refit(train)
    except LinstatError:
        return np.nan
    expected = refit.expected(test)
    if isinstance(refit, RegressionFit):
        expected[~refit.solution.model.basis.estimable(test)] = np.nan
    return expected


def _nearby_maximum(fit: RegressionFit, train: Rows) -> Array | None:
    """A few plain Newton steps from the fit spare most folds the full solver. None if they won't do."""
    model, gamma = fit.solution.model, fit.solution.gamma
    if model.firth or model.family.nuisance > model.family.has_dispersion:
        return None
    for _ in range(6):
        loss, score, curvature = model.evaluate(train, gamma, "expected")
        root = None if curvature is None or loss == np.inf else inverse_root(curvature)
        if root is None or (root.diagonal() > 1e3 * fit.solution.root.diagonal()).any():
            return None
        gamma = gamma + root @ (whitened := score @ root)
        if model.family.is_least_squares or whitened @ whitened < 1e-4 * fit.solution.dispersion:
            return gamma
    return None
