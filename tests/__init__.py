"""A package, so that the sweep in benchmarks can import the auditor."""
