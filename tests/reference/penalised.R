# Writes penalised.json: Rscript tests/reference/penalised.R
# glmnet's fits and cross-validation on R's mtcars, and on a wide table that a formula generates.
suppressMessages(library(glmnet))
glmnet.control(fdev = 0, devmax = 1)

cars <- model.matrix(~ disp + hp + drat + wt + qsec + factor(cyl), mtcars)[, -1]
wide <- outer(1:32, 1:60, function(i, j) sin(i * j * 0.7 + j^2) + cos(i) / 2)
responses <- list(gaussian = mtcars$mpg, binomial = mtcars$am, poisson = mtcars$carb)
folds <- rep(1:4, 8)
cases <- list()

add <- function(table, family, alpha, standardize = TRUE, intercept = TRUE, exposure = FALSE) {
  x <- list(cars = cars, wide = wide)[[table]]
  y <- responses[[family]]
  lambda <- c(0.3, 0.1, 0.03) * if (family == "gaussian") 4 else 1
  arguments <- list(
    x, y, family = family, alpha = alpha, lambda = lambda, standardize = standardize, intercept = intercept,
    offset = if (exposure) log(mtcars$gear), thresh = 1e-27, maxit = 1e8
  )
  fit <- do.call(glmnet, arguments)
  case <- list(
    table = table, family = family, alpha = alpha, standardize = standardize, intercept = intercept,
    exposure = exposure, lambda = lambda, coef = t(as.matrix(coef(fit))), deviance = deviance(fit)
  )
  if (alpha > 0) {
    cv <- do.call(cv.glmnet, c(arguments, list(foldid = folds)))
    case <- c(case, list(cv = cv$cvm, cv_se = cv$cvsd, min = cv$lambda.min, one_se = cv$lambda.1se))
  }
  cases[[length(cases) + 1]] <<- case
}

for (table in c("cars", "wide")) for (family in names(responses)) for (alpha in c(1, 0.4, 0)) {
  add(table, family, alpha)
}
for (alpha in c(1, 0.4, 0)) {
  add("cars", "gaussian", alpha, standardize = FALSE)
  add("wide", "gaussian", alpha, intercept = FALSE)
  add("cars", "binomial", alpha, intercept = FALSE)
  add("cars", "poisson", alpha, exposure = TRUE)
}

script <- sub("--file=", "", grep("--file=", commandArgs(), value = TRUE))
jsonlite::write_json(cases, file.path(dirname(script), "penalised.json"), digits = I(12), auto_unbox = TRUE)
