"""The model in words: what it is, what was maximised, and what its coefficients measure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from linstat.core.errors import listing
from linstat.core.types import Array
from linstat.design.language.expression import parse_expression
from linstat.design.language.functions import read_call
from linstat.likelihood.row import Part
from linstat.models.abilities import (
    has_family,
    has_glm_residuals,
    has_parts,
    has_risk_ratios,
)
from linstat.models.catalogue import located
from linstat.reporting.prose.numbers import brief, exact
from linstat.reporting.study import Study

LOGARITHMS = {"log": 1.0, "log2": np.log(2), "log10": np.log(10)}
"""Each with the natural logarithm of its base."""

_UNDOING: dict[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda value: 10.0**value,
    "log1p": np.expm1,
    "sqrt": lambda value: np.maximum(value, 0) ** 2,
}
SOLVERS = {
    "newton": "Newton's method",
    "lbfgs": "L-BFGS",
    "gradient": "gradient ascent",
    "sgd": "stochastic gradient ascent",
    "minibatch": "mini-batch gradient ascent",
}
_TOPICS = {"within_between": "within-between confounding"}
_IN_A_SENTENCE = {
    **dict.fromkeys(("missing_random_slope", "singular_fit", "lagged_response"), "a {}"),
    **dict.fromkeys(("ordered_response", "influential_group"), "an {}"),
    **dict.fromkeys(
        ("distribution", "approximation", "smoothing", "count_frequencies", "test_data"), "the {}"
    ),
    "influence": "the {} of a few rows",
    "proportional_odds": "the assumption of {}",
}
_DONE = ("survived", "died", "voted", "smoked", "recovered", "passed", "failed", "defaulted", "responded")
_STATES = ("admitted", "employed", "unemployed", "married", "infected", "insured", "dead", "alive", "ill")
_SO = ("1", "1.0", "true", "yes", "y")
_PROPER_NAMES = ("Poisson", "Gaussian", "Fisher")


def model_name(study: Study[Any]) -> str:
    """As in "Poisson regression", without its link or its penalty."""
    return study.fit.short_title


def in_sentence(name: str) -> str:
    """A model's name after the start of a sentence."""
    return name if name.startswith(_PROPER_NAMES) or name[:2].isupper() else name[0].lower() + name[1:]


def topic(finding: str) -> str:
    """
    >>> topic("non_normality"), topic("few_events")
    ('non-normality', 'few events')
    """
    return _TOPICS.get(finding) or finding.replace("non_", "non-").replace("_", " ")


def topic_in_sentence(finding: str) -> str:
    """As it follows "concerns about"."""
    return _IN_A_SENTENCE.get(finding, "{}").format(topic(finding))


def event(study: Study[Any]) -> str:
    """As in "sex being male". A response whose event is its being so, such as "death", is just named."""
    value = study.fit.design.response.event
    if value is not None and value.lower() not in _SO:
        return f"{study.outcome} being {value}"
    if study.outcome in _DONE:
        return f"having {study.outcome}"
    return f"being {study.outcome}" if study.outcome in _STATES else study.outcome


def modelled(study: Study[Any]) -> str:
    """The response, with its event if it has one, as in "sex (male against female)"."""
    response = study.fit.design.response
    if response.event is None or (response.transformed and response.event == "True"):
        return study.outcome
    others = [level for level in response.levels or () if level != response.event]
    return f"{study.outcome} ({response.event} against {others[0] if len(others) == 1 else 'the rest'})"


def mean_of(name: str) -> str:
    """
    >>> mean_of("body mass"), mean_of("visits")
    ('mean body mass', 'mean of visits')
    """
    is_plural = name.endswith("s") and not name.endswith(("ss", "us", "is"))
    return f"mean of {name}" if is_plural else f"mean {name}"


def amount(size: float, unit: str) -> str:
    """
    >>> amount(100, "g"), amount(1, "years"), amount(5, "%"), amount(10, "")
    ('100 g', '1 year', '5 percentage points', '10')
    """
    unit = "percentage points" if unit == "%" else unit
    return f"{exact(size)} {unit.removesuffix('s') if size == 1 and len(unit) > 2 else unit}".rstrip()


def description(study: Study[Any]) -> str:
    """As in "logistic regression of survived (yes against no) on age and sex"."""
    design = study.fit.design
    names = [
        f"the {variable.width:,} columns of {study.phrase(name)}"
        if variable.width > 1
        else study.phrase(name)
        for name, variable in design.variables.items()
    ]
    on = listing(names) if len(names) <= 8 else f"{len(names):,} predictors"
    terms = dict.fromkeys(term.label for part in design.parts for term in part.terms if len(term.factors) > 1)
    crossed = list(map(study.phrase, terms))
    text = f"{in_sentence(model_name(study))} of {modelled(study)} on {on or 'a constant alone'}"
    if crossed:
        several = f"the {'interactions' if len(crossed) > 1 else 'interaction'} {listing(crossed)}"
        text += f", with {several if len(crossed) <= 3 else f'{len(crossed):,} interactions'}"
    return text + constant_clause(study)


def constant_clause(study: Study[Any]) -> str:
    """What a description adds if the model has no plain intercept."""
    design = study.fit.design
    if design.absorbed:
        factors = [" × ".join(map(study.phrase, factor.columns)) for factor in design.absorbed]
        return f", with fixed effects for {listing(factors, most=len(factors))}"
    return "" if design.layout.intercept else ", without an intercept"


def undoing(study: Study[Any]) -> tuple[str, str, Callable[[Array], Array]] | None:
    """For a least-squares response such as log(y): the function, the label of y, and the way back to it."""
    node = parse_expression(study.fit.design.response.expression)
    if node.kind != "call" or (has_family(study.fit) and not study.fit.family.is_least_squares):
        return None
    call = read_call(node)
    if call.function not in _UNDOING or call.argument.kind != "name":
        return None
    return call.function, study.label(call.argument.value), _UNDOING[call.function]


@dataclass(frozen=True)
class Scale:
    """What a coefficient measures."""

    outcome: str
    """What is higher or lower, as in "odds of death"."""
    measure: str
    """As in "difference" or "odds ratio"."""
    units: str
    """Of the coefficient itself, as in "the log-odds of death"."""
    log_base: float | None = None
    """Where the measure is a ratio, the coefficient times this is its natural logarithm."""
    rises: bool = True
    """Whether the outcome rises with the coefficient."""
    unit: str = ""
    """Of a difference, where the response's label gives one."""


def part_scale(study: Study[Any], part: Part) -> Scale:
    """What the coefficients of one part of a row likelihood measure."""
    if part.event:
        event = f"{part.event} of {study.outcome}"
        return Scale(f"odds of {event}", "odds ratio", f"the log-odds of {event}", 1.0)
    outcome = f"{part.meaning or part.name} of {study.outcome}"
    if part.link == "identity":
        return Scale(
            outcome, "difference", f"the {outcome}", unit=study.unit(study.fit.design.response.label)
        )
    if part.link == "log":
        return Scale(outcome, "ratio", f"the logarithm of the {outcome}", 1.0)
    if part.link == "logit":
        return Scale(f"odds of the {outcome}", "odds ratio", f"the logit of the {outcome}", 1.0)
    return Scale(outcome, f"difference on the {part.link} scale", f"the {part.link} of the {outcome}")


def scale(study: Study[Any]) -> Scale:
    fit, response = study.fit, study.outcome
    if has_parts(fit):
        return part_scale(study, fit.family.parts[0])
    link = fit.link
    is_of_odds = link == "logit" or fit.design.response.kind == "classes"
    ratio = fit.ratio_kind or ("odds ratio" if is_of_odds else "ratio")
    if fit.design.response.kind == "classes":
        first = fit.design.response.levels[0]
        return Scale(f"odds of {response}", ratio, f"the log-odds of each class against {first}", 1.0)
    if link in ("log", "identity") and fit.design.response.kind == "event" and has_glm_residuals(study.fit):
        risk = f"risk of {event(study)}"
        if link == "log":
            return Scale(risk, ratio, f"the logarithm of the {risk}", 1.0)
        return Scale(risk, "risk difference", f"the {risk}")
    if link == "logit":
        return Scale(f"odds of {event(study)}", ratio, f"the log-odds of {event(study)}", 1.0)
    if link in ("probit", "cloglog"):
        units = f"the {'probit' if link == 'probit' else 'complementary log-log'} of its probability"
        measure, base = ("probit coefficient", None) if link == "probit" else (ratio, 1.0)
        return Scale(f"probability of {event(study)}", measure, units.replace("its", "the event's"), base)
    outcome = f"rate of {response}" if fit.design.roles.exposure else mean_of(response)
    if link == "log":
        outcome = f"risk of {event(study)}" if has_risk_ratios(fit) else outcome
        return Scale(outcome, ratio, f"the logarithm of the {outcome}", 1.0)
    if link == "inverse":
        return Scale(outcome, "difference in 1/mean", f"the reciprocal of the {outcome}", rises=False)
    if (undone := undoing(study)) and undone[0] in LOGARITHMS:
        logged = study.phrase(fit.design.response.variables[0])
        return Scale(f"geometric {mean_of(logged)}", "ratio", response, LOGARITHMS[undone[0]])
    unit = study.unit(fit.design.response.label)
    return Scale(outcome, "difference", f"{response} ({unit})" if unit else response, unit=unit)


def inference(study: Study[Any], verb: str = "are") -> str:
    """A sentence that names a regression's standard errors, tests and intervals."""
    covariance = study.fit.covariance
    reference = (
        "normal distribution" if covariance.df == np.inf else f"t distribution on {covariance.df:,.0f} df"
    )
    if covariance.small_sample is not None:
        reference = "t distribution on Satterthwaite's df"
    wald = "" if study.fit.family.is_least_squares else "Wald "
    errors = f"Standard errors {verb} {covariance.description}"
    return f"{errors}; {wald}intervals and p-values {verb} from the {reference}."


def maximum_likelihood(study: Study[Any]) -> str:
    fit = study.fit
    family = fit.family
    if family.is_least_squares:
        method = "weighted least squares" if fit.design.roles.weights else "least squares"
        if fit.has_sampling_weights:
            return f"The estimates are by {method}, so they describe the population that was sampled."
        return f"The estimates are by {method}, which is maximum likelihood under normal errors."
    if family.is_quasi:
        method = f"{family.title} likelihood with the {family.link} link"
        return f"The estimates are by {method}, which assumes a mean and a variance but no distribution."
    model = f"a {family.title} response with the {family.link} link"
    if fit.solution.model.firth:
        return f"The estimates maximise Firth's penalised likelihood for {model}."
    along = ", along with its overdispersion α" if family.overdispersion is not None else ""
    objective = "weighted pseudo-likelihood" if fit.has_sampling_weights else "likelihood"
    return f"The estimates are by maximum {objective} for {model}{along}."


def discriminant(study: Study[Any]) -> str:
    fit, priors = study.fit, "the shares of the classes"
    if given := fit.options.get("priors"):
        priors = (
            f"fixed at {listing((f'{exact(prior)} for {name}' for name, prior in given.items()), most=40)}"
        )
    text = (
        "The estimates maximise the joint likelihood of Gaussian classes with one covariance, which is "
        f"pooled with divisor n − K; the priors are {priors}."
    )
    if not fit.shrinkage:
        return text
    estimated = fit.options["shrinkage"] == "auto"
    amount = f"{brief(fit.shrinkage, 3)} (Ledoit and Wolf's estimate)" if estimated else exact(fit.shrinkage)
    return f"{text} The covariance is shrunk towards a diagonal by {amount}."


def local(study: Study[Any]) -> str:
    fit = study.fit
    sentences = [
        "At each point the fit maximises a likelihood that is weighted by distance.",
        f"It is {in_sentence(fit.description)}",
    ]
    if len(fit.design.names) > 2:
        units = "standard deviations" if fit.standardize else "own units"
        sentences.append(f"Distance is measured in the predictors' {units}.")
    if fit.robust:
        sentences.append("Three further passes gave large residuals less weight.")
    return " ".join(sentences)


def ridge(study: Study[Any]) -> str:
    return _penalised(study, "squared", "a normal", "k", study.fit.k)


def lasso(study: Study[Any]) -> str:
    fit = study.fit
    if fit.l1_ratio == 1:
        text = _penalised(study, "absolute", "a Laplace", "λ", fit.penalty)
    else:
        text = _penalised(study, "absolute and squared", "a mixed Laplace and normal", "λ", fit.penalty)
        text += f" Of that, {exact(100 * fit.l1_ratio)}% was on the absolute values."
    return f"{text} The folds were drawn with seed {fit.options['seed']}." if fit.rule else text


def _penalised(study: Study[Any], sizes: str, prior: str, symbol: str, penalty: float) -> str:
    fit = study.fit
    family = in_sentence(fit.family.name.capitalize())
    columns = "standardised" if fit.standardize else "unscaled"
    weight = f"{brief(penalty, 3)}, chosen by {fit.chosen_by}" if fit.rule else f"{exact(penalty)}, as given"
    if fit.rule and isinstance(grid := fit.options.get("grid"), list):
        weight += f" among {listing(map(exact, grid), most=40)}"
    elif fit.rule and grid:
        weight += f" among {grid:,} values"
    return (
        f"The estimates maximise a {family} likelihood less a penalty on the {sizes} coefficients of the "
        f"{columns} columns, which is the posterior mode under {prior} prior. The penalty's weight was "
        f"{symbol} = {weight}."
    )


def kind_of_estimate(study: Study[Any]) -> str:
    """Sentences on what was maximised, and how any tuning value was chosen."""
    return located("reporting", study.fit.spec.estimation)(study)
