# Reference values for tests/diagnostics/test_references.py. Run from this folder: Rscript diagnostics.R
suppressMessages({library(car); library(lmtest); library(jsonlite); library(MASS); library(sandwich)})

prestige <- lm(prestige ~ income + education + type, Prestige)
weighted <- lm(prestige ~ income * education + type, Prestige, weights = women + 1)
low <- glm(low ~ age + lwt + factor(race) + smoke, binomial, birthwt, control = list(epsilon = 1e-14))
gvif <- function(fit) unname(suppressMessages(vif(fit))[, 1])

duncan <- lm(prestige ~ income + education, Duncan)
without <- update(duncan, subset = -c(6, 16))
result <- function(test) unname(c(test$statistic, test$p.value))
scaled <- svd(apply(model.matrix(duncan), 2, function(column) column / sqrt(sum(column^2))))$d

cars <- lm(mpg ~ wt + hp, mtcars)
huron <- lm(value ~ time, data.frame(value = c(LakeHuron), time = 1875:1972))

write_json(list(
  gvif = list(prestige = gvif(prestige), weighted = gvif(weighted), low = gvif(low)),
  condition_indices = scaled[1] / scaled,
  without = unname(coef(summary(without))[, 1:2]),
  tests = list(
    `Breusch-Pagan` = result(bptest(cars)),
    White = result(bptest(cars, ~ wt * hp + I(wt^2) + I(hp^2), data = mtcars)),
    RESET = result(resettest(cars)),
    `Shapiro-Wilk` = result(shapiro.test(resid(cars)))
  ),
  hc3_ratios = unname(sqrt(diag(vcovHC(cars)) / diag(vcov(cars)))),
  acf = c(acf(resid(huron), 5, plot = FALSE)$acf)[-1],
  square_p = anova(cars, update(cars, . ~ . + I(wt^2)))$`Pr(>F)`[2],
  square_score = anova(low, update(low, . ~ . + I(age^2)), test = "Rao")$Rao[2]
), "diagnostics.json", digits = NA, auto_unbox = TRUE)
