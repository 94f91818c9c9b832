"""Running a fit's checks."""

from importlib import import_module

import numpy as np

from linstat.core.errors import DataError
from linstat.core.progress import announce
from linstat.models.fit import Fit
from linstat.verification.check import Checks

CHECKERS = {
    **dict.fromkeys(("ols", "logistic", "glm", "multinomial"), ("regression",)),
    **dict.fromkeys(("ridge", "lasso", "elastic_net"), ("crosscheck.penalised", "derivation.penalised")),
    "lda": ("crosscheck.lda", "derivation.lda"),
    "local": ("crosscheck.local", "derivation.local"),
}
"""For each model, the modules whose `checks(fit)` yield its checks. They are named, being slow to import."""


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
    modules = [import_module(f"linstat.verification.{name}") for name in CHECKERS[fit.model]]
    # Wrong estimates may leave a formula's domain. They then fail their checks, which says enough.
    with np.errstate(all="ignore"):
        return Checks(check for module in modules for check in module.checks(fit))
