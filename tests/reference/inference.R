# Writes inference.json. Run from this folder: Rscript inference.R
suppressMessages({library(MASS); library(nnet); library(sandwich); library(car); library(emmeans); library(brglm2)})
invisible(Sys.setlocale("LC_COLLATE", "C"))
tight <- glm.control(epsilon = 1e-15, maxit = 500)

# Factors as a CSV would give them: unordered, with sorted levels.
as_read <- function(data) {
  data[] <- lapply(data, function(column) if (is.factor(column)) factor(as.character(column)) else column)
  data
}
birthwt$race <- factor(birthwt$race)
Salaries <- as_read(carData::Salaries); quine <- as_read(quine); Insurance <- as_read(Insurance)
Prestige <- as_read(carData::Prestige); warpbreaks <- as_read(warpbreaks); housing <- as_read(housing)
Womenlf <- as_read(carData::Womenlf); ChickWeight <- as_read(as.data.frame(ChickWeight))
data(PetersenCL); data(endometrial)

# glm() reports the weights of its last step but one, so it is started again from its own answer.
settle <- function(fit) update(fit, start = coef(fit))
fits <- suppressWarnings(list(
  ols = lm(salary ~ rank * discipline + yrs.service + sex, Salaries),
  weighted = lm(prestige ~ education + log(income) + type, Prestige, weights = census),
  logit = settle(glm(low ~ age + lwt + race * smoke, binomial, birthwt, control = tight)),
  probit = settle(glm(low ~ age + lwt + race * smoke, binomial("probit"), birthwt, control = tight)),
  cloglog = settle(glm(low ~ age + lwt + race * smoke, binomial("cloglog"), birthwt, control = tight)),
  grouped = settle(glm(cbind(Menarche, Total - Menarche) ~ Age, binomial, menarche, control = tight)),
  poisson = settle(glm(breaks ~ wool * tension, poisson, warpbreaks, control = tight)),
  rates = settle(glm(Claims ~ Group + Age + offset(log(Holders)), poisson, Insurance, control = tight)),
  gamma = settle(glm(Ozone ~ Solar.R + Wind + Temp, Gamma("log"), airquality, control = tight)),
  gamma_inverse = settle(glm(Volume ~ Girth + Height, Gamma, trees, control = tight)),
  gamma_identity = settle(glm(Volume ~ Girth + Height, Gamma("identity"), trees, control = tight)),
  loglinear = settle(glm(Ozone ~ Solar.R + Wind + Temp, gaussian("log"), airquality, control = tight))
))
se <- function(covariance) unname(sqrt(diag(covariance)))
estimated <- function(fit) !inherits(fit, "glm") || fit$family$family %in% c("gaussian", "Gamma")
term_tests <- function(table, fit) table[attr(terms(fit), "term.labels"), ncol(table)]

# A profile bound by root finding, since confint() interpolates.
profile_bounds <- function(fit, j) {
  x <- model.matrix(fit); base <- if (is.null(fit$offset)) 0 else fit$offset
  cutoff <- if (estimated(fit)) qt(0.975, fit$df.residual) else qnorm(0.975)
  excess <- function(value) {
    held <- glm.fit(x[, -j, drop = FALSE], fit$y, fit$prior.weights, offset = base + value * x[, j],
                    start = coef(fit)[-j] + vcov(fit)[-j, j] / vcov(fit)[j, j] * (value - coef(fit)[j]),
                    family = fit$family, control = tight)
    (held$deviance - fit$deviance) / summary(fit)$dispersion - cutoff^2
  }
  sapply(c(-3, 3), function(k) uniroot(excess, coef(fit)[j] + c(0, k * se(vcov(fit))[j]), tol = 1e-14)$root)
}

describe <- function(fit) {
  linear <- !inherits(fit, "glm")
  test <- if (estimated(fit)) "F" else "LR"
  summed <- lapply(fit$xlevels, function(levels) "contr.sum")
  sum_coded <- if (length(summed)) update(fit, contrasts = summed, start = NULL) else fit
  robust_terms <- if (linear) Anova(fit, vcov. = vcovHC(fit)) else Anova(fit, vcov. = vcovHC(fit), test.statistic = "Wald")
  predicted <- predict(fit, se.fit = TRUE, type = "response")
  out <- list(
    coef = unname(coef(fit)), se = se(vcov(fit)), p = unname(summary(fit)$coefficients[, 4]),
    deviance = deviance(fit), loglik = as.numeric(logLik(fit)), aic = AIC(fit), bic = BIC(fit),
    robust = sapply(c("HC0", "HC1", "HC2", "HC3"), function(type) se(vcovHC(fit, type)), simplify = FALSE),
    leverage = unname(hatvalues(fit))[1:20], cooks_d = unname(cooks.distance(fit))[1:20],
    fitted = unname(predicted$fit)[1:20], fitted_se = unname(predicted$se.fit)[1:20],
    type2 = term_tests(Anova(fit, test.statistic = test), fit),
    type3 = term_tests(Anova(sum_coded, type = 3, test.statistic = test), fit),
    wald_hc3 = term_tests(robust_terms, fit)
  )
  if (!estimated(fit) || linear) out$studentized <- unname(rstudent(fit))[1:20]
  if (linear) return(c(out, list(
    type1 = anova(fit)$`Sum Sq`, r2 = summary(fit)$r.squared, adj_r2 = summary(fit)$adj.r.squared,
    f = unname(summary(fit)$fstatistic[1]), dffits = unname(dffits(fit))[1:20], dfbetas = unname(dfbetas(fit))[1:5, ],
    prediction = unname(predict(fit, interval = "prediction"))[1:5, ]
  )))
  if (fit$family$family == "Gamma") {
    shape <- gamma.shape(fit, it.lim = 100, eps.max = 1e-12)$alpha
    out$loglik <- sum(dgamma(fit$y, shape, shape / fitted(fit), log = TRUE))
    out$aic <- out$bic <- NULL
  }
  if (fit$family$link %in% c("logit", "probit", "cloglog") || fit$family$family == "poisson")
    out$score <- anova(fit, test = "Rao")$Rao[-1]
  c(out, list(null_deviance = fit$null.deviance, type1 = anova(fit)$Deviance[-1], profile = profile_bounds(fit, 2)))
}
results <- suppressMessages(suppressWarnings(lapply(fits, describe)))

negative <- glm.nb(Days ~ Eth + Sex + Age + Lrn, quine, control = tight)
without_age <- update(negative, . ~ . - Age)
results$negative_binomial <- list(
  coef = unname(coef(negative)), se = se(vcov(negative)), alpha = 1 / negative$theta, aic = AIC(negative),
  null_deviance = negative$null.deviance, hc0 = se(vcovHC(negative, "HC0")),
  age_lr = negative$twologlik - without_age$twologlik,
  null_loglik = as.numeric(logLik(glm.nb(Days ~ 1, quine, control = tight)))
)

classes <- multinom(partic ~ hincome + children, Womenlf, reltol = 1e-16, abstol = 0, maxit = 5000, trace = FALSE, Hess = TRUE)
counted <- multinom(Sat ~ Infl + Type + Cont, housing, weights = Freq, reltol = 1e-16, maxit = 5000, trace = FALSE)
chances <- summary(emmeans(classes, ~ children | partic, mode = "prob"))
results$multinomial <- list(
  coef = as.vector(t(coef(classes))), se = se(vcov(classes)), aic = AIC(classes),
  type2 = Anova(classes)$`LR Chisq`, means = chances$prob, means_se = chances$SE,
  counted_coef = as.vector(t(coef(counted))), counted_loglik = as.numeric(logLik(counted))
)

firth <- function(formula, family, data) {
  fit <- glm(formula, family, data, method = "brglmFit", type = "MPL_Jeffreys", epsilon = 1e-13, maxit = 2000, slowit = 0.5)
  list(coef = unname(coef(fit)), se = se(vcov(fit)), loglik = as.numeric(logLik(fit)))
}
zeroed <- within(warpbreaks, breaks[wool == "B" & tension == "H"] <- 0)
separated <- brmultinom(partic ~ children + region, Womenlf[1:60, ], type = "AS_mean", epsilon = 1e-12, maxit = 2000, slowit = 0.2)
results$firth <- suppressWarnings(list(
  endometrial = endometrial,
  logit = firth(HG ~ NV + PI + EH, binomial, endometrial),
  probit = firth(HG ~ NV + PI + EH, binomial("probit"), endometrial),
  cloglog = firth(HG ~ NV + PI + EH, binomial("cloglog"), endometrial),
  poisson = firth(breaks ~ wool * tension, poisson, zeroed),
  multinomial = list(coef = as.vector(t(coef(separated))))
))

chicks <- lm(weight ~ Time * Diet, within(ChickWeight, Diet <- factor(Diet)))
by_chick <- vcovCL(chicks, ~Chick, type = "HC1")
heavy <- settle(glm(I(weight > 100) ~ Time, binomial, ChickWeight, control = tight))
series <- lm(Employed ~ GNP + Unemployed, longley)
deaths <- settle(glm(DriversKilled ~ PetrolPrice + law, poisson, as.data.frame(Seatbelts), control = tight))
results$sandwich <- list(
  cluster = se(by_chick), cluster_f = Anova(chicks, vcov. = by_chick)$F[1:3],
  cluster_logit = se(vcovCL(heavy, ~Chick, type = "HC1")),
  hac = se(NeweyWest(series, lag = 2, prewhite = FALSE)), hac_poisson = se(NeweyWest(deaths, lag = 4, prewhite = FALSE))
)

means <- function(fit, factor, adjust) suppressMessages({
  grid <- emmeans(fit, factor, cov.keep = character(0))
  shown <- summary(grid, type = "response")
  pairs <- summary(pairs(grid, adjust = adjust), infer = TRUE)
  list(means = unname(as.matrix(shown[c(2, 3, 5, 6)])), contrasts = unname(as.matrix(pairs[c(2, 3, 5, 6, 8)])))
})
results$means <- list(
  ols = means(fits$ols, "rank", "tukey"), holm = means(fits$ols, "rank", "holm"), logit = means(fits$logit, "race", "tukey")
)
hypothesis <- c("rankProf = 2 * rankAsstProf", "yrs.service + sexMale = 1000")
results$hypothesis <- list(
  ols = linearHypothesis(fits$ols, hypothesis)$F[2],
  hc3 = linearHypothesis(fits$ols, hypothesis, white.adjust = "hc3")$F[2],
  logit = linearHypothesis(fits$logit, c("race2 = race3", "age = 0"))$Chisq[2]
)
jsonlite::write_json(results, "inference.json", digits = I(15), auto_unbox = TRUE, dataframe = "columns")
