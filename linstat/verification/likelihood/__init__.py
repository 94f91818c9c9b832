"""The checks of any row likelihood, from its density as plain mathematics."""
