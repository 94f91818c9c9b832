"""Are there enough groups, are their effects normal, and is the fit on a boundary or poorly integrated?"""

from collections.abc import Iterator

import numpy as np

from linstat.core.errors import listing
from linstat.core.types import Array
from linstat.design.language.bars import has_bars, with_bars
from linstat.design.language.tokens import quote
from linstat.diagnostics.evidence.examination import EVIDENCE, Unanswerable
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.questions.normality import misplacement, shape, straightness
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import counted, evidence
from linstat.models.mixed.fit import MixedFit
from linstat.models.mixed.notes import edges, laplace_note, simpler_formula

TOO_FEW, FEW = 5, 10
FEW_FOR_Z = 20
"""Without small-sample df, tests of what varies between fewer groups reject too often."""
FEWEST_FOR_SHAPE = 12
RELIABLE = 0.7
"""The share of an effect's variance that its mode must have, for a discrete response not to shape it."""


def few(fit: MixedFit) -> Finding:
    name, count = min(fit.group_counts.items(), key=lambda item: item[1])
    message = f"There are {count:,} groups of {name}"
    message += ", the fewest of any grouping." if len(fit.groups) > 1 else "."
    has_df = fit.covariance.small_sample is not None
    if count >= (FEW if has_df else FEW_FOR_Z):
        return Finding("ok", message)
    message += f" A standard deviation from so few is uncertain by {(2 * count - 2) ** -0.5:.0%} or more."
    if has_df:
        message += " The tests' degrees of freedom allow for that."
    else:
        message += (
            f" Tests of what differs between groups of {name} take it as known, and so reject too often."
        )
    consequence = (TOO_FEW if has_df else FEW) / (count + 0.5)
    if consequence < 1:
        return Finding("note", message, consequence=consequence)
    if not has_df and count >= TOO_FEW and not fit.covariance.is_robust:
        advice = (
            "Report the parametric bootstrap's intervals, and treat p-values near the threshold as "
            "inconclusive."
        )
        return Finding(
            "concern", message, Remedy(advice, Call.of(fit).changed(method="bootstrap")), consequence
        )
    bars = dict.fromkeys(each.term.text for each in fit.components if each.grouping != name)
    fixed = ":".join(f"C({quote(column)})" for column in fit.groups[name].columns)
    advice = f"Unless the aim is to generalise to other groups of {name}, give each an effect of its own."
    return Finding(
        "concern", message, Remedy(advice, _call(fit, with_bars(fit.formula, [fixed, *bars]))), consequence
    )


def singular(fit: MixedFit) -> Finding:
    if not (clauses := edges(fit.design, fit.solution)):
        return Finding("ok", "No variance is zero, and no correlation is ±1.")
    message = (
        f"At the maximum, {listing(clauses)}. The fit is valid, but these rows cannot support all of its "
        f"random terms."
    )
    formula = simpler_formula(fit.design, fit.solution)
    remedy = Remedy("Check whether the simpler model gives the same conclusions.", _call(fit, formula))
    return Finding("note", message, remedy if formula != fit.formula else Remedy(), 0.8)


def _call(fit: MixedFit, formula: str) -> Call:
    """The call for another formula, which may have no random term left."""
    if has_bars(formula):
        return Call.of(fit).changed(formula=formula)
    model = "ols" if fit.family.is_least_squares else "glm"
    return Call.of(fit).changed({"reml": None, "quadrature": None}, model=model, formula=formula)


def approximation(fit: MixedFit) -> Finding | None:
    solution, error = fit.solution, fit.solution.laplace_error
    if solution.nodes > 1:
        return Finding(
            "ok", f"The likelihood was integrated by adaptive quadrature with {solution.nodes} nodes."
        )
    if error is None:
        return None
    if not error.is_material:
        message = "By one step of quadrature, Laplace's approximation moves no estimate materially."
        return Finding("ok", message)
    remedy = Remedy(
        "Check the conclusions by a method that does not rest on it, such as clustered errors in glm."
    )
    if [len(each.names) for each in fit.components] == [1]:
        remedy = Remedy("Let quadrature integrate it.", Call.of(fit).changed({"quadrature": None}))
    consequence = max(error.coefficients / 0.5, abs(error.sd) / 0.1)
    return Finding(severity(consequence), laplace_note(solution), remedy, consequence)


def standardized_effects(fit: MixedFit) -> Iterator[tuple[str, Array]]:
    """Each effect's modes over their own standard deviations, where they say enough of its distribution."""
    for component, covariance in zip(fit.components, fit.solution.covariances, strict=True):
        table = fit.random_effects(component.grouping)
        for name, variance in zip(component.names, covariance.diagonal(), strict=True):
            modes, sd = table.loc[name].to_numpy().T
            seen = variance - sd**2
            if not fit.family.is_least_squares and np.quantile(seen, 0.25) < RELIABLE * variance:
                continue
            if (told := seen > 0.05 * variance).sum() >= FEWEST_FOR_SHAPE and variance > 0:
                scores = modes[told] / np.sqrt(seen[told])
                yield f"{name} in the groups of {component.grouping}", (scores - scores.mean()) / scores.std()


def normality(fit: MixedFit) -> Finding:
    if not (found := dict(standardized_effects(fit))):
        raise Unanswerable(
            f"it needs {FEWEST_FOR_SHAPE} groups with enough rows each to judge the distribution of their "
            "effects"
        )
    tests = {
        name: straightness(np.sort(scores)[:: 1 + len(scores) // 5000]) for name, scores in found.items()
    }
    name = min(tests, key=tests.__getitem__)
    p, scores = min(tests[name] * len(tests), 1), found[name]
    plot = {"name": name, "scores": scores}
    if p >= EVIDENCE:
        message = f"The groups' effects are consistent with a normal distribution ({evidence(p)})."
        if unjudged := sum(len(each.names) for each in fit.components) - len(found):
            message += f" There is too little information to judge {counted(unjudged, 'other effect')}."
        return Finding("ok", message, plot=plot)
    skewness, kurtosis = shape(np.array([(scores**power).sum() for power in range(5)]))
    consequence = max(*misplacement(scores), abs(skewness), kurtosis / 3, -kurtosis)
    message = (
        f"The effects on {name} are not normal (skewness {skewness:z.2f}, excess kurtosis "
        f"{kurtosis:z.2f}; {evidence(p)}). The intervals for their variance, and for a new group, assume "
        f"that they are. The coefficients' intervals depend on it far less."
    )
    advice = "Look at the extreme groups, and for a missing group-level predictor or transformation."
    return Finding(severity(consequence), message, Remedy(advice), consequence, plot=plot)
