# Writes likelihood.json. Run from this folder: Rscript likelihood.R
suppressMessages({library(AER); library(pscl); library(ordinal)})
data(Affairs); data(bioChemists); data(wine)
Affairs$w <- Affairs$education / mean(Affairs$education)
model <- affairs ~ age + yearsmarried + religiousness + gender + rating
fit <- function(...) eval(substitute(tobit(model, data = Affairs, rel.tolerance = 1e-13, maxiter = 200, ...)))
summarise <- function(fit) {
  list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), loglik = c(logLik(fit)), sigma = fit$scale)
}
below <- fit(left = 0)
smaller <- tobit(affairs ~ yearsmarried + religiousness + rating, data = Affairs, rel.tolerance = 1e-13)
errors <- function(covariance) unname(sqrt(diag(covariance)))
inflated <- zeroinfl(art ~ fem + kid5 + ment | ment + mar, data = bioChemists, reltol = 1e-15)
cumulative <- clm(rating ~ temp + contact, data = wine, gradTol = 1e-10)
results <- list(
  below = summarise(below), both = summarise(fit(left = 0, right = 4)),
  above = summarise(fit(left = -Inf, right = 7)), weighted = summarise(fit(left = 0, weights = w)),
  HC0 = errors(sandwich(below)), cluster = errors(vcovCL(below, Affairs$occupation, type = "HC1")),
  lr = 2 * c(logLik(below) - logLik(smaller)), wald = summary(below)$wald,
  inflated = c(summarise(inflated)[1:3], list(fitted = unname(fitted(inflated)[1:5]))),
  cumulative = summarise(cumulative)[1:3], wine = as.list(wine[c("rating", "temp", "contact")])
)
jsonlite::write_json(results, "likelihood.json", digits = NA, auto_unbox = TRUE)
