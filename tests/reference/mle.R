# Writes mle.json. Run from this folder: Rscript mle.R
suppressMessages({library(survival); library(glmmTMB); library(nlme); library(numDeriv); library(MASS)})
errors <- function(covariance) unname(sqrt(diag(covariance)))
# Newton's method on Richardson's derivatives, which takes another program's estimates to full precision.
polished <- function(loglik, b) {
  bend <- function(b) hessian(loglik, b, method.args = list(d = 0.005))
  for (step in 1:4) b <- b - solve(bend(b), grad(loglik, b))
  list(coef = unname(b), se = errors(solve(-bend(b))), loglik = loglik(b))
}
tight <- survreg.control(rel.tolerance = 1e-13)

lungs <- with(lung, data.frame(time, died = status - 1, age, sex))
weibull <- survreg(Surv(time, died) ~ age + sex, lungs, control = tight)
smaller <- update(weibull, . ~ sex)
exponential <- update(weibull, dist = "exponential")
robust <- update(weibull, robust = TRUE)

shares <- with(swiss, data.frame(share = Agriculture / 100, education = Education / 100, catholic = Catholic / 100))
beta <- glmmTMB(share ~ education + catholic, shares, beta_family(), dispformula = ~catholic)

races <- with(hills, data.frame(time, dist, climb = climb / 1000))
student <- function(b) with(races, sum(dt((time - b[1] - b[2] * dist - b[3] * climb) / exp(b[4]), exp(b[5]), log = TRUE) - b[4]))
rough <- optim(c(coef(rlm(time ~ dist + climb, races)), 1, 1), student, method = "BFGS", control = list(fnscale = -1))

spread <- gls(dist ~ speed, cars, weights = varExp(form = ~speed), method = "ML", control = list(tolerance = 1e-12, msTol = 1e-12))
normal <- function(b) with(cars, sum(dnorm(dist, b[1] + b[2] * speed, exp(b[3] + b[4] * speed), log = TRUE)))
by_gls <- unname(c(coef(spread), log(spread$sigma), coef(spread$modelStruct$varStruct)))

results <- list(
  weibull = list(
    data = as.list(lungs), coef = unname(c(coef(weibull), -log(weibull$scale))), se = errors(vcov(weibull)),
    loglik = c(logLik(weibull)), HC0 = errors(vcov(robust)), lr = 2 * c(logLik(weibull) - logLik(smaller)),
    exponential = c(logLik(exponential))
  ),
  beta = list(data = as.list(shares), coef = unname(beta$fit$par), se = errors(vcov(beta, full = TRUE)), loglik = c(logLik(beta))),
  student = c(list(data = as.list(races)), polished(student, rough$par)),
  variance = c(list(data = as.list(cars), gls = by_gls, gls_loglik = c(logLik(spread))), polished(normal, by_gls))
)
jsonlite::write_json(results, "mle.json", digits = NA, auto_unbox = TRUE)
