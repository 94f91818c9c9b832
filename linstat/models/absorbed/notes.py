"""Why a column has no estimate beside fixed effects, and why a row is left out."""

import numpy as np

from linstat.core.errors import listing
from linstat.design.design import Design, PartDesign
from linstat.solvers.columns.basis import Basis

ALL_ZERO, SINGLETON, SEPARATED = "all-zero group", "singleton", "separated by the fixed effects"
"""The causes of dropping a row, as `Account.dropped` has them."""


def determined_notes(design: Design | PartDesign, basis: Basis, most: int) -> list[str]:
    """Whole terms that the effects determine, then columns that others help to determine, then overlaps."""
    names, involved = np.array(design.names), basis.dependencies != 0
    effects = f"The fixed effects of {listing(factor.key for factor in design.layout.absorbed)}"
    alone = set(basis.aliased[involved.sum(axis=0) == 1].tolist())
    determined: list[str] = []
    for term in design.terms:
        own = [column for column in range(term.start, term.stop) if column in alone]
        determined += [term.label] if len(own) == term.stop - term.start else names[own].tolist()
    notes = []
    if determined:
        which = "they have no estimates" if determined[1:] else "it has no estimate"
        notes.append(f"{effects} determine {listing(determined)}, so {which}.")
    rest = [n for n, column in enumerate(basis.aliased) if column not in alone and n not in basis.arbitrary]
    for which_one in rest[:most]:
        name = names[basis.aliased[which_one]]
        others = listing(other for other in names[involved[:, which_one]].tolist() if other != name)
        notes.append(
            f"{name} is aliased, and has no estimate: given the fixed effects, it follows from {others}."
        )
    if rest[most:]:
        notes.append(f"Also aliased: {listing(names[basis.aliased[rest[most:]]].tolist())}.")
    if basis.arbitrary:
        notes.append(
            f"{effects} determine a sum of {listing(names[basis.confounded].tolist())}, so none has its own "
            "estimate. For differences from a reference level, write x * g in place of x:g, or merge levels."
        )
    return notes
