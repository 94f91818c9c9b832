"""A fit becomes checks. The only importer of SymPy and statsmodels."""
