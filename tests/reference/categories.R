# Writes categories.json. Run from this folder: Rscript categories.R
suppressMessages({library(pscl); library(ordinal); library(sandwich)})
data(bioChemists); data(housing, package = "MASS"); data(wine)
errors <- function(covariance) unname(sqrt(diag(covariance)))
summarise <- function(fit) list(coef = unname(coef(fit)), se = errors(vcov(fit)), loglik = c(logLik(fit)))

cumulative <- function(link) {
  fit <- clm(Sat ~ Infl + Type + Cont, data = housing, weights = Freq, link = link, gradTol = 1e-10)
  freed <- function(term) {
    wider <- clm(reformulate(setdiff(c("Infl", "Type", "Cont"), term), "Sat"), nominal = reformulate(term),
                 data = housing, weights = Freq, link = link)
    2 * c(logLik(wider) - logLik(fit))
  }
  chances <- predict(fit, housing[c(1, 40), c("Infl", "Type", "Cont")], se.fit = TRUE)
  c(summarise(fit), list(chances = unname(chances$fit), chance_se = unname(chances$se.fit),
                         lr = drop1(fit, test = "Chisq")$LRT[-1], nominal = unname(sapply(c("Infl", "Type", "Cont"), freed)),
                         profile = unname(confint(fit))))
}
wine$shift <- as.numeric(wine$bottle) / 10
rated <- clm(rating ~ temp * contact + offset(shift), data = wine, gradTol = 1e-10)

two_parts <- function(model, dist) {
  fit <- model(art ~ fem + kid5 + ment + offset(log(phd)) | ment + mar, data = bioChemists, dist = dist, reltol = 1e-15)
  c(summarise(fit), list(alpha = 1 / unname(fit$theta), fitted = unname(predict(fit, bioChemists[1:5, ])),
                         chances = unname(predict(fit, bioChemists[1:5, ], type = "prob", at = 0:3)),
                         HC0 = errors(sandwich(fit))))
}
results <- list(
  ordinal = sapply(c("logit", "probit", "cloglog"), cumulative, simplify = FALSE),
  wine = c(summarise(rated), list(data = as.list(wine[c("rating", "temp", "contact", "shift")]))),
  zero = list(poisson = two_parts(zeroinfl, "poisson"), negative_binomial = two_parts(zeroinfl, "negbin")),
  hurdle = list(poisson = two_parts(hurdle, "poisson"), negative_binomial = two_parts(hurdle, "negbin"))
)
jsonlite::write_json(results, "categories.json", digits = NA, auto_unbox = TRUE)
