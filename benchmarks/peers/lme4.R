# Prints the best time and the coefficients: lme4|lmerTest FILE FORMULA FAMILY.
arguments <- commandArgs(TRUE)
suppressMessages(library(arguments[1], character.only = TRUE))
d <- read.csv(arguments[2]); formula <- as.formula(arguments[3]); times <- c()
while (length(times) < 10 && sum(times) < 1) {
  times <- c(times, system.time(table <- coef(summary(
    if (arguments[4] == "gaussian") lmer(formula, d) else glmer(formula, d, arguments[4])
  )))[["elapsed"]])
}
cat("[", paste(sprintf("%.12g", c(min(times), table[, 1])), collapse = ", "), "]\n")
