"""What a reader must be told about a fit, wherever it is shown."""

import numpy as np

from linstat.core.errors import listing
from linstat.core.types import Array
from linstat.design.design import Design, PartDesign, Term
from linstat.inference.estimate import Estimate
from linstat.models.absorbed.notes import determined_notes
from linstat.solvers.columns.basis import Basis

MOST_ALIASES = 5
MOST_TERMS = 6


def notes_on(estimate: Estimate, *, rescaled_weights: bool) -> list[str]:
    """Aliased columns, standard errors that are missing, and fits on the edge of the parameter space."""
    solution, design = estimate.solution, estimate.design
    notes = []
    for part, own, basis in zip(solution.model.family.parts, design.parts, solution.model.bases, strict=True):
        prefix = f"In the {part.name} part, " if "part" in estimate.index.names else ""
        notes += [prefix + note for note in alias_notes(own, basis, "estimate")]
    if estimate.covariance.is_robust:
        notes += estimate.blind_notes(np.array(estimate.labels)[estimate.determined & np.isnan(estimate.se)])
    if estimate.has_sampling_weights:
        scaling = "The sampling weights are scaled to average 1. " if rescaled_weights else ""
        notes.append(
            f"{scaling}The fit maximises a pseudo-likelihood, so there is no AIC, and tests are Wald's."
        )
    if solution.model.family.is_quasi:
        notes.append(
            "A quasi-likelihood states only a mean and a variance, so there is no log-likelihood or AIC."
        )
    covariance = estimate.covariance
    if covariance.kind == "survey" and 2 * covariance.df < (covariance.groups or 0):
        notes.append(
            f"Each coefficient costs a degree of freedom among the {covariance.groups:,} clusters, so the "
            'tests may be very conservative. cov="CR2" gives each term its own.'
        )
    if solution.is_exact:
        notes.append(
            "The fit is exact: every residual is zero, so there are no tests and the likelihood is unbounded."
        )
    if getattr(solution.model.family, "alpha", None) == 0:
        notes.append(
            "The counts vary no more than a Poisson's would, so α is zero and this is the Poisson fit."
        )
    return notes


def alias_notes(design: Design | PartDesign, basis: Basis, lacking: str) -> list[str]:
    """Why each column that has no estimate has none: whole terms first, then columns, then overlaps."""
    if design.layout.absorbed:
        return determined_notes(design, basis, MOST_ALIASES)
    notes, told = [], set(basis.arbitrary)
    for term in design.terms if len(basis.aliased) else ():
        own = np.flatnonzero((basis.aliased >= term.start) & (basis.aliased < term.stop))
        hosts = [other for other in _tied_terms(design, basis, own) if other != term]
        if len(own) == term.stop - term.start and any(host.stop - host.start > 1 for host in hosts):
            together = " together" if hosts[1:] else ""
            notes.append(
                f"{term.label} is aliased, and has no {lacking}: it lies wholly within "
                f"{listing(host.label for host in hosts)}{together}, whose coefficients take up its effect."
            )
            told.update(own.tolist())
    rest = {design.names[column]: which for which, column in enumerate(basis.aliased) if which not in told}
    notes += [
        f"{name} is aliased, and has no {lacking}: {dependency(design, basis, which)} in every row used."
        for name, which in list(rest.items())[:MOST_ALIASES]
    ]
    if len(rest) > MOST_ALIASES:
        notes.append(f"Also aliased: {listing(list(rest)[MOST_ALIASES:])}.")
    if basis.arbitrary:
        terms = listing(term.label for term in _tied_terms(design, basis, np.array(basis.arbitrary)))
        names = listing(np.array(design.names)[basis.confounded].tolist())
        notes.append(
            f"{terms} overlap in part: {dependency(design, basis, basis.arbitrary[0])} in every row used. "
            f"So {names} are aliased with one another, and none has its own {lacking}. "
            "Merge the levels that overlap."
        )
    return notes


def _tied_terms(design: Design | PartDesign, basis: Basis, dependencies: Array) -> list[Term]:
    """The terms that have a part in some of these dependencies."""
    involved = np.asarray(basis.dependencies[:, dependencies].any(axis=1))
    return [term for term in design.terms if involved[term.span].any()]


def dependency(design: Design | PartDesign, basis: Basis, which: int) -> str:
    """The equation that an aliased column obeys, as in "z = 1 - 2*x"."""
    column, weights = basis.aliased[which], -basis.dependencies[:, which]
    others = [other for other in np.flatnonzero(weights) if other != column]
    right = ""
    for other in others[:MOST_TERMS]:
        size = f"{abs(weights[other]):.4g}"
        name = design.names[other] if size == "1" else f"{size}*{design.names[other]}"
        right += (
            f" {'-' if weights[other] < 0 else '+'} {size if design.layout.intercept and not other else name}"
        )
    right += f" and {len(others) - MOST_TERMS} more terms" if len(others) > MOST_TERMS else ""
    return f"{design.names[column]} = {right.removeprefix(' + ').strip() or 0}"
