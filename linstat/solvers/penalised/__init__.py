"""Ridge along a grid of k, and the scaled columns and passes that it shares with the lasso."""
