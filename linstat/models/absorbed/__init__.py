"""Least squares and Poisson regression with absorbed fixed effects."""
