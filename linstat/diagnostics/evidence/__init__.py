"""The residuals, sums and trial fits from which questions are answered."""
