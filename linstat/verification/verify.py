"""Running a fit's checks."""

import threading
from typing import Any

import numpy as np

from linstat.core.system.progress import announce
from linstat.models.adoption.subject import as_fit
from linstat.models.catalogue import located
from linstat.verification.check import Checks

_one_at_a_time = threading.RLock()
"""The libraries that check swap the process's warning filters, which would undo another thread's silence."""


def verify(fit: Any) -> Checks:
    """Check a fit against statsmodels, and its derivation against the solver's own code.

    A fitted statsmodels result is fitted again first, and refused if its estimates differ.

    >>> import linstat
    >>> checks = verify(linstat.ols("y ~ x", {"x": [1, 2, 3, 4, 5], "y": [1, 3, 2, 4, 7]}))
    >>> {check.status for check in checks}
    {'agrees'}
    """
    fit = as_fit(fit, "verify")
    announce("Checking")
    checkers = [located("verification", name) for name in fit.spec.checks]
    # Wrong estimates may leave a formula's domain. They then fail their checks, which says enough.
    with np.errstate(all="ignore"), _one_at_a_time:
        return Checks(check for checker in checkers for check in checker(fit))
