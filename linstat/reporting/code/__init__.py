"""A fit as R and statsmodels code."""
