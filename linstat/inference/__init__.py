"""Covariances, tests, intervals and effects, each written once for all models."""
