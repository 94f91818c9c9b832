"""Models that are a row likelihood of several parts, and nothing else."""
