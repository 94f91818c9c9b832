"""Questions for a mixed model. Most screen with the variances held, and then judge by one refit."""
