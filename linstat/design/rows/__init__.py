"""Which rows a model uses, and what passes over them learn."""
