"""The questions that are asked of a fit with absorbed fixed effects."""
