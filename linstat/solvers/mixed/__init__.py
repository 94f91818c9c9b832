"""Mixed models: η = Xβ + Zb, with each group's effects b drawn from N(0, Σ) and integrated out."""
