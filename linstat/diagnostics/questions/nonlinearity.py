"""Does the formula miss a curve or an interaction?"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from linstat.core.compact import LARGE
from linstat.core.system.threads import stream_on_threads
from linstat.diagnostics.evidence.additions import Addition, Working, separates
from linstat.diagnostics.evidence.candidates import Candidate, candidates
from linstat.diagnostics.evidence.examination import (
    EVIDENCE,
    Unanswerable,
    has_outcomes,
    numeric_columns,
    require_residuals,
    sample_of,
    sampling,
)
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.remedies import formulas
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import Move, evidence, percent, slopes
from linstat.models.regression.fit import RegressionFit

MOST_CONFIRMED = 8
MATERIAL_SHIFT = 0.2
"""In residual standard deviations, or in log-odds. Half of it is material for the log of a count."""


def ask(fit: RegressionFit) -> Finding | None:
    block = sample_of(fit)
    if not fit.design.terms:
        return None
    require_residuals(fit, 4)
    working, tried = Working.of(fit), 0
    found: list[tuple[float, Candidate, Addition]] = []
    for batch in _additions(working, candidates(fit, block)):
        for candidate, addition in batch:
            if addition:
                tried += 1
                found.append((_merit(working, candidate, addition), candidate, addition))
        found = sorted(found, key=lambda entry: -entry[0])[:MOST_CONFIRMED]
    if not tried:
        if any(len(np.unique(x)) > 2 for x in numeric_columns(fit, block).values()):
            raise Unanswerable("the formula is already as flexible as these rows allow")
        return Finding("ok", f"No predictor has enough distinct values for a curve.{sampling(fit)}")
    tested = [(min(working.confirmed(addition) * tried, 1), c, addition) for _, c, addition in found]
    p, candidate, addition = next((entry for entry in tested if entry[0] < EVIDENCE), tested[0])
    size, effect, moves = _effect(working, candidate, addition)
    plot = {"variables": candidate.variables}
    if p >= EVIDENCE:
        message = f"No curve or interaction clearly improves the fit, of {tried:,} tried."
        message += (
            f" The nearest is {candidate.mend} ({evidence(p)}, adjusted for the search)." if p < 0.2 else ""
        )
        return Finding("ok", message + sampling(fit), plot=plot)
    message = f"{candidate.fault} ({evidence(p)}): {candidate.mend} {effect}."
    message += " That is too little to matter for most uses." if size < 1 else ""
    return Finding(
        severity(size),
        message + sampling(fit),
        _remedy(fit, candidate, addition),
        size,
        plot=plot,
        moves=moves,
    )


def _additions(
    working: Working, waiting: Iterator[Candidate]
) -> Iterator[list[tuple[Candidate, Addition | None]]]:
    """What each would add, in batches. Threads pay only for a model of many coefficients."""
    together = 1 + min(working.panel.width // 20, 40) // working.fit.family.predictors**2

    def of(batch: list[Candidate]) -> list[tuple[Candidate, Addition | None]]:
        return list(zip(batch, working.add_each([each.columns for each in batch]), strict=True))

    batches = iter(lambda: list(islice(waiting, together)), [])
    return stream_on_threads(of, batches) if len(working.bread) > LARGE else map(of, batches)


def _merit(working: Working, candidate: Candidate, addition: Addition) -> float:
    """The gain in fit, less a price for each new coefficient, so that the simplest mend wins."""
    gain, df = addition.gain, addition.df
    if candidate.replaces is not None:  # dropping the old column gives back its Wald statistic
        solution = working.fit.solution
        row = solution.model.to_design[candidate.replaces]
        variance = row @ working.bread @ row + np.sum((row @ addition.along) ** 2)
        gain, df = gain - (row @ (solution.gamma + addition.moves)) ** 2 / variance, 0
    if working.fit.family.has_dispersion:
        return -len(working.score) * np.log(max(1 - gain / working.square, 1e-14)) - 4 * df
    return gain / working.dispersion() - 4 * df


def _effect(
    working: Working, candidate: Candidate, addition: Addition
) -> tuple[float, str, tuple[Move, ...]]:
    """How far the mend moves the fitted values, and the other coefficient that it moves most."""
    fit, gain = working.fit, addition.gain
    if fit.family.has_dispersion:
        shift = np.sqrt(gain / len(working.score) / working.dispersion(gain, addition.df))
        size = shift / MATERIAL_SHIFT
        words = f"typically moves the fitted values by {shift:,.2f} residual standard deviations"
        words = "leaves almost no residual" if shift > 100 else words
    else:
        shift = np.sqrt(gain / np.einsum("naa->", working.weight))
        size = shift / MATERIAL_SHIFT * (1 if has_outcomes(fit) else 2)
        what = "odds" if fit.family.link == "logit" else "risks" if has_outcomes(fit) else "means"
        words = f"typically moves the fitted {what} by {percent(np.expm1(min(shift, 5)))}"
    others = slopes(fit).reshape(fit.family.predictors, -1).copy()
    others[:, : fit.design.layout.intercept] = False
    for term in fit.design.terms:
        others[:, term.span] &= not {*term.variables} & {v.partition("[")[0] for v in candidate.variables}
    moves = fit.solution.model.to_design @ addition.moves
    errors = np.nan_to_num(np.abs(moves) / fit.estimate.se) * others.ravel()
    if candidate.variables and candidate.replaces is None and not sampling(fit) and errors.max() >= 1:
        worst, about = int(errors.argmax()), "" if fit.family.is_least_squares else "roughly"
        move = Move.of(fit.estimate, worst, (fit.estimate.coef + moves)[worst], about)
        return min(float(size), 100), f"{words}, and takes {move}", (move,)
    return min(float(size), 100), words, ()


def _remedy(fit: RegressionFit, candidate: Candidate, addition: Addition) -> Remedy:
    call = Call.of(fit)
    if candidate.formula:
        advice, call = f"Refit with {candidate.mend}", call.changed(formula=candidate.formula())
        if not separates(fit, candidate.columns):
            return Remedy(f"{advice}.", call)
        if fit.family.has_dispersion or fit.family.has_edge:  # these take no penalty
            return Remedy(
                f"With {candidate.mend} some rows or all are fitted exactly, which leaves no estimate. "
                "Check that no predictor is computed from the response."
            )
        advice += ". It predicts some outcomes perfectly, so the fit needs a penalty."
        return Remedy(advice, call.changed({"firth": True}))
    if candidate.variables:
        return Remedy(f"Add {candidate.mend} to the matrix as a column, and refit.")
    convex = (addition.whiten @ addition.step)[0] > 0
    if convex and (logged := formulas.logged_response(fit)):
        return Remedy(
            "Model the log of the response, on which effects multiply.", call.changed(formula=logged)
        )
    return Remedy(
        "Try another scale for the response, another link, or interactions among the main predictors."
    )
