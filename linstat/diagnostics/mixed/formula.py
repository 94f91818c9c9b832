"""Does the formula lack a curve, a random slope, or a distinction between groups and rows?"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy import special

from linstat.core.layout import Layout
from linstat.core.types import Array
from linstat.design.design import Term
from linstat.design.language.bars import bar_text, with_bars
from linstat.design.language.tokens import quote
from linstat.diagnostics.evidence.examination import EVIDENCE, numeric_columns
from linstat.diagnostics.evidence.smoothing import standardized
from linstat.diagnostics.finding import Finding, Remedy, severity
from linstat.diagnostics.mixed.examination import Examined, examined
from linstat.diagnostics.questions.nonlinearity import MATERIAL_SHIFT
from linstat.diagnostics.remedies import formulas
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import evidence, ratio_size
from linstat.models.mixed.comparison import likelihood_ratio
from linstat.models.mixed.fit import MixedFit
from linstat.models.text import number

MOST_TERMS = 12
MOST_COLUMNS = 3
"""Of a term whose slopes are tried at random."""
PROMISING = 0.2
"""A screening p-value, allowing for the search, below which a refit is worth its time."""


def _main_effects(found: Examined) -> Iterator[tuple[Term, str, Array]]:
    """The narrow terms of one variable, each with its spelling and its standardized columns."""
    design, block = found.fit.design, found.block
    if any(variable.width > 1 for variable in design.variables.values()):
        return  # a matrix cannot be given to a refit
    texts, count = formulas.spellings(design), 0
    for term, product in zip(design.terms, design.layout.terms, strict=True):
        is_narrow = len(term.variables) == 1 and term.stop - term.start <= MOST_COLUMNS
        if (
            is_narrow
            and found.fit.estimate.determined[term.span].all()
            and (count := count + 1) <= MOST_TERMS
        ):
            columns = Layout(False, (product,)).matrix(block.columns, len(block))
            yield term, texts[term], np.apply_along_axis(standardized, 0, columns)


def _group_means(found: Examined, grouping: str, values: Array, weight: Array | None) -> Array:
    codes = found.block.groups[grouping]
    weight = np.ones(len(codes)) if weight is None else weight
    return np.asarray((np.bincount(codes, values * weight) / np.bincount(codes, weight).clip(1e-300))[codes])


def _added_test(larger: MixedFit, smaller: MixedFit) -> tuple[float, list[str]]:
    """The p-value of the coefficients that a refit has gained, and their names."""
    names = [name for name in larger.coef.dropna().index if name not in smaller.design.names]
    return (float(larger.test([f"{quote(name)} = 0" for name in names])["p"]) if names else 1.0), names


def curves(fit: MixedFit) -> Finding | None:
    if not fit.design.terms:
        return None
    found = examined(fit)
    mains, numbers = list(_main_effects(found)), numeric_columns(found.fit, found.block)
    tried = {
        f"I({text}^2)": (f"The relation with {term.label} is curved", columns**2)
        for term, text, columns in mains
        if term.variables[0] in numbers and columns.shape[1] == 1 and "^" not in text
    }
    for (a, left, x), (b, right, z) in combinations(mains[:6], 2):
        if a.variables != b.variables:
            products = (x[:, :, None] * z[:, None]).reshape(len(x), -1)
            tried[f"{left}:{right}"] = f"The association with {a.label} depends on {b.label}", products
    gains = {mend: found.gain(columns) for mend, (_, columns) in tried.items()}
    if not (gains := {mend: each for mend, each in gains.items() if each[1]}):
        return Finding("ok", f"The formula leaves no square or interaction to try.{found.scope}")
    mend = max(gains, key=lambda mend: gains[mend][0] - 4 * gains[mend][1])
    (gain, df), formula = gains[mend], formulas.with_term(fit.design, mend)
    if (p := special.chdtrc(df, gain) * len(gains)) < EVIDENCE:
        p = _added_test(larger := found.refitted(formula), found.fit)[0] * len(gains)
    if not p < EVIDENCE:
        message = f"No square or interaction clearly improves the fit, of {len(gains):,} tried."
        return Finding("ok", message + found.scope)
    moves = larger.solution.predictor(larger.rows.whole(), False) - found.fit.solution.predictor(
        found.block, False
    )
    shift = float(moves.std() / np.sqrt(larger.solution.variance))
    units = "residual standard deviations" if fit.family.has_dispersion else f"on the {fit.link} scale"
    size = shift / MATERIAL_SHIFT * (2 if fit.family.is_count else 1)
    message = (
        f"{tried[mend][0]} ({evidence(p)}): {mend} moves the fitted values by typically {shift:,.2f} {units}."
    )
    if size < 1:
        message += " That is too little to matter for most uses."
    remedy = Remedy(f"Refit with {mend}.", Call.of(fit).changed(formula=formula))
    return Finding(severity(size), message + found.scope, remedy, size)


def slopes(fit: MixedFit) -> Finding:
    found, screened = examined(fit), {}
    small = found.fit
    for name in small.groups:
        present = {
            term.label for each in small.components if each.grouping == name for term in each.term.terms
        }
        for term, text, columns in _main_effects(found):
            if term.label not in present and (z := _slope_variation(found, name, columns)) is not None:
                screened[name, term, text] = z
    if not screened:
        message = "No fixed term varies within groups without having a random slope there."
        return Finding("ok", message + found.scope)
    (name, term, text), z = max(screened.items(), key=lambda item: item[1])
    clear = Finding(
        "ok", f"No slope clearly differs between groups, of {len(screened):,} tried.{found.scope}"
    )
    if special.ndtr(-z) * len(screened) > PROMISING:
        return clear
    larger = found.refitted(formula := _with_slope(fit, name, text))
    alike = small if small.solution.nodes == 1 else found.refitted(small.formula)
    if not (p := likelihood_ratio(alike, larger)[0].p * len(screened)) < EVIDENCE:
        return clear
    ratios = (larger.se / alike.se)[list(fit.design.names[term.span])]
    message = (
        f"The association with {term.label} differs between groups of {name} ({evidence(p)}). With a random "
        f"slope, the standard error of {ratios.idxmax()} is {ratios.max():,.2f} times the present one."
    )
    size = ratio_size(max(ratios.max(), 1))
    remedy = Remedy(f"Let it vary by {name}.", Call.of(fit).changed({"quadrature": None}, formula=formula))
    return Finding(severity(size), message + found.scope, remedy, size)


def _slope_variation(found: Examined, grouping: str, columns: Array) -> float | None:
    """A z score for how the groups' own residual slopes vary. None if they have no slopes."""
    codes, scores = found.block.groups[grouping], []
    for column in columns.T:
        within = column - _group_means(found, grouping, column, found.weight)
        chance = np.bincount(codes, found.weight * within**2 * (1 - found.deletion.leverage / 2))
        if np.count_nonzero(chance > 1e-8 * found.weight.mean()) >= 3 and np.bincount(codes).mean() > 2:
            seen = np.bincount(codes, found.score * within) ** 2 / found.fit.solution.variance
            scores.append(float((seen - chance).sum() / np.sqrt(2 * chance @ chance)))
    return max(scores, default=None)


def _with_slope(fit: MixedFit, grouping: str, slope: str) -> str:
    first = next(each.term for each in fit.components if each.grouping == grouping)
    effects = " + ".join([*(() if first.layout.intercept else ("0",)), *first.written, slope])
    widened = bar_text(effects, first.grouping, first.correlated)
    return with_bars(fit.formula, [widened if term is first else term.text for term in fit.design.random])


def within_and_between(fit: MixedFit) -> Finding:
    """Mundlak's test: a term's group mean, added to the model, has the difference of the two slopes."""
    found, screened = examined(fit), {}
    small, block = found.fit, found.block
    for name in small.groups:
        for term, _, columns in _main_effects(found):
            means = _group_means(found, name, columns[:, 0], block.count)
            if (
                columns.shape[1] == 1
                and 0.01 < means.var() < 0.99
                and (added := found.gain(means[:, None]))[1]
            ):
                screened[name, term] = added[0]
    if not screened:
        return Finding(
            "ok", f"No term of one column varies both within groups and between them.{found.scope}"
        )
    (name, term), gain = max(screened.items(), key=lambda item: item[1])
    if (p := special.chdtrc(1, gain) * len(screened)) < PROMISING:
        column, mean = fit.design.names[term.start], "group mean"
        means = _group_means(found, name, block.matrix()[:, term.start], block.count)
        larger = found.refitted(formulas.with_term(fit.design, quote(mean)), {mean: means})
        row = larger.coefficients().loc[mean]
        df = row.get("df", max(small.group_counts[name] - 3, 1))  # a z test would reject too often
        p = 2 * special.stdtr(df, -abs(row["statistic"])) * len(screened)
    if not p < EVIDENCE:
        message = (
            f"No slope within groups clearly differs from that between them, of {len(screened):,} tried."
        )
        return Finding("ok", message + found.scope)
    within, between = larger.coef[column], larger.coef[column] + larger.coef[mean]
    shift = abs(within - small.coef[column]) / small.se[column]
    message = (
        f"The slope of {column} is {number(within, 3)} within groups of {name}, and {number(between, 3)} "
        f"between them ({evidence(p)}). The reported {number(small.coef[column], 3)} is a blend of the two, "
        f"{shift:,.1f} standard errors from the first."
    )
    advice = (
        f"Add a column with the mean of {column} in each group of {name}, as a fixed term. The coefficient "
        f"of {column} is then its slope within groups, which nothing that is constant in a group can "
        f"confound."
    )
    return Finding(severity(2 * shift), message + found.scope, Remedy(advice), 2 * shift)
