"""Transforms that learn from the rows: polynomials, splines and their quantiles."""
