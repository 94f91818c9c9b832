"""A fit of several parts, seen one part at a time."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from linstat.likelihood.row import Part
from linstat.reporting.steps import steps
from linstat.reporting.study import Study


def by_part(study: Study[Any], frame: pd.DataFrame) -> Iterator[tuple[Part, Study[Any], pd.DataFrame]]:
    """Each part that has a formula, a study that names its columns, and its rows of a table."""
    fit = study.fit
    for part, own in zip(fit.family.parts, fit.design.parts, strict=True):
        if own.formula:
            design = replace(fit.design, layout=own.layout, names=own.names, terms=own.terms)
            naming = replace(study, fit=replace(fit, design=design), _worked_out={})
            vars(naming)["sample"] = replace(study.sample, layout=own.layout)
            naming.expect(steps, partial(study.once, steps))
            yield part, naming, frame.loc[part.name] if frame.index.nlevels > 1 else frame
