"""Running a fit's checks."""

import numpy as np

from linstat.core.errors import DataError
from linstat.core.progress import announce
from linstat.models.catalogue import located
from linstat.models.fit import Fit
from linstat.verification.check import Checks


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
    checkers = [located("verification", name) for name in fit.spec.checks]
    # Wrong estimates may leave a formula's domain. They then fail their checks, which says enough.
    with np.errstate(all="ignore"):
        return Checks(check for checker in checkers for check in checker(fit))
