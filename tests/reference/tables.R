# Writes tables.json, with the simulated trial that it is about. Run from this folder: Rscript tables.R
suppressMessages({library(car); library(emmeans); library(pROC); library(survey); library(sandwich); library(nnet)})
set.seed(19)
n <- 300
d <- data.frame(
  arm = sample(c("a", "b", "c"), n, TRUE), sex = sample(c("f", "m"), n, TRUE), age = round(rnorm(n, 55, 10)),
  x = round(rexp(n), 2), w = round(runif(n, 0.3, 4), 2), clinic = sample(sprintf("k%02d", 1:25), n, TRUE),
  site = sample(paste0("s", 1:7), n, TRUE)
)
d$region <- c(s1 = "east", s2 = "east", s3 = "east", s4 = "east", s5 = "north", s6 = "west", s7 = "west")[d$site]
eta <- (d$age - 55) / 15 + (d$arm == "b") * (d$sex == "m") - 0.4 * d$x
d$y <- round(eta + (d$region == "west") + rnorm(n), 2)
d$died <- rbinom(n, 1, plogis(eta))
d$gappy <- ifelse(runif(n) < 0.1, NA, d$x + (d$arm == "c"))
tight <- glm.control(epsilon = 1e-14, maxit = 100)
settle <- function(fit) update(fit, start = coef(fit))

# Table 1
design <- svydesign(~1, weights = ~w, data = d)
known <- subset(d, !is.na(gappy))
described <- list(
  mean = tapply(known$gappy, known$arm, mean), sd = tapply(known$gappy, known$arm, sd),
  quartiles = sapply(split(known$gappy, known$arm), quantile, 1:3 / 4),
  welch = oneway.test(gappy ~ arm, d)$p.value, t = t.test(age ~ sex, d)$p.value,
  chisq = chisq.test(d$region, d$arm, correct = FALSE)$p.value,
  sparse = with(d[1:40, ], fisher.test(region, arm)$p.value),
  fisher = with(d[1:14, ], fisher.test(sex, died)$p.value)
)
weighted <- list(
  mean = coef(svyby(~age, ~arm, design, svymean)), variance = coef(svyby(~age, ~arm, design, svyvar)),
  quartiles = sapply(split(d, d$arm), function(own) {
    coef(svyquantile(~x, svydesign(~1, weights = ~w, data = own), 1:3 / 4, qrule = "school"))
  }),
  percent = 100 * unclass(prop.table(svytable(~region + arm, design), 2)),
  wald = regTermTest(svyglm(age ~ arm, design), ~arm)$p[1], rao_scott = svychisq(~region + arm, design)$p.value
)

# Functions of coefficients, adjusted means and simple effects
ols <- lm(y ~ arm * sex + arm * age + x + I(x^2), d)
logit <- settle(glm(died ~ arm * sex + age + x, binomial, d, control = tight))
delta <- function(fit, text) {
  unlist(deltaMethod(fit, text, parameterNames = paste0("b", seq_along(coef(fit))))[1:2])
}
columns <- function(grid, ...) unname(as.matrix(as.data.frame(summary(grid, infer = TRUE))[c(...)]))
by_sex <- emmeans(ols, ~arm | sex)
on_link <- emmeans(logit, ~arm | sex)
nested <- lm(y ~ region + site + arm, d)
counterfactual <- function(fit, rows, ...) {
  function(b) {
    at <- function(level) {
      changed <- transform(rows, arm = factor(level, c("a", "b", "c")), sex = factor(sex, c("f", "m")), ...)
      mean(plogis(model.matrix(formula(fit), changed) %*% b))
    }
    at("b") - at("a")
  }
}
by_differences <- function(f, fit) {
  b <- coef(fit)
  gradient <- sapply(seq_along(b), function(j) (f(b + 1e-6 * (seq_along(b) == j)) - f(b - 1e-6 * (seq_along(b) == j))) / 2e-6)
  c(f(b), sqrt(drop(gradient %*% vcov(fit) %*% gradient)))
}
women <- counterfactual(logit, subset(d, sex == "f")); men <- counterfactual(logit, subset(d, sex == "m"))
inference <- list(
  combine = rbind(delta(ols, "b2 + b8"), delta(ols, "-b6 / (2 * b7)"), delta(ols, "exp(b5)^2 * sqrt(b3^2 + 1)")),
  means = columns(by_sex, "emmean", "SE", "lower.CL", "upper.CL"),
  contrasts = columns(pairs(by_sex), "estimate", "SE", "p.value", "lower.CL", "upper.CL"),
  interaction = unlist(anova(update(ols, . ~ . - arm:sex), ols)[2, c("Df", "F", "Pr(>F)")]),
  means_at = columns(emmeans(ols, ~arm | age, at = list(age = c(40, 60))), "emmean", "SE"),
  probabilities = columns(update(on_link, type = "response"), "prob", "SE", "asymp.LCL", "asymp.UCL"),
  log_odds = columns(contrast(on_link, "trt.vs.ctrl"), "estimate", "SE"),
  logit_interaction = unlist(Anova(logit, test.statistic = "Wald")["arm:sex", ]),
  slopes = columns(emtrends(ols, ~arm, var = "age"), "age.trend", "SE"),
  slopes_differ = unlist(anova(update(ols, . ~ . - arm:age), ols)[2, c("Df", "F", "Pr(>F)")]),
  risks = rbind(by_differences(women, logit), by_differences(men, logit)),
  risks_differ = by_differences(function(b) men(b) - women(b), logit),
  risk_at_40 = by_differences(counterfactual(logit, d, age = 40), logit),
  nested = suppressMessages(list(
    region = columns(emmeans(nested, "region"), "emmean", "SE"), arm = columns(emmeans(nested, "arm"), "emmean", "SE"),
    site = columns(emmeans(nested, "site"), "emmean", "SE"),
    slash = columns(emmeans(lm(y ~ region / arm, subset(d, region != "west" | arm != "c")), "region"), "emmean", "SE")
  ))
)

# A prediction model: fitted to half of the rows, and tested on the rest
train <- d[1:150, ]; test <- d[151:300, ]
model <- died ~ arm * sex + age + x + region
fit <- glm(model, binomial, train, control = tight)
scores <- function(fit, rows) {
  lp <- predict(fit, rows); p <- plogis(lp); y <- rows$died
  c(
    auc = (mean(rank(p)[y == 1]) - (sum(y) + 1) / 2) / sum(1 - y),
    slope = coef(glm(y ~ lp, binomial))[[2]], intercept = coef(glm(y ~ 1, binomial, offset = lp))[[1]],
    brier = mean((y - p)^2), benefit = mean((p >= 0.3) * (y - (1 - y) * 0.3 / 0.7))
  )
}
optimism <- replicate(2000, {
  rows <- train[sample(150, replace = TRUE), ]
  again <- suppressWarnings(glm(model, binomial, rows))
  suppressWarnings(scores(again, rows) - scores(again, train))
})
test$lp <- predict(fit, test)
delong <- function(y, p) as.numeric(ci.auc(roc(y, p, quiet = TRUE, direction = "<")))
ties <- glm(died ~ arm + sex, binomial, d, control = tight)
prediction <- list(
  apparent = scores(fit, train), test = scores(fit, test),
  optimism = rowMeans(optimism), optimism_sd = apply(optimism, 1, sd),
  auc = delong(train$died, fitted(fit)), test_auc = delong(test$died, test$lp), tied_auc = delong(d$died, round(fitted(ties), 10)),
  slope = confint.default(settle(glm(died ~ lp, binomial, test, control = tight)))[2, ],
  intercept = confint.default(settle(glm(died ~ 1, binomial, test, offset = lp, control = tight)))[1, ]
)
all <- list(data = as.list(d), described = described, weighted = weighted, inference = inference, prediction = prediction)
writeLines(jsonlite::toJSON(all, digits = NA, auto_unbox = TRUE, na = "null"), "tables.json")
