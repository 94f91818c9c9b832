"""Least squares and Poisson regression with fixed effects that never become columns."""
