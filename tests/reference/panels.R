# Writes panels.json. Run from this folder, with fixest installed: Rscript panels.R
# It reads panels.csv, which panels.py makes.
suppressMessages(library(fixest))
setFixest_notes(FALSE)
d <- read.csv("panels.csv")

summarised <- function(fit, ...) {
  table <- coeftable(fit, ...)
  list(terms = I(rownames(table)), estimate = I(table[, 1]), se = I(table[, 2]), p = I(table[, 4]), nobs = nobs(fit))
}
linear <- function(formula, ...) feols(formula, d, fixef.tol = 1e-11, ...)
counts <- function(formula, ...) fepois(formula, d, fixef.tol = 1e-11, glm.tol = 1e-12, ...)
fits <- list(
  one = linear(y ~ x + z | firm),
  two = linear(y ~ x + z | firm + year),
  three = linear(y ~ x + z | firm + year + shift),
  crossed = linear(y ~ x + z | firm + region^year),
  weighted = linear(y ~ x + z | firm + year, weights = ~w),
  poisson = counts(k ~ x + z | firm + year),
  rates = counts(k ~ x + z | firm + year, offset = ~ log(w)),
  lags = linear(y ~ l(x, 1) + l(x, 2) + d(z) | firm, panel.id = ~ firm + year)
)
results <- lapply(fits, function(fit) list(
  classical = summarised(fit, vcov = "iid"),
  HC1 = summarised(fit, vcov = "hetero"),
  firm = summarised(fit, vcov = ~firm),
  region = summarised(fit, vcov = ~region),
  year = summarised(fit, vcov = ~year),
  both = summarised(fit, vcov = ~ firm + year),
  loglik = as.numeric(logLik(fit)),
  r2 = if (fit$method == "feols") as.list(r2(fit, c("r2", "ar2", "wr2"))) else as.list(r2(fit, "pr2"))
))
results$effects <- lapply(fixef(fits$two, fixef.tol = 1e-11), as.list)
results$version <- as.character(packageVersion("fixest"))
jsonlite::write_json(results, "panels.json", digits = NA, auto_unbox = TRUE)
