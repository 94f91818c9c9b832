"""The checks of a fit with absorbed fixed effects."""
