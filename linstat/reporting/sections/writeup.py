"""The Write-up section: paragraphs to paste, and what it takes to make the report again."""

import platform
from collections.abc import Iterator
from dataclasses import replace
from importlib import metadata
from typing import Any

import linstat
from linstat.core.block import scaled
from linstat.core.errors import listing
from linstat.diagnostics.remedies.commands import Call
from linstat.models.abilities import has_random_effects, has_risk_ratios
from linstat.models.catalogue import located
from linstat.models.fit import Fit
from linstat.reporting.code import translations
from linstat.reporting.content import Bullets, Code, Content, Paragraph, Section
from linstat.reporting.figures.estimates import full_names
from linstat.reporting.focus import words
from linstat.reporting.focus.pieces import interaction_tests
from linstat.reporting.prose.interpretation import statements
from linstat.reporting.prose.methods import methods
from linstat.reporting.prose.numbers import counted, significant
from linstat.reporting.prose.wording import topic_in_sentence
from linstat.reporting.sections import accuracy, goodness
from linstat.reporting.sections.summary import kept_terms
from linstat.reporting.steps import with_step
from linstat.reporting.study import Study

MOST_RESULTS = 5


def paragraphs(study: Study[Fit]) -> Iterator[Content]:
    yield Section(
        "methods",
        "Methods",
        [Paragraph(methods(study, *_focus(study), *_validation(study)), "quote")],
    )
    yield Section("results", "Results", [Paragraph(_results(study), "quote")])


def _focus(study: Study[Fit]) -> list[str]:
    if not study.focus:
        return []
    return [f"The variable of interest was {study.phrase(study.focus)}.", *words.how(study, past=True)]


def _validation(study: Study[Fit]) -> list[str]:
    """How the scores that Results quotes were got."""
    found = study.once(accuracy.validation)
    sentences = [] if isinstance(found, str) else [f"Prediction was assessed by {found.method}."]
    if study.held_out:
        rows = counted(len(study.held_out.block), "row")
        sentences.append(f"The model was also tested on {rows} that it was not fitted to.")
    return sentences


def _results(study: Study[Any]) -> str:
    account = study.fit.account
    sentences = [f"The analysis included {account.nobs:,} observations{events(study)}"]
    if account.dropped:
        left_out = account.read - account.used
        sentences[0] += f"; {counted(left_out, 'row')} {'was' if left_out == 1 else 'were'} left out"
    sentences[0] += "."
    if study.focus:
        sentences += [words.effect_sentence(study), interaction_tests(study)]
    if own := study.fit.spec.results:
        sentences.append(located("reporting", own)(study))
    if test := goodness.overall_test(study):
        is_better = study.once(goodness.all_statistics)["p"] < 1 - study.level
        verdict = "fits better than" if is_better else "is not clearly better than"
        sentences.append(f"The model {verdict} {goodness.baseline(study)}: {test}.")
    explained = goodness.explained(study)
    sentences += [explained if test else explained.replace("It ", "The model ", 1), accuracy.verdict(study)]
    if concerns := [topic_in_sentence(finding.name) for finding in study.findings.concerns]:
        sentences.append(f"Diagnostics raised concerns about {listing(concerns)}.")
    if study.focus:
        sentences.append(words.sensitivity(study))
    return " ".join(filter(None, sentences))


def events(study: Study[Any]) -> str:
    """How many had the event, which a reader needs to judge a ratio."""
    fit = study.fit
    if not (fit.design.response.kind == "event" or has_risk_ratios(fit)) or fit.design.roles.trials:
        return ""
    total = study.rows.sum(lambda block: scaled(block.y, block.count).sum())
    return f", with {counted(round(total), 'event')}"


def estimated(study: Study[Any]) -> str:
    """The main estimates of a fit that has tests. With a focus, the others only adjust its estimate."""
    if study.focus:
        return ""
    found = study.once(statements)[:MOST_RESULTS]
    if len(study.once(statements)) > len(found):
        found = [*found, "The table of coefficients has the remaining estimates."]
    if found and len(study.fit.design.variables) > 1:
        found = ["Each estimate is adjusted for the other variables.", *found]
    return " ".join(found)


def shrunken(study: Study[Any]) -> str:
    """The main estimates of a penalised fit and, where it selects, how many it kept."""
    every, kept, frame, _ = kept_terms(study, MOST_RESULTS)
    names = study.once(full_names)
    named = [
        f"{significant(value)} for {with_step(study, _spoken(study, name, names[name]), name)}"
        for name, value in frame["estimate"].items()
    ]
    sentences = []
    if kept < every:
        sentences.append(f"The penalty kept {kept:,} of {counted(every, 'term')}.")
    if named:
        verb = "included" if len(named) < kept else "were" if kept > 1 else "was"
        sentences.append(f"The shrunken coefficient{'s' if kept > 1 else ''} {verb} {listing(named)}.")
    return " ".join(sentences)


def _spoken(study: Study[Any], column: str, full_name: str) -> str:
    """As in "species being Gentoo (against Adelie)"."""
    reference = full_name.removeprefix(study.term(column)).replace("(vs ", "(against ", 1)
    return study.phrase(column).replace(": ", " being ") + reference


def report_command(call: Call, options: dict[str, Any], verb: str, *words: str) -> Code:
    """The command that writes the report again, with any further `words` after the formula."""
    (page_file, page), (paper_file, paper) = _outputs(options)
    named = [] if verb == "report" else ["-o", page_file]  # report names its page after the data
    return Code(
        replace(call, page=page).command(verb, *words, *named),
        "Command line",
        in_paper=replace(call, page=paper).command(verb, *words, "-o", paper_file),
    )


def report_python(name: str, lines: str, options: dict[str, Any]) -> Code:
    """The same in Python, after `lines` that give this name to a fit or a comparison."""
    page, paper = (
        f'import linstat\n\n{lines}\nlinstat.report({name}, "{file}"'
        f"{''.join(f', {key}={value!r}' for key, value in own.items())})"
        for file, own in _outputs(options)
    )
    return Code(page, "Python", in_paper=paper)


def _outputs(options: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
    """The page's file and options, and the paper's."""
    without_templates = {name: value for name, value in options.items() if name != "templates"}
    return [("report.html", options), ("report.docx", without_templates)]


def remaking(study: Study[Fit]) -> Iterator[Content]:
    call, options = Call.of(study.fit), study.settings
    blocks: list[Content] = [
        report_command(call, options, "report"),
        report_python("fit", f"fit = {call.python()}", options),
    ]
    if call.file is None:
        blocks.append(Paragraph("The table was not a file: data and data.csv stand for it.", "aside"))
    yield Section("remake", "To make this report again", [*blocks, versions(study.verify)])
    if others := list(translations.elsewhere(study)):
        yield Section("elsewhere", "The same model elsewhere", others)


def versions(verified: bool) -> Paragraph:
    packages = ["numpy", "scipy", "pandas", "matplotlib", *(["statsmodels", "sympy"] if verified else [])]
    found = [f"linstat {linstat.__version__}", f"Python {platform.python_version()}"]
    found += [f"{name} {metadata.version(name)}" for name in packages]
    return Paragraph(f"Made with {listing(found)}.", "aside")


def limits(study: Study[Fit]) -> Iterator[Content]:
    fit = study.fit
    items = [
        "Confounding. Whether an association is causal depends on what was not measured.",
        "The sampling design: whom the rows represent, and any survey weights or strata.",
    ]
    if has_random_effects(fit):
        items.append(
            "Whether the groups are independent, and whether any grouping is missing from the model."
        )
    elif not fit.design.roles.cluster:
        ordered = (
            "apart from their order in time"
            if fit.design.roles.time
            else "which repeated or grouped measurements are not"
        )
        items.append(f"Whether the rows are independent, {ordered}.")
    if any(cause.startswith("missing") for cause in fit.account.dropped):
        items.append(
            "Why values are missing. Dropping rows can bias the estimates if missingness depends on the "
            "response."
        )
    items.append("Errors of measurement, and how many other models were tried before this one.")
    if study.checks is None:
        items.append("The arithmetic: verification was skipped.")
    yield Section("unchecked", "What was not checked", [Bullets(items)])
