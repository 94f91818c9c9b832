# A locally linear loess on the files in a folder: FOLDER. It gives its fit at the points of `grid`.
folder <- commandArgs(TRUE)[1]
read <- function(name) readBin(path <- file.path(folder, name), "double", file.size(path) / 8)
y <- read("y"); x <- matrix(read("x"), length(y)); grid <- matrix(read("grid"), ncol = ncol(x)); span <- read("span")
if (read("direct")) {
  # Each exact fit costs the same, and all would take minutes, so the time is scaled up from the grid's.
  fit <- loess(y ~ x, span = span, degree = 1, statistics = "none")
  fit$pars$surface <- "direct"
  seconds <- system.time(values <- predict(fit, grid))[["elapsed"]] * length(y) / nrow(grid)
} else {
  seconds <- system.time(values <- predict(loess(y ~ x, span = span, degree = 1), grid))[["elapsed"]]
}
writeBin(unname(c(seconds, values)), file.path(folder, "answer"))
