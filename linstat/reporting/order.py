"""Which estimates a summary has room for. The formula's order decides, and never their p-values."""

from typing import Any

import numpy as np
import pandas as pd

from linstat.reporting.study import Study

MANY_LEVELS = 10
"""A factor with more coefficients is taken to be a control, such as a dummy for each person."""
MOST_IN_ORDER = 30
"""Among more terms that a penalty keeps, the formula's order says nothing, and the largest are shown."""


def in_order(study: Study[Any]) -> list[int]:
    """The places of the design's terms, the focus's first, less those of many-levelled controls."""
    design = study.fit.design

    def is_control(place: int) -> bool:
        term = design.terms[place]
        is_matrix = all(design.variables[name].width > 1 for name in term.variables)
        return term.stop - term.start > MANY_LEVELS and not is_matrix and term.variables != (study.focus,)

    places = sorted(
        range(len(design.terms)), key=lambda place: study.focus not in design.terms[place].variables
    )
    return [place for place in places if not is_control(place)] or list(places)


def leading(study: Study[Any], frame: pd.DataFrame, most: int) -> tuple[pd.DataFrame, str]:
    """The rows of the first `most` design columns, in every class, and a sentence if any are left out."""
    design, columns = study.fit.design, frame.index.get_level_values(-1)
    present = set(columns)
    if len(present) <= most:
        return frame, ""
    terms = [design.terms[place] for place in in_order(study)]
    names = [name for term in terms for name in design.names[term.span] if name in present][:most]
    shown = frame[columns.isin(names or columns.unique()[:most])]
    count = len(set(shown.index.get_level_values(-1)))
    controls = ", without the factors that have many levels" if len(terms) < len(design.terms) else ""
    verb = "are" if count > 1 else "is"
    order = "in the formula's order"
    if study.has_focus:
        order = f"with priority for those of {study.phrase(study.focus or '')}"
    return shown, f"Shown {verb} {count} of {len(present):,} terms, {order}{controls}."


def leading_or_largest(
    study: Study[Any], frame: pd.DataFrame, sizes: pd.Series, most: int
) -> tuple[pd.DataFrame, str]:
    """The same for a model that is fitted to predict, and may have very many terms."""
    if len(frame) <= MOST_IN_ORDER:
        return leading(study, frame, most)
    design = study.fit.design
    own = [name for term in design.terms if study.focus in term.variables for name in design.names[term.span]]
    shown = frame[frame.index.isin(sizes.abs().mask(sizes.index.isin(own), np.inf).nlargest(most).index)]
    which = "the focus and those" if own else "those"
    return (
        shown,
        f"Shown are {len(shown)} of {len(frame):,} terms: {which} that are largest for their spread.",
    )
