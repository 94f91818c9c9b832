"""Blocks become estimates. Solvers see arrays, never names."""
