"""Errors, limits, and the runner of sums over row blocks."""
