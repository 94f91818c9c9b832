"""Mixed models: the fit, its groups and variances, and what compares and resamples it."""
