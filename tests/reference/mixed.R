# Writes mixed.json. Run from this folder: Rscript mixed.R
suppressMessages({library(lme4); library(lmerTest); library(glmmTMB); library(emmeans); library(clubSandwich)})
invisible(Sys.setlocale("LC_COLLATE", "C"))

# A table as a CSV would give it: numbers as numbers, and factors unordered with sorted levels.
table_of <- function(package, name) {
  place <- new.env()
  data(list = name, package = package, envir = place)
  as.data.frame(lapply(get(name, place), function(column)
    if (is.factor(column)) type.convert(as.character(column), as.is = FALSE) else column))
}
model <- function(package, data, formula, ...) list(package = package, data = data, formula = formula, options = list(...))
models <- list(
  sleep = model("lme4", "sleepstudy", "Reaction ~ Days + (Days | Subject)"),
  sleep_ml = model("lme4", "sleepstudy", "Reaction ~ Days + (Days | Subject)", reml = FALSE),
  sleep_uncorrelated = model("lme4", "sleepstudy", "Reaction ~ Days + (Days || Subject)"),
  sleep_slope_only = model("lme4", "sleepstudy", "Reaction ~ Days + (0 + Days | Subject)"),
  dyestuff = model("lme4", "Dyestuff", "Yield ~ 1 + (1 | Batch)"),
  dyestuff_zero = model("lme4", "Dyestuff2", "Yield ~ 1 + (1 | Batch)"),
  penicillin = model("lme4", "Penicillin", "diameter ~ 1 + (1 | plate) + (1 | sample)"),
  pastes = model("lme4", "Pastes", "strength ~ 1 + (1 | batch/cask)"),
  cake = model("lme4", "cake", "angle ~ recipe * factor(temperature) + (1 | recipe:replicate)"),
  evaluations = model("lme4", "InstEval", "y ~ service + (1 | s) + (1 | d) + (1 | dept)"),
  chemistry = model("mlmRev", "Chem97", "score ~ gcsecnt + (1 | school) + (1 | lea)"),
  exam = model("mlmRev", "Exam", "normexam ~ standLRT + sex + schgend + (standLRT | school)"),
  high_school = model("mlmRev", "Hsb82", "mAch ~ meanses * cses + sector * cses + (cses | school)"),
  early = model("mlmRev", "Early", "cog ~ age * trt + (age | id)"),
  scots = model("mlmRev", "ScotsSec", "attain ~ verbal * sex + (1 | primary) + (verbal | second)"),
  growth = model("mlmRev", "egsingle", "math ~ year + (year | childid) + (year | schoolid)"),
  gcse = model("mlmRev", "Gcsemv", "written ~ gender + course + (gender | school)", reml = FALSE),
  boys = model("mlmRev", "Oxboys", "height ~ age + I(age^2) + (age + I(age^2) | Subject)"),
  orthodont = model("nlme", "Orthodont", "distance ~ age * Sex + (age | Subject)"),
  machines = model("nlme", "Machines", "score ~ Machine + (0 + Machine | Worker)"),
  oats = model("nlme", "Oats", "yield ~ factor(nitro) * Variety + (1 | Block/Variety)"),
  oxide = model("nlme", "Oxide", "Thickness ~ factor(Source) + (1 | Lot/Wafer)"),
  pixel = model("nlme", "Pixel", "pixel ~ day + I(day^2) + (day | Dog) + (1 | Dog:Side)"),
  pups = model("nlme", "RatPupWeight", "weight ~ Treatment * sex + Lsize + (1 | Litter)"),
  pups_weighted = model("nlme", "RatPupWeight", "weight ~ Treatment + sex + (1 | Litter)", weights = "Lsize"),
  rats = model("nlme", "BodyWeight", "weight ~ Time * factor(Diet) + (Time | Rat)"),
  assay = model("nlme", "Assay", "logDens ~ sample + factor(dilut) + (1 | Block) + (1 | Block:sample) + (1 | Block:dilut)"),
  milk = model("nlme", "Milk", "protein ~ Time + Diet + (Time | Cow)"),
  herds = model("lme4", "cbpp", "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)", family = "binomial", quadrature = 1),
  herds_probit = model("lme4", "cbpp", "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)", family = "binomial", link = "probit", quadrature = 1),
  herds_cloglog = model("lme4", "cbpp", "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)", family = "binomial", link = "cloglog", quadrature = 1),
  contraception = model("mlmRev", "Contraception", "use ~ age + urban + factor(livch) + (urban | district)", family = "binomial", event = "Y"),
  contraception_nodes = model("mlmRev", "Contraception", "use ~ age + urban + (1 | district)", family = "binomial", event = "Y", quadrature = 9),
  aggression = model("lme4", "VerbAgg", "r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)", family = "binomial", event = "Y"),
  immunisation = model("mlmRev", "guImmun", "immun ~ kid2p + rural + (1 | mom)", family = "binomial", event = "Y", quadrature = 15),
  ticks = model("lme4", "grouseticks", "TICKS ~ factor(YEAR) + cHEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION)", family = "poisson"),
  ticks_negative_binomial = model("lme4", "grouseticks", "TICKS ~ factor(YEAR) + cHEIGHT + (1 | BROOD)", family = "negative_binomial", quadrature = 1),
  melanoma = model("mlmRev", "Mmmec", "deaths ~ uvb + offset(log(expected)) + (1 | region) + (1 | nation)", family = "poisson")
)

tight <- list(rhoend = 1e-10, maxfun = 1e5)
linear <- function(formula, d, options) {
  w <<- if (!is.null(options$weights)) d[[options$weights]]
  lmer(formula, d, REML = !isFALSE(options$reml), weights = w, control = lmerControl("bobyqa", optCtrl = tight))
}
spreads <- function(matrices) unname(sort(unlist(lapply(matrices, function(m) sqrt(diag(m))))))

results <- function(spec) {
  d <- table_of(spec$package, spec$data); formula <- as.formula(spec$formula); options <- spec$options
  if (is.null(options$family)) {
    fit <- linear(formula, d, options); table <- coef(summary(fit))
    # Type II is car's: lmerTest has SAS's, in which a factor is not contained in its product with a number.
    second <- if (nrow(table) > 1) car::Anova(fit)
    tests <- if (nrow(table) > 1) c(as.list(anova(fit, type = 3)[c("F value", "DenDF")]), list(second = second$Chisq / second$Df))
    return(list(loglik = c(logLik(fit)), coef = table[, 1], se = table[, 2], df = table[, 3],
                sd = spreads(VarCorr(fit)), sigma = sigma(fit), singular = isSingular(fit), anova = tests))
  }
  family <- switch(options$family, poisson = poisson(), negative_binomial = nbinom2(),
                   binomial = binomial(if (is.null(options$link)) "logit" else options$link))
  nodes <- if (is.null(options$quadrature)) 1 else options$quadrature
  # With a link that is not canonical, glmer puts the expected information into Laplace's approximation.
  found <- list()
  if (options$family != "negative_binomial" && is.null(options$link)) {
    fit <- glmer(formula, d, family, nAGQ = nodes, control = glmerControl("bobyqa", tolPwrss = 1e-12, optCtrl = list(rhoend = 1e-8)))
    found <- list(loglik = c(logLik(fit)), coef = fixef(fit), se = sqrt(diag(vcov(fit))), sd = spreads(VarCorr(fit)))
  }
  if (nodes > 1) return(found)
  fit <- glmmTMB(formula, d, family)
  list(loglik = max(found$loglik, logLik(fit)), coef = fixef(fit)$cond, se = sqrt(diag(vcov(fit)$cond)),
       sd = spreads(VarCorr(fit)$cond))
}
fits <- lapply(models, function(spec) c(spec, suppressMessages(suppressWarnings(results(spec)))))

sleepstudy <- table_of("lme4", "sleepstudy"); cbpp <- table_of("lme4", "cbpp"); Oats <- table_of("nlme", "Oats")
sleep <- linear(Reaction ~ Days + (Days | Subject), sleepstudy, list())
modes <- as.data.frame(ranef(sleep))
oats <- lmer(yield ~ nitro + Variety + (1 | Block/Variety), Oats[-c(1, 7, 20, 33, 34), ], control = lmerControl("bobyqa", optCtrl = tight))
means <- emmeans(oats, "Variety", lmer.df = "satterthwaite")
herds <- glmer(cbind(incidence, size - incidence) ~ factor(period) + (1 | herd), cbpp, binomial, control = glmerControl(tolPwrss = 1e-12))
more <- suppressMessages(list(
  modes = modes$condval, mode_sds = modes$condsd, fitted = fitted(sleep), leverage = hatvalues(sleep),
  clustered = sqrt(diag(vcovCR(lme4::lmer(Reaction ~ Days + (1 | Subject), sleepstudy), type = "CR1S"))),
  sleep_profile = confint(update(sleep, . ~ ., data = sleepstudy, REML = FALSE, weights = NULL), "theta_"),
  herds_profile = confint(herds, "theta_"),
  means = as.list(summary(means)[c("emmean", "SE", "df")]), pairs = as.list(summary(pairs(means))[c("estimate", "df", "p.value")]),
  oats_modes = as.list(as.data.frame(ranef(oats))[c("grpvar", "condval", "condsd")]), oats_leverage = hatvalues(oats)
))
writeLines(jsonlite::toJSON(list(fits = fits, more = more), digits = 12, auto_unbox = TRUE, null = "null"), "mixed.json")
