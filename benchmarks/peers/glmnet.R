# glmnet on the files in a folder: a 10-fold path for a number, and one path for an event.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
read <- function(name) readBin(path <- file.path(arguments[1], name), "double", file.size(path) / 8)
y <- read("y"); x <- matrix(read("x"), length(y)); grid <- read("grid")
seconds <- system.time(
  fit <- if (arguments[2] == "number") cv.glmnet(x, y, lambda = grid)$glmnet.fit else glmnet(x, y, "binomial", lambda = grid)
)[["elapsed"]]
writeBin(c(seconds, as.matrix(coef(fit))), file.path(arguments[1], "answer"))
