"""How well a fit predicts rows that it has not seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import Unanswerable, family_of, has_outcomes, once
from linstat.diagnostics.evidence.folds import FOLDS, by_folds
from linstat.diagnostics.evidence.left_out import HeldOut, leave_one_out
from linstat.diagnostics.evidence.totals import paired_errors, totals_of
from linstat.diagnostics.wording import counted
from linstat.inference.scores import Forecast, by_class, error_scores
from linstat.models.abilities import has_fixed_effects, has_glm_residuals
from linstat.models.catalogue import located
from linstat.models.fit import Fit


@dataclass(frozen=True, eq=False)
class Validation:
    method: str
    """How rows were held out, as a phrase."""
    scores: pd.DataFrame
    """A row a score, `in_sample` and `out_of_sample`."""
    forecast: Forecast | None = None
    """For events and classes: the held-out probabilities."""


@once
def validate(fit: Fit) -> Validation:
    """Scores in and out of sample: by leave-one-out where that has a closed form, else by ten folds.

    Raises `Unanswerable` where too few rows can be held out.

    >>> import linstat
    >>> fit = linstat.ols("y ~ x", {"x": [1, 2, 3, 4, 5, 6], "y": [3, 5, 4, 8, 9, 8]})
    >>> validate(fit).scores.loc["rmse"].round(2).to_dict()
    {'in_sample': 1.07, 'out_of_sample': 1.56}
    """
    if not fit.predicts_response:
        raise Unanswerable("the model predicts its parameters, and the first is not the response's mean")
    if has_fixed_effects(fit):
        raise Unanswerable("a group that is held out has no fixed effect to predict it with")
    if has_glm_residuals(fit) and not has_outcomes(fit) and not fit.design.roles.cluster:
        return _of_numbers(fit, totals_of(fit).sums, leave_one_out(fit.family.is_least_squares), fit.nobs)
    block, inside, outside, method, ranking = _held_out(fit)
    if len(block) < fit.nobs:
        method += f", on a random sample of {len(block):,} observations"
    if fit.is_tuned:
        method += ", with the tuning chosen once on all rows"
    if not has_outcomes(fit):
        sums = paired_errors(family_of(fit), block, inside, outside, block.y[0])
        return _of_numbers(fit, sums, method, len(block))
    assert ranking is not None
    known = np.isfinite(by_class(outside + ranking).sum(axis=1))
    method += _unpredicted(int((~known).sum()), len(known))
    block, levels = block[known], fit.design.response.levels
    forecast = Forecast.of(block, levels, outside[known], ranking[known])
    if np.count_nonzero(forecast.prevalence) < 2:
        raise Unanswerable("the rows that can be held out all have one outcome")
    in_sample = Forecast.of(block, levels, inside[known]).scores()
    scores = pd.DataFrame({"in_sample": in_sample, "out_of_sample": forecast.scores()})
    return Validation(method, scores, forecast)


def _held_out(fit: Fit) -> HeldOut:
    exact: HeldOut | None = located("diagnostics", fit.spec.left_out)(fit) if fit.spec.left_out else None
    if exact is None:
        return by_folds(fit)
    if not has_outcomes(fit) or exact.ranking is not None:
        return exact
    # Leaving out one row at a time never shows how a single fit would order two of them.
    method = exact.method
    if len(fit.design.response.levels or ()) == 2:
        method += f" ({FOLDS} folds for the ROC curve)"
    return exact._replace(method=method, ranking=by_folds(fit).ranking)


def _of_numbers(fit: Fit, sums: dict[str, Array], method: str, size: int) -> Validation:
    method += _unpredicted(int(sums["unpredicted"]), size)
    inside, outside = map(error_scores, sums["errors"])
    scores = pd.DataFrame({"in_sample": inside, "out_of_sample": outside})
    if family_of(fit).is_least_squares:
        scores = scores.drop("deviance")  # it is the square of the RMSE
    return Validation(method, scores)


def _unpredicted(count: int, size: int) -> str:
    if 2 * count > size:
        raise Unanswerable(
            "most rows cannot be predicted once they are held out, because the other rows then leave a "
            "coefficient undetermined or infinite"
        )
    return f", leaving aside {counted(count, 'observation')} that the others cannot predict" if count else ""
