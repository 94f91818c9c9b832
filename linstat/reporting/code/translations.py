"""A fit written as R and statsmodels code, for a reader who would check it there.

A model's entry in the catalogue names a function for each program, which gives a `Script` for the table `d`.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from linstat.core.errors import listing
from linstat.models.abilities import has_estimate
from linstat.models.catalogue import located
from linstat.models.fit import Fit
from linstat.reporting.code.dialects.dialect import literal
from linstat.reporting.code.python import preamble
from linstat.reporting.code.script import Quantity, Script
from linstat.reporting.code.table import TableSource
from linstat.reporting.content import Code, Content, Paragraph
from linstat.reporting.study import Study

LONGEST = 6000
"""Longer code, as of hundreds of terms, is left off the page."""


class Translations(NamedTuple):
    export: str
    """Python that saves the rows of `fit` for the scripts; empty if they read the fitted file."""
    scripts: dict[str, Script]
    """By program, from reading the table to printing the fit."""


def translate(fit: Fit) -> Translations:
    source, spec = TableSource.of(fit), fit.spec
    scripts = {}
    for program, function, reading in (
        ("R", spec.r_code, source.for_r),
        ("statsmodels", spec.statsmodels_code, source.for_pandas),
    ):
        if function:
            script = located("reporting", function)(fit)
            lines = [*reading(), *script.lines] if script.lines else []
            if lines and program == "statsmodels":
                lines = [*preamble("\n".join(lines)), *lines]
            scripts[program] = Script(
                lines, {**script.differences, **_withheld(fit)} if lines else script.differences
            )
    export = "" if source.is_original else f"fit.model_frame().to_csv({literal(source.file)}, index=False)"
    return Translations(export, scripts)


def _withheld(fit: Fit) -> dict[Quantity, str]:
    """Other programs print what rounding or the choice of levels makes up, where linstat gives nothing."""
    if not has_estimate(fit):
        return {}
    estimate = fit.estimate
    names = listing(np.array(estimate.labels)[estimate.known & np.isnan(estimate.se)], most=4)
    if not names:
        return {}
    found: dict[Quantity, str] = {
        "withheld": f"The report has no standard error for {names}, and any printed here means nothing."
    }
    if fit.covariance.kind in ("HC2", "HC3") and fit.covariance.blind is not None:
        found["errors"] = (
            f"A row of leverage 1 may also leave this program with no {fit.covariance.kind} errors at all."
        )
    return found


def elsewhere(study: Study[Any]) -> Iterator[Content]:
    if any(variable.width > 1 for variable in study.fit.design.variables.values()):
        return  # a matrix is no column of a table
    export, scripts = translate(study.fit)
    if export and any(0 < len(script.text) <= LONGEST for script in scripts.values()):
        yield Paragraph(
            "Other programs may not read this table as linstat did. So first save the rows that were used, "
            "after the Python lines above."
        )
        yield Code(export, "Python")
    for program, script in scripts.items():
        if len(script.text) > LONGEST:
            yield Paragraph(f"The {program} code for this model is too long to show.", "aside")
            continue
        if script.lines:
            yield Code(script.text, program)
        if script.differences:
            yield Paragraph(" ".join(script.differences.values()), "aside")
