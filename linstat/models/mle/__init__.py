"""The user's own likelihood, from a typed log-density and a formula for each of its parameters."""
