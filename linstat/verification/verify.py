"""Running a fit's checks."""

from importlib import import_module

import numpy as np

from linstat.core.errors import DataError
from linstat.core.progress import announce
from linstat.models.fit import Fit
from linstat.verification.check import Checks

CHECKERS = {
    "ols": "regression",
    "logistic": "regression",
    "glm": "regression",
    "multinomial": "regression",
    "ridge": "penalised",
    "lasso": "penalised",
    "elastic_net": "penalised",
    "lda": "lda",
    "local": "local",
}
"""For each model, the module of this folder whose `checks(fit)` yields its checks."""
DERIVATIONS = {
    "ridge": "penalised_steps",
    "lasso": "penalised_steps",
    "elastic_net": "penalised_steps",
    "lda": "lda_steps",
    "local": "local_steps",
}
"""The same for the steps of its derivation, where the module above has only the cross-check."""


def verify(fit: Fit) -> Checks:
    """Check a fit against statsmodels, and its derivation against the solver's own code.

    >>> import linstat
    >>> checks = verify(linstat.ols("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [1, 3, 2, 4, 7]}))
    >>> {check.status for check in checks}
    {'agrees'}
    """
    if not isinstance(fit, Fit):
        raise DataError(f"verify takes a fit, such as linstat.ols gives, not a {type(fit).__name__}.")
    announce("Checking")
    modules = [table[fit.model] for table in (CHECKERS, DERIVATIONS) if fit.model in table]
    # Wrong estimates may leave a formula's domain. They then fail their checks, which says enough.
    with np.errstate(all="ignore"):
        return Checks(
            check for name in modules for check in import_module(f"linstat.verification.{name}").checks(fit)
        )
