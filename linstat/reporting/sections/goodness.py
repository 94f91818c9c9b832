"""The Fit section: the likelihood and its criteria, tests of terms, and the solver's path."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from linstat.core.block import product, scaled
from linstat.core.errors import ConvergenceError
from linstat.models.abilities import (
    has_estimate,
    has_fixed_effects,
    has_glm_residuals,
    has_random_effects,
    has_typed_density,
)
from linstat.models.fit import Fit
from linstat.models.parametric import ParametricFit
from linstat.reporting.content import Cell, Column, Content, Figure, Number, Panel, Paragraph, Row, Table
from linstat.reporting.figures import marks
from linstat.reporting.prose.numbers import brief, counted, fixed, p_clause, percent, significant
from linstat.reporting.prose.wording import SOLVERS
from linstat.reporting.sections.coefficients import work_of_fit
from linstat.reporting.study import Study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_STEPS = 12

STATISTICS = {
    "nobs": ("Observations", ""),
    "effective_nobs": ("Effective sample size", "Kish's: the equivalent number of equally weighted rows"),
    "parameters": ("Parameters", "Everything estimated, any dispersion included"),
    "effective_df": ("Effective df", "The equivalent number of coefficients"),
    "loglik": ("Log-likelihood", "At the estimates, with its constants"),
    "null_loglik": ("Null log-likelihood", "Of the model with no predictors"),
    "aic": ("AIC", "Lower is better, among models of the same rows"),
    "bic": ("BIC", "The same, with a larger penalty on parameters"),
    "deviance": ("Deviance", ""),
    "r2": ("R²", "The share of the variance that is accounted for"),
    "adj_r2": ("Adjusted R²", "The same, allowing for the number of terms"),
    "icc": ("Intraclass correlation", "The groups' share of the variance not explained by fixed terms"),
    "marginal_r2": ("Marginal R²", "The share of the variance that the fixed terms account for"),
    "conditional_r2": ("Conditional R²", "The share that they and the groups' effects account for"),
    "within_r2": ("Within R²", "The share of the within-group variance that the terms explain"),
    "pseudo_r2": ("McFadden's R²", "One minus the ratio of the two log-likelihoods"),
    "sigma": ("Residual SD", "The typical size of an error"),
    "dispersion": ("Dispersion", "Pearson's estimate, which scales the variance"),
    "alpha": ("Overdispersion α", "The variance is μ + αμ²; at zero it is Poisson"),
}
"""The entries of `statistics()` that the table shows, each with its name and its meaning."""
UNCENTRED = {
    "r2": ("Uncentred R²", "Of the variation about zero, not the mean, since there is no intercept"),
    "adj_r2": ("Adjusted uncentred R²", STATISTICS["adj_r2"][1]),
}


def statistic(key: str, value: float) -> Number:
    """An entry of `statistics()` with the digits that suit it."""
    if key in ("loglik", "null_loglik", "aic", "bic"):
        return Number(value, fixed(value, 1))
    if key == "effective_nobs":
        return Number(value, fixed(value, 0))
    if key in ("nobs", "parameters", "effective_df"):
        return Number(value, fixed(value, 2 if value % 1 else 0))
    return Number(value, fixed(value, 3 if value < 0.9995 else 5) if "r2" in key else significant(value, 4))


def all_statistics(study: Study[Fit]) -> dict[str, float]:
    return study.fit.statistics().to_dict()


def explained(study: Study[Fit]) -> str:
    """A sentence on how much the model accounts for, if it has such a measure."""
    values = study.once(all_statistics)
    if not study.fit.design.terms:
        return ""
    if np.isfinite(values.get("r2", np.nan)):
        share = percent(values["r2"])
        if np.isfinite(values.get("within_r2", np.nan)):
            within = f"the terms for {percent(values['within_r2'])} of the variation within groups"
            return f"It accounts for {share} of the variation in {study.outcome}, and {within}."
        if not study.fit.spans_constant:
            return f"With no intercept, it accounts for {share} of {study.outcome}'s variation about zero."
        return f"It accounts for {share} of the variation in {study.outcome}."
    if "marginal_r2" in values:
        latent = "" if study.fit.link == "identity" else f", on the {study.fit.link} scale"
        return (
            f"The fixed terms account for {percent(values['marginal_r2'])} of the variation in "
            f"{study.outcome}{latent}, and with the groups' effects {percent(values['conditional_r2'])}."
        )
    return f"McFadden's R² is {fixed(values['pseudo_r2'], 3)}." if "pseudo_r2" in values else ""


def baseline(study: Study[Fit]) -> str:
    """What the overall test sets the model against."""
    return "one with the fixed effects alone" if has_fixed_effects(study.fit) else "one with no predictors"


def overall_test(study: Study[Fit]) -> str:
    """As in "F(3, 338) = 405.7, p < 0.001"; empty if there is no such test."""
    fit, values = study.fit, study.once(all_statistics)
    if not has_estimate(fit) or np.isnan(values["p"]):
        return ""
    df = values.get("denominator_df", fit.covariance.df)
    name = (
        f"χ²({values['df']:.0f})" if df == np.inf else f"F({values['df']:.0f}, {df:.{1 if df % 1 else 0}f})"
    )
    wald = (
        "Wald " if fit.covariance.is_robust or fit.solution.model.firth or not has_glm_residuals(fit) else ""
    )
    if has_fixed_effects(fit) and not fit.family.is_least_squares:
        wald = "Wald "
    return f"{wald}{name} = {significant(values['statistic'], 4)}, {p_clause(values['p'])}"


def criteria(study: Study[Fit]) -> Iterator[Content]:
    fit, values = study.fit, study.once(all_statistics)
    if test := overall_test(study):
        verdict = "fits better than" if values["p"] < 1 - study.level else "is not clearly better than"
        yield Paragraph(f"The model {verdict} {baseline(study)}: {test}. {explained(study)}")
    meanings = {"deviance": "The residual sum of squares" if "r2" in values else "Lack of fit"}
    if "residual_df" in values:
        meanings["deviance"] += f", on {brief(values['residual_df'], 3)} df"
    if fit.design.roles.trials:
        meanings["pseudo_r2"] = "One minus the ratio of the two log-likelihoods, with a row for each trial"
    if fit.design.roles.weights and not fit.has_sampling_weights:
        meanings["sigma"] = "The typical size of an error of weight 1"
    if has_random_effects(fit) and fit.solution.reml:
        meanings["loglik"] = "REML; comparable only between models with the same fixed terms"
    if has_typed_density(fit) and not fit.family.integral.is_complete:
        meanings["loglik"] = "At the estimates, with only the terms that were given"
    entries = STATISTICS if fit.spans_constant else STATISTICS | UNCENTRED
    rows: list[list[Cell]] = [
        [name, statistic(key, values[key]), meanings.get(key, meaning)]
        for key, (name, meaning) in entries.items()
        if not np.isnan(values.get(key, np.nan))
    ]
    if has_glm_residuals(fit) and fit.family.is_count:
        solution = fit.solution
        ratio = solution.pearson / solution.residual_df if solution.residual_df else np.nan
        rows.append(["Pearson χ² / df", statistic("", ratio), "Near 1 if the counts vary as the model says"])
    if fit.design.response.kind == "event" and has_glm_residuals(fit) and values["df"]:
        rows.append(_events_per_parameter(study, values["df"]))
    note = ""
    if fit.models_predictors:
        note = f"The likelihood is {fit.likelihood_kind}, so its AIC is not comparable with a regression's."
    yield Table(
        "fit",
        "Measures of fit",
        [Column("Measure", "text"), Column("Value"), Column("Meaning", "text")],
        rows,
        note,
    )


def _events_per_parameter(study: Study[Fit], df: float) -> list[Cell]:
    events, rest = study.rows.sum(
        lambda block: scaled(np.column_stack([block.y, 1 - block.y]), product(block.count, block.trials)).sum(
            axis=0
        )
    )
    rarer = f"{min(events, rest):,.0f} {'events' if events <= rest else 'non-events'}"
    value = min(events, rest) / df
    return [
        "Events per parameter",
        Number(value, fixed(value, 1)),
        f"{rarer} for {counted(int(df), 'slope')}",
    ]


def terms(study: Study[ParametricFit]) -> Iterator[Content]:
    fit, design = study.fit, study.fit.design
    if not design.terms or fit.solution.is_exact:
        return
    if len(design.terms) * len(fit.solution.gamma) ** 2 > 5e8:
        yield Paragraph("Tests of whole terms are left out at this size; anova() gives them.", "aside")
        return
    refits = not (fit.family.is_least_squares or fit.covariance.is_robust)
    why = ""
    if refits and not fit.estimate.wald_only and not study.affords(work_of_fit(study), 4 * len(design.terms)):
        why = " Likelihood-ratio tests take a refit for each term at this size; anova() gives them."
    try:
        frame = fit.anova(2, "wald" if why else None)
    except ConvergenceError:
        frame, why = fit.anova(2, "wald"), " A refit for the likelihood-ratio tests did not converge."
    squares = "sum_sq" in frame
    columns = {"df": Column("df", "count")} | ({"sum_sq": Column("Sum of squares")} if squares else {})
    if "denominator_df" in frame:
        columns["denominator_df"] = Column("Denominator df", decimals=1)
    if "denominator_df" in frame:
        columns["denominator_df"] = Column("Denominator df", decimals=1)
    columns |= {
        "statistic": Column("χ²" if fit.covariance.df == np.inf else "F", decimals=2),
        "p": Column("p", "p"),
    }
    note = (
        f"Each term is tested after all others that do not contain it (type II), by {frame.attrs['method']}."
    )
    if "effect_size" in frame:
        columns["effect_size"] = Column("Partial η²" if squares else "Share of deviance", decimals=3)
        note += " The last column is the term's share of the variation that the others leave unexplained."
    rows = [Row([study.term(label), *cells]) for label, *cells in frame[list(columns)].itertuples(name=None)]
    if squares and has_glm_residuals(fit):
        rows.append(Row(["Residual", fit.solution.residual_df, fit.solution.deviance], "total"))
    title = (
        "Analysis of variance"
        if squares
        else "Analysis of deviance"
        if refits and not why and has_glm_residuals(fit) and not fit.estimate.wald_only
        else "Tests of terms"
    )
    note = " ".join([note + why, *frame.attrs["notes"]])
    yield Table("terms", title, [Column("Term", "text"), *columns.values()], rows, note)


def iterations(study: Study[ParametricFit]) -> Iterator[Content]:
    history = study.fit.history
    if history is None or len(history.loglik) < 2:
        return
    logliks, name = history.loglik.to_numpy(), SOLVERS.get(history.solver, history.solver)
    what = (
        "Penalised log-likelihood" if study.fit.solution.model.firth else study.fit.loglik_name.capitalize()
    )
    if len(logliks) <= MOST_STEPS:
        moves = np.abs(np.diff(history.coef.to_numpy(), axis=0)) / np.where(
            study.fit.se > 0, study.fit.se, np.inf
        )
        rows: list[list[Cell]] = [["Start", logliks[0]]]
        rows += [
            [str(i + 1), logliks[i + 1], np.diff(logliks)[i], move]
            for i, move in enumerate(moves.max(axis=1, initial=0))
        ]
        columns = [Column("Step", "text"), Column(what, decimals=6), Column("Gain", digits=2)]
        note = (
            "A step's size is the largest change in any coefficient, in that coefficient's standard errors."
        )
        if (
            has_glm_residuals(study.fit)
            and study.fit.family.overdispersion is not None
            and history.solver == "newton"
        ):
            note += " The search starts from the Poisson fit, and updates α whenever the steps converge."
        yield Table(
            "iterations", f"The steps of {name}", [*columns, Column("Size of step", digits=2)], rows, note
        ).explaining("The starting values have no step, so those cells are blank.")
        return

    def draw(axes: "Axes") -> None:
        steps = np.unique(np.geomspace(1, len(logliks), 300).astype(int)) - 1
        gaps = logliks.max() - logliks[steps]
        axes.set_yscale("log")
        axes.plot(steps[gaps > 0], gaps[gaps > 0])
        marks.name_axes(axes, "Step", f"{what} still to gain")

    caption = f"How far each of its {len(logliks) - 1:,} steps was from the best. Steeper is faster."
    yield Figure(
        "iterations",
        f"The path of {name}",
        caption,
        [Panel(draw, "The distance from the maximum falls at each step.", 4.6)],
    )
