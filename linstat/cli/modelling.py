"""Every model's options under their Python names, and the call that they make."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any, NamedTuple

import linstat
from linstat.cli.groups import accepts, flag, given, option
from linstat.cli.reading import FileOptions
from linstat.core.errors import DataError, LinstatError, listing, require_choice
from linstat.core.system.shell import quoted
from linstat.models import catalogue

if TYPE_CHECKING:
    from linstat.data.table import DataTable
    from linstat.design.rows.shared import SharedTable
    from linstat.models.fit import Fit

MODELS = tuple(name.replace("_", "-") for name in catalogue.FUNCTIONS)
_BY_RESPONSE = {
    "number": ("ols", "the response is a number"),
    "event": ("logistic", "the response has two values"),
    "classes": ("multinomial", "the response has several classes"),
    "ordered": ("ordinal", "the response has ordered classes"),
}
_SOLVERS_OF: dict[str, Sequence[str]] = dict.fromkeys(("step", "decay"), ("gradient", "sgd", "minibatch"))
_SOLVERS_OF |= {"shuffle": ("sgd", "minibatch"), "batch": ("minibatch",)}


def _column(text: str) -> Any:
    return option(None, text, metavar="COLUMN")


@dataclass(frozen=True)
class Modelling:
    heading = "Model"

    model: str | None = option(
        None,
        f"{listing(MODELS, 'or', 20)}. By default the response decides.",
        "--model",
        "-m",
        metavar="NAME",
    )
    family: str | None = option(
        None,
        "gaussian, binomial, poisson, negative-binomial, gamma, quasipoisson or quasibinomial. Alone, it "
        "means glm.",
        metavar="NAME",
    )
    link: str | None = option(None, "identity, log, logit, probit, cloglog or inverse.", metavar="NAME")
    event: str | None = option(None, "The value of a two-valued response that is modelled.", metavar="VALUE")
    reference: str | None = option(None, "The class that the others are compared with.", metavar="CLASS")
    order: list[str] | None = option(  # noqa: RUF009
        None, "Ordinal: the classes from lowest to highest, with commas or by repeating it.", metavar="LIST"
    )
    zero: str | None = option(None, "Zero-inflated counts: a formula for excess zeros.", metavar="FORMULA")
    hurdle: str | None = option(None, "Hurdle counts: a formula for a positive count.", metavar="FORMULA")
    lower: float | None = option(None, "Tobit: the limit at or below which the response is censored.")
    upper: float | None = option(None, "Tobit: the limit at or above which the response is censored.")
    logdensity: str | None = option(
        None,
        'Your own likelihood, as in "dnorm(y, mu, sigma)". Each parameter has a formula.',
        metavar="EXPR",
    )
    where: str | None = option(None, 'Its definitions, as in "z = (y - mu)/sigma".', metavar="EXPR")
    response: str | None = _column("The column whose density it is, if that is ambiguous.")
    reml: bool | None = option(
        None, "Mixed: by REML (the default), or by maximum likelihood.", "--reml/--no-reml"
    )
    quadrature: int | None = option(
        None, "Mixed: quadrature nodes; 1 is Laplace's approximation.", metavar="NODES"
    )
    firth: bool | None = option(None, "Use Firth's penalised likelihood, as under separation.")
    weights: str | None = _column("Precision weights; for a binomial or counts, sampling weights.")
    sampling_weights: str | None = _column("A survey's weights, for design-based errors.")
    frequencies: str | None = _column("How many identical observations each row stands for.")
    trials: str | None = _column("The trials among which a binomial response counts events.")
    offset: str | None = _column("Added to the linear predictor.")
    exposure: str | None = _column("Its logarithm is an offset, so coefficients describe rates.")
    cov: str | None = option(
        None, "Standard errors: classical, HC0 to HC3, HAC, or CR2 with --cluster.", metavar="KIND"
    )
    cluster: str | None = _column("Cluster ids, for cluster-robust errors; firm,year for two-way ones.")
    time: str | None = _column("The order of the rows, for HAC and the check of autocorrelation.")
    lags: int | None = option(None, "The number of lags for HAC.")
    id: str | None = _column("Labels the rows in the output; index is the file's row names.")
    omit: str | None = option(None, "Leave out these rows, counted from 1, as in 6,16.", metavar="ROWS")
    seed: int | None = option(None, "Seeds folds, resamples and shuffles; 0 by default.")


@dataclass(frozen=True)
class Tuning:
    heading = "Penalised, discriminant and local models"

    k: str | None = option(None, "Ridge: a number, or gcv (the default), loo, hkb or lw.", metavar="K")
    penalty: str | None = option(None, "Lasso, elastic net: a number, cv (the default) or 1se.", metavar="P")
    l1_ratio: float | None = option(None, "Elastic net: the lasso's share of the penalty; 0.5 by default.")
    grid: str | None = option(None, "The penalties to try, as in 0.01,0.1,1, or how many.", metavar="LIST")
    folds: int | None = option(None, "Folds of cross-validation; 10 by default.")
    standardize: bool | None = option(
        None, "Whether to scale the predictors to unit variance.", "--standardize/--no-standardize"
    )
    priors: str | None = option(
        None, "LDA: the classes' priors, as in a=0.2,b=0.8, or equal.", metavar="LIST"
    )
    shrinkage: str | None = option(None, "LDA: a number from 0 to 1, or auto.", metavar="S")
    bandwidth: float | None = option(None, "Local: the width of the Gaussian kernel.")
    span: float | None = option(None, "Local: the share of the rows in each neighbourhood.")
    degree: int | None = option(None, "Local: 0, 1 (the default) or 2.")
    kernel: str | None = option(None, "Local: gaussian or tricube.", metavar="NAME")
    robust: bool | None = option(None, "Local: give outliers less weight.")


@dataclass(frozen=True)
class Climbing:
    heading = "Solver"

    solver: str | None = option(
        None, "newton (the default), lbfgs, gradient, sgd or minibatch.", metavar="NAME"
    )
    step: float | None = option(None, "The step size. By default it adapts.")
    decay: float | None = option(None, "The step is divided by 1 + decay times the epoch.")
    batch: int | None = option(None, "The rows in a step of minibatch.")
    start: str | None = option(None, "The coefficients to start from, or one number for all.", metavar="LIST")
    iterations: int | None = option(None, "The most passes over the data.")
    scale: bool | None = option(None, "Whether to iterate on scaled columns.", "--scale/--no-scale")
    shuffle: bool | None = option(None, "Whether to shuffle each epoch.", "--shuffle/--no-shuffle")


class Fitted(NamedTuple):
    fits: list["Fit"]
    table: "SharedTable"
    notes: list[str]
    """What was decided for the user."""


def fit_formulas(
    table: "DataTable", formulas: Sequence[str], modelling: Modelling, tuning: Tuning, climbing: Climbing
) -> Fitted:
    """Fit each formula to the rows that are complete for all of them."""
    from linstat.design.dataset import response_kind
    from linstat.design.language.bars import has_bars
    from linstat.design.roles import Roles
    from linstat.design.rows.shared import SharedTable

    options = _read_values(given(modelling) | given(tuning))
    name, seed = options.pop("model", None), options.pop("seed", None)
    if seed is not None and seed < 0:
        raise DataError("--seed is a whole number from 0.")
    if settings := _read_values(given(climbing)):
        if "solver" not in settings:
            raise DataError(f"{flag(next(iter(settings)))} is a solver's setting, and needs --solver.")
        for setting, solvers in _SOLVERS_OF.items():
            if setting in settings and settings["solver"] not in solvers:
                raise DataError(f"{flag(setting)} goes with --solver {listing(solvers, 'or')}.")
        options["solver"] = linstat.Solver(settings.pop("solver"), seed=seed or 0, **settings)
    if "," in (cluster := options.get("cluster", "")) and cluster not in table.names:
        options["cluster"] = [column.strip() for column in cluster.split(",")]
    roles = Roles(**{role.name: options.get(role.name) for role in fields(Roles)})
    if "omit" in options:
        table = linstat.omit(table, options.pop("omit"))
    if name == "mle" and "logdensity" not in options:
        raise DataError('mle needs --logdensity, as in --logdensity "dnorm(y, mu, sigma)".')
    notes = []
    if "logdensity" in options:
        name = name or "mle"
        _require_taken(name, options)
    shared = SharedTable(table, _of_the_response(formulas, table, options), roles)
    if name is None and options.keys() & {"lower", "upper"}:
        name = "tobit"
        notes.append("The model is tobit, because a limit is given.")
    if name is None and "order" in options:
        name = "ordinal"
        notes.append("The model is ordinal, because an order is given.")
    with_bars = [formula for formula in formulas if has_bars(formula)]
    if name is None and with_bars:
        name = "mixed"
        if "family" not in options and response_kind(formulas[0], shared, roles) == "event":
            options["family"] = "binomial"
        family = options.get("family", "gaussian").replace("_", " ")
        notes.append(f"The model is mixed, with the {family} family, because the formula has a random term.")
    elif name is None:
        name, reason = (
            ("glm", "a family is given")
            if options.keys() & {"family", "zero", "hurdle"}
            else _BY_RESPONSE[response_kind(formulas[0], shared, roles)]
        )
        notes.append(f"The model is {name}, because {reason}. Choose another with --model.")
    with _noting(notes):
        function = _function(name)
        _require_taken(name, options)
        if options.get("reml") and options.get("family", "gaussian") != "gaussian":
            raise DataError("--reml goes with the gaussian family. The others have no restricted likelihood.")
        if seed is not None and accepts(function, "seed"):
            options["seed"] = seed
        fits: list[Fit] = []
        for formula in formulas:
            with _noting([f"The formula is {formula}"] if len(formulas) > 1 else []):
                if with_bars and formula not in with_bars:  # the same model without random terms
                    plain = {key: value for key, value in options.items() if accepts(linstat.glm, key)}
                    fits.append(linstat.glm(formula, shared, **plain))
                else:
                    fits.append(function(formula, shared, **options))
    return Fitted(fits, shared, notes)


def _of_the_response(formulas: Sequence[str], table: "DataTable", options: dict[str, Any]) -> Sequence[str]:
    """With a log-density, each formula given stands for several, which have parameters on their left."""
    if "logdensity" not in options:
        return formulas
    from linstat.models.mle.statement import read_statement

    typed = [options.get(name) for name in ("logdensity", "where", "response")]
    return [own for each in formulas for own in read_statement(each, table, *typed).formulas]  # type: ignore[arg-type]


def in_flags(message: str) -> str:
    """A message of the library's, with its options spelt as the command line takes them.

    >>> in_flags("Choose with event='very ill' or firth=True.")
    'Choose with --event "very ill" or --firth.'
    """
    groups = (Modelling, Tuning, Climbing, FileOptions)
    names = "|".join(["jacobian", "method", *(field.name for group in groups for field in fields(group))])

    def respell(found: re.Match[str]) -> str:
        name, value = found[1], found[2]
        if value in ("True", "False"):
            return flag(name if value == "True" else f"no_{name}")
        return f"{flag(name)} {quoted(value if value[0].isdigit() else value[1:-1])}"

    # What is followed by a bracket is an argument in a formula or a call, and stays.
    setting = (
        rf"""(?<![\w'"-])({names})=('[^']*'|"[^"]*"|True|False|\d++(?:\.\d+)?+)(?!\))(?: \(--[\w-]+\))?"""
    )
    return re.sub(setting, respell, message)


def _function(model: str) -> Callable[..., "Fit"]:
    require_choice("--model", model.replace("_", "-"), MODELS)
    return getattr(linstat, model.replace("-", "_"))


def _require_taken(model: str, options: dict[str, Any]) -> None:
    for name in options:
        if not accepts(_function(model), name):
            others = listing((other for other in MODELS if accepts(_function(other), name)), "or")
            raise DataError(f"{model} does not take {flag(name)}, which goes with --model {others}.")


@contextmanager
def _noting(notes: list[str]) -> Iterator[None]:
    try:
        yield
    except LinstatError as error:
        for note in notes:
            error.add_note(note)
        raise


def _read_values(options: dict[str, Any]) -> dict[str, Any]:
    """Turn the options that can only be typed as text into what Python would pass."""
    for name in options.keys() & _READERS.keys():
        reader, example = _READERS[name]
        try:
            options[name] = reader(options[name])
        except ValueError:
            raise DataError(f"{flag(name)} cannot be {options[name]!r}. Write it like {example}.") from None
    return options


def _number_or_rule(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


def _numbers(text: str) -> list[float]:
    return [float(item) for item in text.split(",")]


def _order(given: list[str]) -> list[str]:
    """Repeated, the option takes each class whole, so that a class may hold a comma."""
    return list(given) if len(given) > 1 else [level.strip() for level in given[0].split(",")]


def _priors(text: str) -> dict[str, float] | list[float] | str:
    if "=" not in text:
        return _numbers(text) if "," in text else text
    pairs = (item.rpartition("=") for item in text.split(","))
    return {level.strip(): float(share) for level, _, share in pairs}


_READERS: dict[str, tuple[Callable[[Any], Any], str]] = {
    "family": (lambda text: text.replace("-", "_"), "poisson"),
    "k": (_number_or_rule, "0.1"),
    "penalty": (_number_or_rule, "0.1"),
    "shrinkage": (_number_or_rule, "0.1"),
    "grid": (lambda text: int(text) if text.isdecimal() else _numbers(text), "0.01,0.1,1"),
    "start": (lambda text: _numbers(text) if "," in text else float(text), "0,1.5"),
    "omit": (lambda text: [int(item) for item in text.split(",")], "6,16"),
    "order": (_order, "low,mid,high"),
    "priors": (_priors, "a=0.2,b=0.8"),
}
