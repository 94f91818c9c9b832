"""What `report`, `diagnose` and `verify` are given, as a fit."""

from typing import Any

from linstat.core.errors import DataError
from linstat.models.fit import Fit


def as_fit(subject: Any, function: str, takes: str = "a fit") -> Fit:
    """A fit as it is, or linstat's own fit of a statsmodels result. `function` is named in a refusal."""
    if isinstance(subject, Fit):
        return subject
    if any(kind.__module__.startswith("statsmodels.") for kind in type(subject).__mro__):
        from linstat.models.adoption.result import refitted

        return refitted(subject)
    raise DataError(
        f"{function} takes {takes}, or a fitted statsmodels result, not a {type(subject).__name__}."
    )
