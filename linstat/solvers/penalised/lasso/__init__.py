"""The lasso and the elastic net along a grid of penalties."""
