"""The Methods paragraph. It says everything that changes a number, so no two analyses share one."""

from collections.abc import Iterator, Sequence
from importlib import metadata
from typing import Any

import linstat
from linstat.core.errors import listing
from linstat.core.layout import Factor, Levels
from linstat.design.language.expression import parse_expression
from linstat.design.language.functions import BASES, read_call
from linstat.diagnostics.remedies.commands import Call
from linstat.models.abilities import has_cutpoints, has_estimate
from linstat.models.absorbed.notes import ALL_ZERO, SEPARATED, SINGLETON
from linstat.reporting.prose.numbers import brief, counted, exact
from linstat.reporting.prose.wording import (
    SOLVERS,
    constant_clause,
    in_sentence,
    inference,
    kind_of_estimate,
    model_name,
    modelled,
)
from linstat.reporting.study import Study

MOST_LISTED = 40
"""Terms past this are given by the formula, and omitted rows by the command that remakes the report."""

_ROLES = {
    "weights": "Rows were weighted by {}.",
    "frequencies": "Each row stood for the number of observations in {}.",
    "trials": "The response counted events among the trials in {}.",
    "offset": "The linear predictor included {} as an offset.",
    "exposure": "The logarithm of {} entered as an offset.",
    "cluster": "Clusters were defined by {}.",
    "second_cluster": "A second clustering was by {}.",
    "sampling_weights": "Rows had the sampling weights in {}, scaled to a mean of 1.",
    "time": "Rows were ordered in time by {}.",
}
_FITTED_EXACTLY = {
    ALL_ZERO: "in groups whose counts were all zero",
    SINGLETON: "as singletons (alone in their group)",
    SEPARATED: "as zero counts that the fixed effects predicted perfectly",
}
_STATED = {*_ROLES, "event", "reference", "cov", "lags", "solver"}
_STATED |= {"family", "link", "firth", "k", "penalty", "l1_ratio", "standardize", "folds", "seed", "grid"}
_STATED |= {"order", "zero", "hurdle"}
_STATED |= {"priors", "shrinkage", "bandwidth", "span", "degree", "kernel", "robust", "logdensity", "where"}
_STATED |= {"zero", "hurdle"}
_STATED |= {"reml"}
"""The options that have their own words, here or in a model's `estimation`. Any other is given by name."""
_IN_THE_PAST = {
    "The estimates are by": "Estimation was by",
    "The estimates maximise ": "The estimates maximised ",
    "the fit maximises ": "the fit maximised ",
    " are absorbed, ": " were absorbed, ",
    " part has the ": " part had the ",
}
_IDLE = {"id", "memory"}
"""The options that change no number."""


def methods(study: Study[Any], *further: str) -> str:
    """`further` sentences stand before the last, which names the software."""
    return " ".join(_sentences(study, *further))


def methods_of_several(studies: Sequence[Study[Any]]) -> tuple[list[str], str]:
    """What is each model's own, and the closing sentences that they all share."""
    own = [_sentences(study) for study in studies]
    shared: list[str] = []
    while all(len(each) > 1 and each[-1] == own[0][-1] for each in own):
        shared.insert(0, own[0][-1])
        own = [each[:-1] for each in own]
    return [" ".join(each) for each in own], " ".join(shared)


def _sentences(study: Study[Any], *further: str) -> list[str]:
    parts = (_model, _bases, _factors, _roles, _rows, _estimation)
    sentences = [sentence for part in parts for sentence in part(study)]
    return list(filter(None, [*sentences, *further, *_software(study)]))


def _model(study: Study[Any]) -> Iterator[str]:
    design, name = study.fit.design, in_sentence(model_name(study))
    terms = [study.phrase(term.label) for term in design.terms]
    on = listing(terms, most=MOST_LISTED) if terms else "a constant alone"
    if len(terms) > MOST_LISTED:
        on = f"{len(terms):,} terms, by the formula {design.formula}"
    without = constant_clause(study)
    yield f"We fitted {'an' if name[0] in 'aeiou' else 'a'} {name} of {modelled(study)} on {on}{without}."


def _codings(study: Study[Any]) -> list[tuple[str, Factor]]:
    design = study.fit.design
    pairs = zip(design.terms, design.layout.terms, strict=True)
    return list(dict.fromkeys(pair for term, own in pairs for pair in zip(term.factors, own, strict=True)))


def _bases(study: Study[Any]) -> Iterator[str]:
    design = study.fit.design
    for factor, coding in _codings(study):
        if coding.key not in design.computed:
            if not isinstance(coding, Levels) and coding.width > 1:
                yield f"{study.phrase(factor)} had {coding.width:,} columns."
            continue
        node = parse_expression(design.computed[coding.key])
        if node.kind != "call" or (call := read_call(node)).function not in BASES:
            continue
        if call.function == "poly":
            kind = "a raw" if call.options["raw"] else "an orthogonal"
            yield f"The term {study.phrase(factor)} was {kind} polynomial of degree {coding.width}."
            continue
        low, *inner, high = (brief(knot, 5) for knot in design.learned[node.text])
        kind = (
            "natural cubic spline"
            if call.function == "ns"
            else f"B-spline of degree {call.options['degree']}"
        )
        knots = (
            f"{'knots' if len(inner) > 1 else 'a knot'} at {listing(inner, most=MOST_LISTED)} and "
            if inner
            else ""
        )
        yield f"The term {study.phrase(factor)} was a {kind}, with {knots}boundaries at {low} and {high}."


def _factors(study: Study[Any]) -> Iterator[str]:
    design = study.fit.design
    references = [f"{_named(level)} for {study.phrase(name)}" for name, level in design.references.items()]
    if has_cutpoints(study.fit):
        yield f"The classes of {study.outcome} were ordered {' < '.join(design.response.levels)}."
    elif design.response.kind == "classes":
        references.append(f"{_named(design.response.levels[0])} for {study.outcome}")
    if references:
        subject = "levels were" if len(references) > 1 else "level was"
        yield f"The reference {subject} {listing(references, most=MOST_LISTED)}."
    for factor, coding in _codings(study):
        if not isinstance(coding, Levels) or factor in design.references:
            continue
        if coding.omit is None:
            yield f"Each level of {study.phrase(factor)} had its own coefficient."
            continue
        variable = design.variables.get(coding.key)
        implied = variable.levels[coding.omit] if variable else f"level {coding.omit + 1} of {coding.count}"
        yield f"The effects of {study.phrase(factor)} summed to zero, which implied that of {implied}."


def _named(level: str) -> str:
    """In quotes, if it could pass for a word of the sentence."""
    return f"“{level}”" if level[:1].islower() else level


def _roles(study: Study[Any]) -> Iterator[str]:
    for role, column in study.fit.design.roles.given.items():
        if role == "weights" and study.fit.has_sampling_weights:
            yield _ROLES["sampling_weights"].format(study.phrase(column))
        elif role in _ROLES:
            yield _ROLES[role].format(study.phrase(column))
    if has_estimate(study.fit) and study.fit.covariance.nested:
        yield "Fixed effects nested in the clusters were not counted in the small-sample correction."


def _rows(study: Study[Any]) -> Iterator[str]:
    account = study.fit.account
    reading = dict(account.origin.options)
    if codes := reading.pop("na", None):
        quoted = listing((f"“{code}”" for code in codes), "or", most=MOST_LISTED)
        yield f"Cells that held {quoted} counted as missing."
    if reading:
        yield f"The file was read with {_settings(reading)}."
    causes = []
    for cause, rows in account.dropped.items():
        if cause == "omitted":
            numbers = listing(map(str, account.origin.omitted), most=MOST_LISTED)
            causes.append(f"{rows:,} by choice ({'rows' if rows > 1 else 'row'} {numbers})")
        elif cause.startswith("missing "):
            causes.append(f"{rows:,} for a missing value of {study.phrase(cause.removeprefix('missing '))}")
        else:
            causes.append(f"{rows:,} {_FITTED_EXACTLY.get(cause, f'for {cause}')}")
    if causes:
        yield f"Of {counted(account.read, 'row')}, we left out {listing(causes, most=MOST_LISTED)}."
    else:
        yield f"All {account.read:,} rows were used."


def _estimation(study: Study[Any]) -> Iterator[str]:
    fit = study.fit
    estimation = kind_of_estimate(study)
    for present, past in _IN_THE_PAST.items():
        estimation = estimation.replace(present, past)
    yield estimation
    if solver := fit.options.get("solver"):
        steps = counted(len(fit.history.loglik) - 1, "step")
        yield f"They were found in {steps} of {SOLVERS.get(solver, solver)}."
    options = Call.of(fit).options
    if others := {name: value for name, value in options.items() if name not in _STATED | _IDLE}:
        yield f"The fit was made with {_settings(others)}."
    if has_estimate(fit):
        yield inference(study, verb="were")
    if has_estimate(fit) or study.level != 0.95:
        yield f"The confidence level was {study.confidence}."
    if study.seed:
        yield f"Random samples of the rows had the seed {study.seed}."


def _settings(options: dict[str, Any]) -> str:
    spelt = (
        f"{name} = {exact(value) if isinstance(value, float) else value}" for name, value in options.items()
    )
    return listing(spelt, most=MOST_LISTED)


def _software(study: Study[Any]) -> Iterator[str]:
    checks = study.checks or ()
    compared = {check.status for check in checks if "statsmodels" in check.against}
    if "agrees" in compared and not any(check.status == "disagrees" for check in checks):
        peer = f"statsmodels {metadata.version('statsmodels')}"
        checked = "partly checked" if "not_comparable" in compared else "checked"
        yield f"Calculations used linstat {linstat.__version__} and were {checked} against {peer}."
    else:
        yield f"Calculations used linstat {linstat.__version__}."
