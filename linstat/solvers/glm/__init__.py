"""The maximum of a GLM's likelihood, its dispersion and null fit, and why it may have none."""
