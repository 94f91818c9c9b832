"""Linear models by maximum likelihood, with a checked HTML report.

>>> import linstat
>>> fit = linstat.ols("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 4]})
>>> float(fit.coef["x"].round(2))
0.8
"""

import lazy_loader

__version__ = "0.1.0"

# The public names are listed in __init__.pyi, and load on first use: importing linstat costs nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
