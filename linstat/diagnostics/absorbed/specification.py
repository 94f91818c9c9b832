"""Does the formula suit the panel: its curves, its lagged response, and the links among its effects?"""

from dataclasses import replace

import numpy as np

from linstat.core.block import Block
from linstat.core.errors import LinstatError
from linstat.core.layout import Numbers
from linstat.design.language.shifts import shift_named
from linstat.diagnostics.evidence.examination import EVIDENCE, Unanswerable, require_residuals, rows_of
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.questions.clusters import AMPLE
from linstat.diagnostics.remedies import formulas
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import counted, evidence, percent
from linstat.inference.distributions import wald_table
from linstat.models.absorbed.fit import AbsorbedFit
from linstat.models.regression.solving import estimate_on

MOST_SQUARES = 20
MATERIAL_CURVE, MATERIAL_NOISE = 0.3, 0.1
"""What a square adds to the within fit, as a share of that fit's spread and of the residuals'."""
MATERIAL_BIAS = 0.05


def curvature(fit: AbsorbedFit) -> Finding | None:
    """One refit has the square of each number that enters as a straight line alone."""
    design, solution, glimpse = fit.design, fit.solution, rows_of(fit).glimpse(1000)
    lines = [
        (term, own[0].key)
        for term, own in zip(design.terms, design.layout.terms, strict=True)
        if own == (Numbers(own[0].key),)
        and fit.estimate.determined[term.start]
        and len(np.unique(glimpse.columns[own[0].key])) > 2
        and not any(set(term.variables) & set(other.variables) for other in design.terms if other != term)
    ][:MOST_SQUARES]
    if not lines:
        return None
    require_residuals(fit, len(lines) + 4)
    centres = {key: float(np.median(glimpse.columns[key])) for _, key in lines}

    def with_squares(part: Block) -> Block:
        squares = np.column_stack([(part.columns[key] - centre) ** 2 for key, centre in centres.items()])
        return replace(part, columns=part.columns | {"": squares})

    layout = replace(design.layout, terms=(*design.layout.terms, (Numbers("", len(lines)),)))
    wider = replace(design, layout=layout, names=(*design.names, *(f"{key}²" for key in centres)))
    dataset = replace(fit.dataset_of(rows_of(fit).map(with_squares, layout)), design=wider)
    kind = fit.covariance.kind if fit.covariance.is_robust else "HC1"
    if kind == "cluster" and (fit.covariance.groups or 0) < AMPLE:  # plain errors would find too many curves
        kind = "CR2"
    try:
        found = estimate_on(dataset, fit.family, cov=kind, lags=fit.covariance.lags)
    except LinstatError as error:
        raise Unanswerable(f"the refit with squares failed. {error}") from None
    added = slice(len(design.names), None)
    p = wald_table(found.coef, found.se, found.df(found.contrasts), 0.95, found.index)["p"].to_numpy()[added]
    if np.isnan(p).all():
        raise Unanswerable("every square is collinear with the terms and the fixed effects")
    worst = int(np.nanargmin(p))
    term, chance = lines[worst][0], min(p[worst] * len(lines), 1)
    if chance >= EVIDENCE:
        return Finding("ok", f"No square of a numeric term clearly improves the fit, of {len(lines)} tried.")
    gain = abs(found.coef[added][worst]) / np.linalg.norm(found.contrasts[added][worst] @ found.solution.root)
    share = gain / np.hypot(gain, np.sqrt(solution.gamma @ solution.information @ solution.gamma))
    size = min(share / MATERIAL_CURVE, gain / np.sqrt(solution.pearson) / MATERIAL_NOISE)
    message = (
        f"The response is curved in {term.label} ({evidence(chance)}): its square would make up "
        f"{percent(share**2)} of what the terms account for within groups."
    )
    formula = formulas.with_term(design, f"I({formulas.spellings(design)[term]}^2)")
    return Finding(
        severity(size), message, Remedy("Add the square.", Call.of(fit).changed(formula=formula)), size
    )


def lagged_response(fit: AbsorbedFit) -> Finding | None:
    """Nickell's bias, to first order in one over the number of periods."""
    design, unit = fit.design, fit.design.roles.id
    lagged = [
        name
        for name in design.names
        if (shift := shift_named(name))
        and not shift.is_difference
        and shift.steps == 1
        and shift.argument.text == design.response.expression
    ]
    sizes = {each.column: each.size for each in fit.groupings[: len(design.absorbed)]}
    if not lagged or unit not in sizes or not fit.family.is_least_squares or np.isnan(fit.se[lagged[0]]):
        return None
    periods = fit.nobs / sizes[unit]
    bias = (1 + np.clip(fit.coef[lagged[0]], -0.9, 1)) / (periods - 1)
    message = (
        f"With {periods:,.1f} periods for each {unit}, its fixed effect biases the slope of {lagged[0]} "
        f"downwards by roughly {bias:.2g} (Nickell's bias), which is {bias / fit.se[lagged[0]]:,.1f} "
        "standard errors."
    )
    size = min(bias / MATERIAL_BIAS, 2 * bias / fit.se[lagged[0]])
    if size < 0.5:
        return Finding("ok", message)
    advice = (
        "More groups do not reduce it. Take this slope as a lower bound, and that of the fit without the "
        "effects as an upper one. Arellano and Bond's estimator, which linstat lacks, is made for this case."
    )
    return Finding(severity(size), message, Remedy(advice), size)


def links(fit: AbsorbedFit) -> Finding | None:
    if len(fit.design.absorbed) < 2:
        return None
    if fit.redundant_effects:
        return Finding("note", fit.overlap_note, consequence=0.4)
    free = counted(fit.solution.model.absorbed, "free effect")
    return Finding(
        "ok", f"All levels are connected, so any two effects of a factor can be compared ({free})."
    )
