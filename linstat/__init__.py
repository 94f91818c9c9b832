"""Linear models by maximum likelihood, with a checked HTML report."""
