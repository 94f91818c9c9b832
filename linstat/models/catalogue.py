"""The one place where a model is known by name. The layers above read its entry, and ask what a fit can do.

An entry names functions as "module:function", since they live in the layers above and are slow to import.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True, kw_only=True)
class ModelSpec:
    """What the findings, the checks and the report need of a model, beyond its fit."""

    name: str
    """Of the public function that fits it, unless it is an `option_of` one."""
    option_of: str | None = None
    """The function that fits it when given an option, as `glm` does with `hurdle` or a formula with a bar."""
    record: str
    """In `models`: the `Record` that is its saved form."""
    questions: tuple[str, ...]
    """Keys of `diagnostics.diagnose.QUESTIONS`."""
    checks: tuple[str, ...]
    """In `verification`: each yields some of a fit's checks."""
    experiment: str
    """In `verification`: simulates the data for `derive`, if that has a page for it."""
    pieces: Mapping[str, tuple[str, ...]]
    """In `reporting`: what it adds to each section of `reporting.outline.SECTIONS`."""
    estimation: str
    """In `reporting`: says what was maximised, and how any tuning value was chosen."""
    results: str | None = None
    """In `reporting`: gives the sentences of its own in the Results paragraph."""
    r_code: str
    """In `reporting`: gives the `Script` that fits it in R."""
    statsmodels_code: str | None = None
    """In `reporting`: the same for statsmodels, where that has the model."""
    r_call: str | None = None
    """For `code.r:from_call`: a call with {arguments}, and the likelihood's own fields in braces."""
    density: str | None = None
    """In `verification`: gives the `CaseDensity` of a fit's likelihood, for `likelihood.checks`."""
    exhibits: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """In `reporting`: the tables and figures of each finding, where they are not the usual ones."""
    left_out: str | None = None
    """In `diagnostics`: gives leave-one-out predictions, where they have a closed form."""


def is_logdensity(model: object) -> bool:
    """Whether what stands for a model's name is a log-density instead.

    >>> is_logdensity("elastic-net"), is_logdensity("log(r) - r*t")
    (False, True)
    """
    return isinstance(model, str) and any(sign in model for sign in "(*/^+\\")


def located(layer: str, name: str) -> Callable[..., Any]:
    """The function that an entry names.

    >>> located("verification", MODELS["ols"].checks[0]).__module__
    'linstat.verification.regression'
    """
    return resolve_name(f"linstat.{layer}.{name}")


_OF_SAMPLING = ("few_clusters", "extreme_weights")
_OF_PREDICTIONS = ("overfitting", "calibration", "repeated_ids", "missing_data")
_REGRESSION = ModelSpec(
    name="glm",
    record="regression.record:GLM",
    questions=(
        *("nonlinearity", "influence", "unequal_variance", "non_normality", "overdispersion", "excess_zeros"),
        *("censoring", "ratings"),
        *("autocorrelation", "collinearity", "few_events", *_OF_SAMPLING, *_OF_PREDICTIONS),
    ),
    checks=("regression:checks", "table.checks:with_refit"),
    experiment="derivation.simulation:glm",
    pieces={
        "summary": ("sections.summary:main_estimates",),
        "estimates": (
            "sections.coefficients:table",
            "sections.coefficients:ratios",
            "sections.contrasts:ratios",
            "sections.coefficients:plot",
            "sections.coefficients:profiles",
            "sections.sensitivity:table",
            "sections.coefficients:reading",
        ),
        "effects": (
            "figures.curves:adjusted",
            "figures.surfaces:plane",
            "figures.surfaces:boundary",
            "sections.effects:marginal",
            "sections.effects:comparisons",
        ),
        "fit": ("sections.goodness:terms", "sections.goodness:iterations"),
        "diagnostics": ("sections.diagnostics:reference_tests",),
        "likelihood": ("figures.profile:three_tests", "sections.likelihood:solver_path"),
    },
    estimation="prose.wording:maximum_likelihood",
    results="sections.writeup:estimated",
    r_code="code.r:regression",
    statsmodels_code="code.python:regression",
)
_ABSORBED = ModelSpec(
    name="ols_absorbed",
    option_of="ols",
    record="absorbed.record:OLS",
    questions=(
        *("within_variation", "dependent_errors", "influential_group", "curvature", "lagged_response"),
        *("linked_effects", "collinearity", "few_clusters", "missing_data", "extreme_weights"),
    ),
    checks=("absorbed.checks:checks", "absorbed.table:checks"),
    experiment="",
    pieces={
        "summary": _REGRESSION.pieces["summary"],
        "estimates": tuple(
            f"sections.coefficients:{name}" for name in ("table", "ratios", "plot", "reading")
        ),
        "effects": ("models.absorbed:marginal", "models.absorbed:fixed_effects"),
        "fit": ("sections.goodness:terms",),
        "diagnostics": ("models.absorbed:residuals",),
    },
    estimation="models.absorbed:estimation",
    results=_REGRESSION.results,
    r_code="code.fixest:absorbed",
)
_RIDGE = ModelSpec(
    name="ridge",
    record="penalised.record:RIDGE",
    left_out="evidence.left_out:ridge",
    questions=(
        "unpenalised_curves",
        "unpenalised_counts",
        "shrinkage",
        "penalised_outliers",
        *_OF_PREDICTIONS,
    ),
    checks=("crosscheck.penalised:checks", "derivation.penalised:ridge_checks", "table.checks:checks"),
    experiment="derivation.simulation:ridge",
    pieces={
        "summary": ("sections.summary:largest_coefficients",),
        "estimates": ("models.ridge:estimates", "models.ridge:trace"),
        "effects": ("figures.curves:adjusted",),
        "fit": ("models.ridge:choice",),
    },
    estimation="prose.wording:ridge",
    results="sections.writeup:shrunken",
    r_code="code.r:ridge",
)
_LASSO = replace(
    _RIDGE,
    name="lasso",
    checks=("crosscheck.penalised:checks", "derivation.penalised:lasso_checks", "table.checks:checks"),
    record="penalised.record:LASSO",
    left_out=None,
    questions=(
        "unpenalised_curves",
        "unpenalised_counts",
        "selection",
        "penalised_outliers",
        *_OF_PREDICTIONS,
    ),
    experiment="derivation.simulation:lasso",
    pieces={
        **_RIDGE.pieces,
        "estimates": ("models.lasso:estimates", "models.lasso:path", "models.lasso:selection"),
        "fit": ("models.lasso:choice",),
    },
    estimation="prose.wording:lasso",
    r_code="code.r:lasso",
)
_LDA = ModelSpec(
    name="lda",
    record="lda.record:LDA",
    left_out="evidence.left_out:discriminant",
    questions=("unequal_covariances", "class_outliers", *_OF_PREDICTIONS),
    checks=("crosscheck.lda:checks", "derivation.lda:checks", "table.checks:checks"),
    experiment="derivation.simulation:lda",
    pieces={
        "summary": ("models.lda:main",),
        "estimates": (
            "models.lda:scores",
            "models.lda:classes",
            "models.lda:directions",
            "models.lda:log_odds",
            "models.lda:scatter",
        ),
        "effects": ("figures.curves:adjusted", "figures.surfaces:boundary"),
        "fit": ("models.lda:separation_tables",),
    },
    estimation="prose.wording:discriminant",
    results="models.lda:separation",
    r_code="code.r:discriminant",
)
_LOCAL = ModelSpec(
    name="local",
    record="local.record:LOCAL",
    left_out="evidence.left_out:local",
    questions=("smoothing", "local_spread", "local_outliers", *_OF_PREDICTIONS),
    checks=("crosscheck.local:checks", "derivation.local:checks", "table.checks:checks"),
    experiment="derivation.simulation:local",
    pieces={
        "summary": ("models.local:main",),
        "estimates": ("models.local:curve", "models.local:neighbourhood"),
        "effects": ("models.local:values",),
        "fit": ("models.local:width",),
    },
    estimation="prose.wording:local",
    results="models.local:results",
    r_code="code.r:local",
)
_LIKELIHOOD = ModelSpec(
    name="",
    record="",
    experiment="",
    questions=("distribution", "likelihood_influence", "collinearity", *_OF_SAMPLING, *_OF_PREDICTIONS),
    checks=("likelihood.checks:checks", "table.checks:checks"),
    pieces={
        "summary": ("sections.summary:main_estimates",),
        "estimates": (
            "sections.coefficients:table",
            "models.likelihood:constants",
            "sections.coefficients:ratios",
            "sections.coefficients:plot",
            "sections.coefficients:profiles",
            "sections.coefficients:reading",
        ),
        "effects": ("figures.curves:adjusted", "sections.effects:marginal", "sections.effects:comparisons"),
        "fit": ("sections.goodness:terms", "sections.goodness:iterations"),
        "likelihood": ("figures.profile:three_tests", "sections.likelihood:solver_path"),
    },
    estimation="models.likelihood:estimation",
    results="sections.writeup:estimated",
    r_code="code.r:from_call",
)
"""What any `LikelihoodFit` gets. Its entry adds its name, record, density, experiment and call in R."""
_TOBIT = replace(
    _LIKELIHOOD,
    name="tobit",
    record="likelihood.record:TOBIT",
    density="likelihood.censored:density",
    experiment="likelihood.censored:experiment",
    r_call="AER::tobit({arguments}, left = {lower}, right = {upper}, rel.tolerance = 1e-12, maxiter = 200)",
)
_MLE = replace(
    _LIKELIHOOD,
    name="mle",
    record="mle.record:MLE",
    questions=("normalisation", *_LIKELIHOOD.questions),
    density="likelihood.typed:density",
    experiment="likelihood.typed_experiment:experiment",
    pieces={
        **_LIKELIHOOD.pieces,
        "likelihood": ("figures.quadratics:profiles", *_LIKELIHOOD.pieces["likelihood"]),
    },
    estimation="models.mle:estimation",
    results="models.mle:results",
    r_code="code.typed:by_optim",
)
MLE_OF_PARAMETER = replace(
    _MLE,
    questions=tuple(
        name for name in _MLE.questions if name not in ("overfitting", "calibration", "repeated_ids")
    ),
    pieces={section: pieces for section, pieces in _MLE.pieces.items() if section != "effects"},
)
"""Where the first parameter is not the response's mean, nothing that the fit gives predicts the response."""
_ORDINAL = replace(
    _LIKELIHOOD,
    name="ordinal",
    record="likelihood.record:ORDINAL",
    questions=("proportional_odds", *_LIKELIHOOD.questions),
    pieces={
        **_LIKELIHOOD.pieces,
        "estimates": tuple(
            piece.replace("likelihood:constants", "categories:cutpoints")
            for piece in _LIKELIHOOD.pieces["estimates"]
        ),
    },
    density="likelihood.cumulative:density",
    experiment="likelihood.cumulative:experiment",
    estimation="models.categories:ordinal_estimation",
    r_call="ordinal::clm({arguments}, link = {link}, gradTol = 1e-9)",
)
_ZERO_INFLATED = replace(
    _LIKELIHOOD,
    name="zero_inflated",
    option_of="glm",
    record="likelihood.record:ZERO_INFLATED",
    questions=("count_frequencies", *_LIKELIHOOD.questions),
    density="likelihood.zeros:inflated",
    experiment="likelihood.zeros:inflated_experiment",
    estimation="models.categories:two_part_estimation",
    r_code="code.r:two_parts",
    r_call='pscl::zeroinfl({arguments}, dist = "{dist}", reltol = 1e-15)',
)
_HURDLE = replace(
    _ZERO_INFLATED,
    name="hurdle",
    record="likelihood.record:HURDLE",
    density="likelihood.zeros:hurdle",
    experiment="likelihood.zeros:hurdle_experiment",
    r_call='pscl::hurdle({arguments}, dist = "{dist}", reltol = 1e-15)',
)
_MIXED = ModelSpec(
    name="mixed",
    record="mixed.record:MIXED",
    left_out="mixed.examination:left_out",
    questions=(
        *("missing_random_slope", "within_between", "influential_groups", "few_groups", "non_normal_effects"),
        *(
            "singular_fit",
            "approximation",
            "mixed_curves",
            "mixed_influence",
            "mixed_spread",
            "mixed_normality",
        ),
        *("mixed_dispersion", "mixed_zeros", "mixed_autocorrelation", "collinearity", "missing_data"),
    ),
    checks=("mixed.checks:checks", "table.checks:checks"),
    experiment="mixed.checks:experiment",
    pieces={
        "summary": ("sections.summary:main_estimates", "models.mixed.variances:main"),
        "estimates": (
            "sections.coefficients:table",
            "sections.coefficients:ratios",
            "sections.coefficients:plot",
            "sections.coefficients:reading",
            "models.mixed.variances:components",
            "models.mixed.figures:caterpillar",
        ),
        "effects": (
            "figures.curves:adjusted",
            "models.mixed.figures:lines",
            "sections.effects:marginal",
            "sections.effects:comparisons",
        ),
        "fit": ("sections.goodness:terms",),
    },
    exhibits={
        "nonlinearity": ("models.mixed.figures:residuals",),
        "non_normality": ("models.mixed.figures:residual_quantiles",),
        "non_normal_effects": ("models.mixed.figures:effect_quantiles",),
        "influential_groups": ("models.mixed.figures:group_influence", "models.mixed.figures:without_group"),
        "unequal_variance": (),
        "excess_zeros": (),
        "autocorrelation": (),
    },
    estimation="models.mixed.variances:estimation",
    results="models.mixed.variances:results",
    r_code="code.lme4:script",
)

MODELS = {
    spec.name: spec
    for spec in (
        replace(
            _REGRESSION, name="ols", record="regression.record:OLS", experiment="derivation.simulation:ols"
        ),
        replace(
            _REGRESSION,
            name="logistic",
            record="regression.record:LOGISTIC",
            experiment="derivation.simulation:logistic",
        ),
        _REGRESSION,
        replace(
            _REGRESSION,
            name="multinomial",
            record="regression.record:MULTINOMIAL",
            experiment="derivation.simulation:multinomial",
        ),
        _ABSORBED,
        replace(_ABSORBED, name="glm_absorbed", option_of="glm", record="absorbed.record:GLM"),
        _RIDGE,
        _LASSO,
        replace(
            _LASSO,
            name="elastic_net",
            record="penalised.record:ELASTIC_NET",
            experiment="derivation.simulation:elastic_net",
        ),
        _LDA,
        _LOCAL,
        _TOBIT,
        _MIXED,
        _ORDINAL,
        _ZERO_INFLATED,
        _HURDLE,
        _MLE,
    )
}
FUNCTIONS = tuple(name for name, spec in MODELS.items() if not spec.option_of)
"""The models that have a function of their own."""
DERIVED = tuple(name for name, spec in MODELS.items() if spec.experiment)
"""Those that `derive` takes."""
