"""From a fit to its checks, each a `check.Check`. Only this folder imports SymPy and statsmodels."""
