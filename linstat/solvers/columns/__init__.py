"""The well-conditioned working columns that solvers see, and which of a design's are aliased."""
