"""Regressions by maximum likelihood."""
