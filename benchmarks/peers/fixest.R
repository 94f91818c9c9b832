# fixest on the files in a folder, clustered by the first factor: FOLDER feols|fepois.
suppressMessages(library(fixest))
setFixest_notes(FALSE); setFixest_nthreads(0)
arguments <- commandArgs(TRUE)
read <- function(name) readBin(path <- file.path(arguments[1], name), "double", file.size(path) / 8)
d <- data.frame(matrix(read("table"), ncol = 8))
names(d) <- c(paste0("x", 0:4), "y", "worker", "firm")
d$worker <- as.integer(d$worker); d$firm <- as.integer(d$firm)
fit <- function() get(arguments[2])(y ~ x0 + x1 + x2 + x3 + x4 | worker + firm, d, vcov = ~worker)
first <- system.time(found <- fit())
second <- if (first[["elapsed"]] < 10) system.time(fit()) else first
message("fixest's CPU seconds: ", round(second[["user.self"]] + second[["sys.self"]], 2))
seconds <- min(first[["elapsed"]], second[["elapsed"]])
writeBin(c(seconds, unname(coef(found)), unname(se(found))), file.path(arguments[1], "answer"))
