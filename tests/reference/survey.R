# Writes survey.json. Run from this folder, with survey and pscl installed: Rscript survey.R
# It reads panels.csv. svyglm's results are in clusters.json.
suppressMessages({library(survey); library(pscl)})
d <- read.csv("panels.csv")
d$grade <- cut(d$y, c(-Inf, -1, 0, 1, Inf), labels = FALSE)
d$class <- as.integer(factor(d$shift))
d$events <- d$k * ((d$firm + d$year) %% 3 > 0)
tight <- list(reltol = 1e-16, maxit = 5000, fnscale = -1, ndeps = rep(1e-4, 6))

# svymle takes a log-density in the linear predictors, and their gradient, which is found by differences.
by_svymle <- function(design, density, formulas) {
  gradient <- density
  body(gradient) <- quote({
    given <- mget(names(formals(density)))
    at <- function(name, step) do.call(density, replace(given, name, list(given[[name]] + step)))
    sapply(names(formulas), function(name) (at(name, 1e-5) - at(name, -1e-5)) / 2e-5)
  })
  environment(gradient) <- environment()
  size <- sum(sapply(formulas, function(formula) 1 + length(attr(terms(formula), "term.labels"))))
  control <- replace(tight, "ndeps", list(rep(1e-4, size)))
  fit <- svymle(density, gradient, design, formulas, start = rep(0.1, size), method = "BFGS", control = control)
  list(estimate = unname(coef(fit)), se = unname(SE(fit)))
}
by_svyolr <- function(design, method) {
  fit <- svyolr(factor(grade) ~ x + z, design, method = method, control = list(reltol = 1e-16, maxit = 5000))
  list(estimate = unname(coef(fit)), se = unname(SE(fit)))
}
by_pscl <- function(design, model, dist) {
  fit <- model(events ~ x + z | x, d, weights = w, dist = dist, reltol = 1e-16)
  influence <- sandwich::estfun(fit) %*% vcov(fit)
  covariance <- svyrecvar(influence, design$cluster, design$strata, design$fpc)
  list(estimate = unname(coef(fit)), se = unname(sqrt(diag(covariance))))
}
inflated <- function(y, a, b, c) log(plogis(b) * (y == 0) + plogis(-b) * dnbinom(y, exp(-c), mu = exp(a)))
hurdled <- function(y, a, b, c) {
  positive <- dnbinom(y, exp(-c), mu = exp(a)) / (1 - dnbinom(0, exp(-c), mu = exp(a)))
  log(ifelse(y == 0, plogis(-b), plogis(b) * positive))
}
softmax <- function(y, a, b) (y == 2) * a + (y == 3) * b - log(1 + exp(a) + exp(b))
logistic <- function(y, a, b) dlogis(y, a, exp(b), log = TRUE)

results <- lapply(list(rows = ~1, clusters = ~firm), function(ids) {
  design <- svydesign(ids, weights = ~w, data = d)
  counts <- list(a = events ~ x + z, b = ~x, c = ~1)
  list(
    ordinal_logit = by_svyolr(design, "logistic"), ordinal_probit = by_svyolr(design, "probit"),
    multinomial = by_svymle(design, softmax, list(a = class ~ x + z, b = ~ x + z)),
    zero_poisson = by_pscl(design, zeroinfl, "poisson"), hurdle_poisson = by_pscl(design, hurdle, "poisson"),
    zero_negative_binomial = by_svymle(design, inflated, counts),
    hurdle_negative_binomial = by_svymle(design, hurdled, counts),
    mle = by_svymle(design, logistic, list(a = y ~ x + z, b = ~x))
  )
})
jsonlite::write_json(results, "survey.json", digits = NA)
