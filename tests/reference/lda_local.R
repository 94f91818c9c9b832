# Writes lda_local.json: Rscript tests/reference/lda_local.R, from the repository's root.
library(MASS)

discriminant <- function(formula, data, prior = NULL) {
  run <- function(...) if (is.null(prior)) lda(formula, data, ...) else lda(formula, data, prior = prior, ...)
  fit <- run()
  frame <- model.frame(formula, data)
  x <- model.matrix(formula, frame)[, -1]
  wilks <- summary(manova(x ~ model.response(frame)), test = "Wilks")$stats[1, ]
  every <- seq(1, nrow(x), by = 7)
  list(
    means = fit$means, scaling = fit$scaling, svd = fit$svd, wilks = unname(wilks[2:6]),
    scores = predict(fit, frame)$x[every, , drop = FALSE],
    posterior = predict(fit, frame)$posterior[every, ], held_out = run(CV = TRUE)$posterior[every, ],
    correlations = cancor(x, model.matrix(~ model.response(frame))[, -1])$cor
  )
}

smooth <- function(formula, data, new, span, degree, family = "gaussian") {
  fit <- loess(formula, data, span = span, degree = degree, family = family, normalize = FALSE,
               surface = "direct", statistics = "exact")
  at <- predict(fit, new, se = TRUE)
  list(span = span, degree = degree, robust = family != "gaussian", new = new, fit = unname(at$fit),
       se = unname(at$se.fit), sigma = fit$s, trace = fit$trace.hat, delta = fit$one.delta,
       fitted = unname(fitted(fit))[seq(1, fit$n, by = 7)])
}

speeds <- data.frame(speed = c(2, 7.5, 15, 24, 30))
depths <- data.frame(depth = c(30, 45.5, 200, 420, 679))
air <- data.frame(Wind = c(4, 9.7, 15), Temp = c(90, 79, 60))
results <- list(
  lda = list(
    iris = discriminant(Species ~ ., iris),
    priors = discriminant(Species ~ ., iris, c(0.1, 0.7, 0.2)),
    glass = discriminant(type ~ RI + Na + Mg + Al + Si + K + Ca, fgl),
    crabs = discriminant(sp ~ FL + RW + sex, crabs)
  ),
  loess = list(
    cars = list(
      smooth(dist ~ speed, cars, speeds, 0.75, 2), smooth(dist ~ speed, cars, speeds, 0.5, 1),
      smooth(dist ~ speed, cars, speeds, 0.4, 0), smooth(dist ~ speed, cars, speeds, 2, 1),
      smooth(dist ~ speed, cars, speeds, 0.75, 1, "symmetric")
    ),
    quakes = list(
      smooth(stations ~ depth, quakes, depths, 0.75, 2), smooth(stations ~ depth, quakes, depths, 0.1, 1),
      smooth(stations ~ depth, quakes, depths, 0.3, 2, "symmetric")
    ),
    airquality = list(
      smooth(Ozone ~ Wind + Temp, airquality, air, 0.75, 2), smooth(Ozone ~ Wind + Temp, airquality, air, 0.3, 1),
      smooth(Ozone ~ Wind + Temp, airquality, air, 1.5, 1), smooth(Ozone ~ Wind + Temp, airquality, air, 0.6, 1, "symmetric")
    )
  )
)
jsonlite::write_json(results, "tests/reference/lda_local.json", digits = I(15), auto_unbox = TRUE, dataframe = "columns")
