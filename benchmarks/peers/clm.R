# ordinal::clm, with standard errors, on the files in a folder: FOLDER.
suppressMessages(library(ordinal))
folder <- commandArgs(TRUE)[1]
read <- function(name) readBin(path <- file.path(folder, name), "double", file.size(path) / 8)
y <- factor(read("y")); x <- matrix(read("x"), length(y))
seconds <- system.time({fit <- clm(y ~ x); se <- sqrt(diag(vcov(fit)))})[["elapsed"]]
writeBin(unname(c(seconds, coef(fit), se)), file.path(folder, "answer"))
