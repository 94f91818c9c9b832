# glmnet on the files in a folder: FOLDER glmnet|cv.glmnet FAMILY.
suppressMessages(library(glmnet))
arguments <- commandArgs(TRUE)
read <- function(name) readBin(path <- file.path(arguments[1], name), "double", file.size(path) / 8)
y <- read("y"); x <- matrix(read("x"), length(y)); grid <- read("grid")
seconds <- system.time(fit <- get(arguments[2])(x, y, family = arguments[3], lambda = grid))[["elapsed"]]
if (arguments[2] == "cv.glmnet") fit <- fit$glmnet.fit
writeBin(c(seconds, as.matrix(coef(fit))), file.path(arguments[1], "answer"))
