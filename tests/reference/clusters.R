# Writes clusters.json. Run from this folder, with clubSandwich and survey installed: Rscript clusters.R
# It reads panels.csv. fixest's two-way errors are in panels.json.
suppressMessages({library(clubSandwich); library(survey); library(sandwich)})
d <- read.csv("panels.csv")
d$b <- as.numeric(d$y > 0)
d$share <- plogis(d$y / 3)
d$flow <- d$k * d$w
d$trials <- d$k + d$firm %% 5 + 1
d$risk <- as.numeric((d$firm * 7 + d$year * 13) %% 20 < 5 + 3 * (d$x > 0))
d$size <- 1 + d$firm %% 8
tight <- glm.control(1e-15, 500)

rows <- function(table) list(estimate = I(table[, 1]), se = I(table[, 2]), p = I(table[, 4]))
cr2 <- function(fit, joint, ...) {
  covariance <- vcovCR(fit, d$region, type = "CR2", ...)
  table <- coef_test(fit, covariance, coefs = c("x", "z"))
  test <- Wald_test(fit, constrain_zero(joint), covariance, test = "HTZ")
  list(se = table$SE, df = table$df_Satt, p = table$p_Satt, joint = c(test$Fstat, test$df_denom, test$p_val))
}
# The least squares that a weighted fit or a GLM's last step solves, with rows scaled to equal variance.
working <- function(fit) {
  root <- sqrt(if (inherits(fit, "glm")) fit$weights else weights(fit))
  response <- root * (predict(fit) + residuals(fit, "working"))
  lm(response ~ 0 + ., data.frame(root * model.matrix(fit)))
}
logit <- glm(b ~ x + z, binomial, d, control = tight)
results <- list(CR2 = list(
  plain = cr2(lm(y ~ x + z + shift, d), c("z", "shiftevening", "shiftnight")),
  effects = cr2(lm(y ~ x + z + factor(firm) + factor(year), d), c("x", "z")),
  weighted = cr2(working(lm(y ~ x + z, d, weights = w)), c("x", "z")),
  by_cluster = cr2(lm(y ~ x + z, d, weights = size), c("x", "z"), inverse_var = TRUE),
  logit = cr2(working(logit), c("x", "z")),
  logit_unscaled = cr2(logit, c("x", "z"))
))

models <- list(
  linear = list(y ~ x + z + shift, gaussian()), logit = list(b ~ x + z + shift, quasibinomial()),
  counts = list(k ~ x + z + shift, quasipoisson()), gamma = list(size ~ x + z + shift, Gamma("log"))
)
results$survey <- lapply(list(rows = ~1, clusters = ~firm), function(ids) {
  design <- svydesign(ids, weights = ~w, data = d)
  lapply(models, function(model) {
    fit <- svyglm(model[[1]], design, family = model[[2]], control = tight)
    c(rows(coef(summary(fit))), shift = as.numeric(regTermTest(fit, ~shift)$p))
  })
})
d$seen <- pmax(d$y, 0)
results$tobit <- with(list(fit = svysurvreg(survival::Surv(seen, seen > 0, type = "left") ~ x + z,
  svydesign(~firm, weights = ~w, data = d), dist = "gaussian", rel.tolerance = 1e-13)),
  list(estimate = I(coef(fit)), se = I(sqrt(diag(vcov(fit)))[1:3])))

glms <- list(
  flows = glm(flow ~ x + z + shift, quasipoisson, d, control = tight),
  rates = glm(k ~ x + z + shift + offset(log(size)), quasipoisson, d, weights = w, control = tight),
  shares = glm(share ~ x + z + shift, quasibinomial, d, control = tight),
  probit = glm(share ~ x + z + shift, quasibinomial("probit"), d, control = tight),
  trials = glm(cbind(k, trials - k) ~ x + z + shift, quasibinomial, d, control = tight),
  ratio = glm(risk ~ x + z + shift, binomial("log"), d, start = c(-1, 0, 0, 0, 0), control = tight),
  difference = glm(risk ~ x + z + shift, binomial("identity"), d, start = c(.3, 0, 0, 0, 0), control = tight)
)
results$glm <- lapply(glms, function(fit) c(rows(coef(summary(fit))), list(
  dispersion = summary(fit)$dispersion, deviance = c(deviance(fit), fit$null.deviance),
  HC0 = sqrt(diag(sandwich(fit))), profile = if (is.na(fit$aic)) unname(suppressMessages(confint(fit, "x"))),
  terms = if (is.na(fit$aic)) car::Anova(fit, test.statistic = "F")[1:3, 4], loglik = as.numeric(logLik(fit))
)))
jsonlite::write_json(results, "clusters.json", digits = NA, auto_unbox = TRUE)
