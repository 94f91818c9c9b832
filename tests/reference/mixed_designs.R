# Writes mixed_designs.json: lme4's log-likelihood of each simulated design, the best of two optimisers.
# Run by: python benchmarks/mixed_accuracy.py --remake
suppressMessages(library(lme4))
arguments <- commandArgs(TRUE)
best <- function(d) {
  formula <- as.formula(d$formula[1])
  each <- sapply(c("bobyqa", "nloptwrap"), function(optimiser) tryCatch(logLik(
    if (d$family[1] == "gaussian") lmer(formula, d, REML = d$seed[1] %% 3 > 0, control = lmerControl(optimiser, calc.derivs = FALSE))
    else glmer(formula, d, d$family[1], control = glmerControl(optimiser, tolPwrss = 1e-12, calc.derivs = FALSE))
  ), error = function(failure) NA))
  if (all(is.na(each))) NA else max(each, na.rm = TRUE)
}
rows <- read.csv(arguments[1])
found <- suppressMessages(suppressWarnings(sapply(split(rows, rows$seed), best)))
writeLines(jsonlite::toJSON(unname(found), digits = 10, na = "null"), arguments[2])
