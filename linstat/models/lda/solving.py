"""Guards round a discriminant's options and its solver: each failure gets its cause and its remedy."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.errors import DataError, is_number, listing
from linstat.core.system.progress import announce
from linstat.design.dataset import Dataset
from linstat.design.design import Design
from linstat.design.levels import find_level
from linstat.likelihood.continuous import Gaussian
from linstat.models.failures import named_failures
from linstat.solvers.lda import Discriminant, SingularScatter, discriminate, scatter_of

_SHRINK = 'use shrinkage="auto" (--shrinkage auto)'


def read_priors(priors: Any, design: Design) -> dict[str, float]:
    """A probability for each class, in their order."""
    classes, label = design.response.levels or (), design.response.label
    if isinstance(priors, str) and priors == "equal":
        return dict.fromkeys(classes, 1 / len(classes))
    if isinstance(priors, Mapping | pd.Series):
        named = {find_level(name, classes, "priors", label): value for name, value in priors.items()}
        priors = [named[name] for name in classes if name in named]
    values = list(priors) if np.ndim(priors) == 1 else []
    if len(values) != len(classes) or not all(is_number(value) and value > 0 for value in values):
        raise DataError(
            f'priors is "equal", or a probability above zero for each class of {label}: '
            f"{listing(map(repr, classes))}."
        )
    if not abs(sum(values) - 1) <= 1e-5:
        raise DataError(f"The priors add up to {sum(values):g}. Make them add up to 1.")
    return {name: float(value / sum(values)) for name, value in zip(classes, values, strict=True)}


def solve_lda(dataset: Dataset, options: dict[str, Any]) -> Discriminant:
    """The discriminant of these rows, or an error that names the cause and the remedy."""
    design, nobs, shrinkage = dataset.design, dataset.rows.size, options.get("shrinkage", 0)
    classes, width = design.response.levels or (), len(design.names) - 1
    if nobs - len(classes) < (1 if shrinkage else width):
        remedy = "Each class has a single row." if nobs <= len(classes) else f"Use fewer terms, or {_SHRINK}."
        raise DataError(
            f"There are too few rows: {nobs:,} for {len(classes):,} class means and the covariance of "
            f"{width:,} column{'s' if width > 1 else ''}. {remedy}"
        )
    announce("Fitting")
    with named_failures(dataset, Gaussian()):
        scatter = scatter_of(dataset.rows, len(classes))
        if not scatter.counts.all():
            raise DataError(f"None of these rows is of the class {classes[scatter.counts.argmin()]!r}.")
        priors = np.array(list(options["priors"].values())) if "priors" in options else scatter.counts / nobs
        try:
            found = discriminate(dataset.rows, scatter, priors, None if shrinkage == "auto" else shrinkage)
        except SingularScatter as failure:
            names = [design.names[column] for column in failure.columns]
            what = f"A combination of {listing(names)}" if len(names) > 1 else listing(names)
            raise DataError(
                f"{what} is constant within each class of "
                f"{design.response.label}, so the within-class scatter is singular and its weight would be "
                f"infinite. Drop it, or {_SHRINK}."
            ) from None
    if not found.kept.any():
        raise DataError(f"Nothing can tell the classes apart: {listing(design.names[1:])} never varies.")
    return found
