"""The saved form of a fit, which docs/saved-fits.md describes key by key."""
