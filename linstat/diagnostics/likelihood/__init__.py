"""Questions for any row likelihood. They need no deviance, only scores and quantile residuals."""
