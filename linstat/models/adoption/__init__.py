"""A fitted statsmodels result, fitted again by linstat. It is only read: statsmodels is not imported."""
