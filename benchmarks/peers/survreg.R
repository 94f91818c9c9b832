# A censored Weibull by survreg, with standard errors, on the files in a folder: FOLDER.
suppressMessages(library(survival))
folder <- commandArgs(TRUE)[1]
read <- function(name) readBin(path <- file.path(folder, name), "double", file.size(path) / 8)
time <- read("time"); died <- read("died"); x <- matrix(read("x"), length(time))
seconds <- system.time({fit <- survreg(Surv(time, died) ~ x); se <- sqrt(diag(vcov(fit)))})[["elapsed"]]
writeBin(unname(c(seconds, coef(fit), -log(fit$scale), se)), file.path(folder, "answer"))
