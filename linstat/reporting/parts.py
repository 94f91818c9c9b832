"""A fit's coefficients, seen one linear predictor's formula at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from linstat.models.abilities import has_parts
from linstat.reporting.prose.wording import Scale, part_scale, scale
from linstat.reporting.steps import steps
from linstat.reporting.study import Study


@dataclass(frozen=True)
class PartTable:
    """One part's rows of a table of coefficients, and what they measure."""

    study: Study[Any]
    """A study whose design is this part's, so that it names these rows."""
    frame: pd.DataFrame
    scale: Scale
    ratio: str | None
    """The name of an exponentiated coefficient, such as "odds ratio", or None."""
    ratio_of: str = ""
    """What it is a ratio of, where its name leaves that open."""
    place: int = 0
    """Among the likelihood's parts."""
    part: str = ""
    """Its name, where the fit has the coefficients of several."""

    def name(self, base: str) -> str:
        """The name of its table or figure. The first part keeps the plain one."""
        return f"{base}-{self.part}" if self.place else base

    def title(self, base: str) -> str:
        return f"{base}: {self.part}" if self.part else base


def by_part(study: Study[Any], frame: pd.DataFrame) -> Iterator[PartTable]:
    """The rows of each part that has a formula. A GLM has one part."""
    fit = study.fit
    if not has_parts(fit):
        yield PartTable(study, frame, scale(study), fit.ratio_kind)
        return
    several = frame.index.nlevels > 1
    for place, (part, own) in enumerate(zip(fit.family.parts, fit.design.parts, strict=True)):
        if not own.formula:
            continue
        design = replace(fit.design, layout=own.layout, names=own.names, terms=own.terms)
        labels = {"Intercept": part.linked, **study.labels} if fit.is_constant(own) else study.labels
        naming = replace(study, fit=replace(fit, design=design), labels=labels, _worked_out={})
        vars(naming)["sample"] = replace(study.sample, layout=own.layout)
        naming.expect(steps, partial(study.once, steps))
        measured = part_scale(study, part)
        yield PartTable(
            naming,
            frame.loc[part.name] if several else frame,
            measured,
            ratio=measured.measure if measured.log_base else None,
            ratio_of=measured.outcome,
            place=place,
            part=part.name if several else "",
        )
