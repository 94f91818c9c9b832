"""Each model's derivation, with every formula evaluated against the solver's own code."""
