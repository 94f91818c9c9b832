"""What the solvers raise about columns, as errors that name the cause and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from linstat.core.block import Block
from linstat.core.errors import (
    ConvergenceError,
    DataError,
    LinstatError,
    SeparationError,
    listing,
)
from linstat.design.dataset import Dataset
from linstat.design.design import Design
from linstat.design.response import Outcomes
from linstat.inference.estimate import coefficient_index
from linstat.likelihood.family import Family
from linstat.likelihood.links import LINKS
from linstat.likelihood.row import RowLikelihood
from linstat.models.history import path_of
from linstat.models.text import number
from linstat.solvers.columns.centring import OutOfRange
from linstat.solvers.glm.edge import OnEdge
from linstat.solvers.glm.separation import Separated
from linstat.solvers.glm.solve import TooFewRows
from linstat.solvers.newton import Stalled
from linstat.solvers.parts import NoMaximum


def require_support(dataset: Dataset, family: RowLikelihood) -> None:
    """Refuse a response that the family cannot give, naming the first such row."""
    if type(family).in_support is RowLikelihood.in_support or dataset.design.response.levels:
        return

    # A family takes a range, perhaps of whole numbers, so a few responses can vouch for all.
    seen = dataset.rows.foreseen.get(Outcomes)
    if seen and isinstance(family, Family) and family.in_support(np.array(seen.extremes)).all():
        return

    def stray(part: Block) -> tuple[object, float] | None:
        outside = np.flatnonzero(~family.in_support(family.response(part)))
        return (part.label[outside[0]], part.y[outside[0]]) if len(outside) else None

    if found := dataset.rows.parts.first(stray):
        row = dataset.account.origin.row_name(found[0])
        raise DataError(
            f"{dataset.design.response.label} is {found[1]:.15g} in row {row}, "
            f"but the {family.name} family takes {family.support}. {family.advice}"
        )


@contextmanager
def named_failures(dataset: Dataset, family: RowLikelihood) -> Iterator[None]:
    """Turn what solvers raise about columns into errors that name them."""
    design, nobs = dataset.design, dataset.account.nobs
    try:
        yield
    except OutOfRange as failure:
        names = design.parts[failure.part].names
        name = design.response.label if failure.column is None else names[failure.column]
        raise DataError(
            f"The values of {name} are too large or too small to be squared. Change its units."
        ) from None
    except TooFewRows as failure:
        size = failure.rank if design.others else len(design.names)
        unknowns = "coefficients and a variance" if family.has_dispersion else "coefficients"
        raise DataError(
            f"There are too few rows: {nobs:,} for {size:,} {unknowns}. "
            "Use fewer terms, or ridge or the lasso."
        ) from None
    except Separated as failure:
        assert isinstance(family, Family)
        raise SeparationError(_separation(design, family, failure)) from None
    except OnEdge as failure:
        raise SeparationError(_on_edge(dataset, family, failure)) from None
    except NoMaximum as failure:
        if isinstance(error := _no_maximum(design, family, failure), SeparationError):
            error.loglik = failure.loglik
        raise error from None
    except Stalled as failure:
        raise ConvergenceError(
            f"The fit did not reach a maximum: {failure}. Try another link or family, fewer terms, "
            "or a look at the extreme rows.",
            failure.history and path_of(failure.history, coefficient_index(design, family)),
        ) from None


def _on_edge(dataset: Dataset, family: RowLikelihood, failure: OnEdge) -> str:
    names = listing(map(dataset.account.origin.row_name, failure.labels))
    rows = f"row {names}" if failure.count == 1 else f"rows {names}"
    if failure.count > len(failure.labels):
        rows = f"{failure.count:,} rows, such as {names}"
    other = (
        'For risk ratios, use family="poisson" with cov="HC0"'
        if family.parts[0].link == "log"
        else 'For risk differences, use ols with cov="HC3"'
    )
    ends = listing(map(str, sorted(failure.ends)), "or")
    return (
        f"The maximum is on the boundary: the fitted probability is {ends} in {rows}, where standard errors "
        f"are invalid. {other} on a 0/1 response, or take effects() of a logistic fit."
    )


def _no_maximum(design: Design, family: RowLikelihood, failure: NoMaximum) -> LinstatError:
    """A part that moves by its intercept alone is named as a whole."""
    several, directions = sum(bool(own.formula) for own in design.parts) > 1, iter(failure.direction)
    terms, wholes, limits, vanished = [], [], [], []
    for part, own in zip(family.parts, design.parts, strict=True):
        for _ in range(part.predictors):
            signs = {name: sign for name in own.names if (sign := next(directions))}
            if own.layout.intercept and list(signs) == ["Intercept"]:
                with np.errstate(all="ignore"):
                    limit = float(LINKS[part.link].inverse(signs["Intercept"] * np.inf))
                wholes.append(part.name)
                vanished += [part.vanishing] if part.vanishing and signs["Intercept"] < 0 else []
                limits.append(f"{part.name} goes to {number(limit)}")
            else:
                terms += [f"{part.name}:{name}" if several else name for name in signs if name != "Intercept"]
    if failure.cause == "unidentified":
        return ConvergenceError(
            f"The data do not identify {listing([*terms, *wholes])}: other values give the same likelihood, "
            "so there is no estimate. Fix a parameter, or drop a term."
        )
    if failure.cause == "unbounded":
        return ConvergenceError(
            f"The likelihood is unbounded: it grows without end{f' as {listing(limits)}' if limits else ''}, "
            "as it does where some rows can be fitted exactly. Use fewer terms, or more rows."
        )
    if failure.cause == "boundary":
        return SeparationError(
            f"The maximum is on the boundary: a further step in {listing([*terms, *wholes])} makes some row "
            "impossible, so standard errors are invalid. If a parameter bounds the response, as a uniform's "
            "ends do, its estimate is the largest or smallest response: write that number in its place, and "
            "fit any others. Otherwise keep the parameter in its range by a link."
        )
    if failure.cause == "corner":
        return ConvergenceError(
            f"The log-density has a corner in {listing(family.kinked)}, and the search ended on one, where "
            "there is no information to give a standard error. A Laplace's centre is the median: write that "
            "number in its place, or fit a smooth density with heavy tails, such as dlogis or dt."
        )
    if vanished and not terms:
        return SeparationError(" ".join(vanished))
    if not terms:
        return SeparationError(
            f"The maximum is on the boundary: the likelihood keeps rising as {listing(limits)}, where "
            "standard errors are invalid. Fit the simpler model that this gives."
        )
    return SeparationError(
        f"Separation: the likelihood keeps rising as the estimate for {listing(terms)} runs to infinity, so "
        "it has no maximum. Drop the term, or merge its levels."
    )


def _separation(design: Design, family: Family, failure: Separated) -> str:
    moving = failure.direction.reshape(family.predictors, -1).any(axis=0)
    columns = [
        design.names[column] for column in np.flatnonzero(moving) if column or not design.layout.intercept
    ]
    what = (
        "zero counts"
        if family.link == "log" and not family.is_binary
        else "outcome"
        if family.predictors == 1
        else "absence of a class"
    )
    cause = f"{listing(columns or ['the intercept'])} {'together predict' if columns[1:] else 'predicts'}"
    rows = f"at least {failure.rows:,} {'row' if failure.rows == 1 else 'rows'}"
    remedy = "Drop the term, or merge its levels."
    if not (family.is_quasi or family.has_edge):
        remedy = (
            "Use firth=True (--firth) for finite, penalised estimates, or drop the term or merge its levels."
        )
    return (
        f"Separation: {cause} the {what} of {design.response.label} perfectly in {rows}, so the likelihood "
        f"has no maximum and an estimate would be infinite. {remedy}"
    )
