"""The covariance of the estimates: classical, or a sandwich, and its degrees of freedom."""
