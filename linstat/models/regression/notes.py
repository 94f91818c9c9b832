"""What a reader must be told about a fit, wherever it is shown."""

import numpy as np

from linstat.core.errors import listing
from linstat.design.design import Design
from linstat.inference.estimate import Estimate
from linstat.solvers.basis import Basis

MOST_ALIASES = 5
MOST_TERMS = 6


def notes_on(estimate: Estimate) -> list[str]:
    """Aliased columns, standard errors that are missing, and fits on the edge of the parameter space."""
    solution, design = estimate.solution, estimate.design
    notes = alias_notes(design, solution.model.basis, "estimate")
    if estimate.covariance.is_robust:
        notes += estimate.blind_notes(np.array(estimate.labels)[estimate.known & np.isnan(estimate.se)])
    if solution.is_exact:
        notes.append(
            "The fit is exact: every residual is zero, so there are no tests and the likelihood is unbounded."
        )
    if getattr(solution.model.family, "alpha", None) == 0:
        notes.append(
            "The counts vary no more than a Poisson's would, so α is zero and this is the Poisson fit."
        )
    return notes


def alias_notes(design: Design, basis: Basis, lacking: str) -> list[str]:
    """The first few aliased columns with their dependencies, and then the rest by name."""
    names = [design.names[column] for column in basis.aliased]
    notes = [
        f"{name} is aliased, and has no {lacking}: {dependency(design, basis, which)} in every row used."
        for which, name in enumerate(names[:MOST_ALIASES])
    ]
    return notes + [f"Also aliased: {listing(names[MOST_ALIASES:])}."] * (len(names) > MOST_ALIASES)


def dependency(design: Design, basis: Basis, which: int) -> str:
    """The equation that an aliased column obeys, as in "z = 1 - 2·x"."""
    column, weights = basis.aliased[which], -basis.dependencies[:, which]
    others = [other for other in np.flatnonzero(weights) if other != column]
    right = ""
    for other in others[:MOST_TERMS]:
        size = f"{abs(weights[other]):.4g}"
        name = design.names[other] if size == "1" else f"{size}·{design.names[other]}"
        right += (
            f" {'-' if weights[other] < 0 else '+'} {size if design.layout.intercept and not other else name}"
        )
    right += f" and {len(others) - MOST_TERMS} more terms" if len(others) > MOST_TERMS else ""
    return f"{design.names[column]} = {right.removeprefix(' + ').strip() or 0}"
