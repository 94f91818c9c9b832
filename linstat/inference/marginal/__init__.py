"""Marginal effects and adjusted means, overall and within subgroups."""
