# R's model.matrix for awkward formulas. Run from this folder: Rscript model_matrix.R
library(jsonlite)
library(splines)
set.seed(1)

draw <- function(n, spread) data.frame(
  x = round(rnorm(n, 5, spread), 2), z = round(runif(n, 1, 9), 1), k = sample(c(2, 10, 30), n, TRUE),
  a = sample(c("p", "q"), n, TRUE), g = sample(c("u", "v", "w"), n, TRUE),
  h = sample(c("l", "m", "n"), n, TRUE), b = sample(c(FALSE, TRUE), n, TRUE), y = round(rnorm(n), 2))
data <- draw(16, 2)
new <- draw(5, 9)  # mostly beyond the splines' boundaries

written <- c(
  "1", "x", "0 + x", "x - 1", "-1 + x", "0 + x + 1", "x - 0", "x - x", "g", "0 + g", "0 + x + g", "0 + g + h",
  "g:h", "0 + g:h", "x:g", "0 + x:g", "x + x:g", "g + x:g", "x:g + g", "g:x + x", "0 + x:g + h", "0 + x + x:g",
  "0 + x:g + x:h", "0 + g:h + h:a", "g + g:h", "g:h + h:a", "x:z + x:g", "g*h", "g*h - g", "g*h*a - g:h",
  "a*g*x - a:g:x", "g/h", "g/x", "g/h/a", "(a + g)/x", "a/(x + g)", "0 + g/x", "x %in% g", "h + g %in% h",
  "(x + z + g)^2", "(a + g + x + z)^3 - x:z", "(x + z)^2:a", "(x:z + g)^2", "a:(x + g)", "(a + g)*(x + z)",
  "x:x", "x*x", "z:x + x:z", ".", ". - k - b", "(. - k - h - b)^2", ". + x:g", "b", "0 + b", "b:x", "b*g",
  "factor(k)", "factor(k)*x", "k + factor(k)", "I(x > 5)", "0 + I(x > 5)", "z:I(x > 5 & z < 6 | b)",
  'I(g == "v")', 'I(!(g != "v")):x', "I(x * (z > 4))", "I(1 - b)", "I(-x^2)", "I(2^-z)", "I(z^2^0.5)",
  "I(x - z - k)", "I(x / z * k)", "I(x**2)", "log(z) + log2(z) + log10(z) + log1p(z)",
  "exp(-z) + sqrt(z) + abs(x - 5) + sin(x) + cos(x)", "scale(x)", "scale(log(z)):g", "poly(x)", "poly(x, 4)",
  "poly(x, degree = 2)*g", "g:poly(z, 2)", "poly(x, 2):poly(z, 3)", "poly(x, 3, raw = TRUE)",
  "poly(z, 2, raw = T):a", "bs(x)", "bs(x, df = 6)", "bs(x, 4, degree = 1)", "bs(x, df = 5, intercept = TRUE)",
  "bs(x, knots = c(6, 4), degree = 2)", "bs(x, df = 5, Boundary.knots = c(3, 7))", "ns(x)", "ns(x, 2)",
  "ns(x, df = 5)", "ns(x, df = 4, intercept = TRUE)", "ns(x, knots = 5)", "ns(x, 3, Boundary.knots = c(3, 7))",
  "ns(x, knots = c(4, 6), Boundary.knots = c(-1, 20))", "ns(log(z), 3):a")

random_side <- function(depth) {
  if (depth == 0) return(sample(c("x", "z", "a", "g", "b"), 1))
  operator <- sample(c("+", ":", "*", "/", "-", "%in%"), 1, prob = c(4, 4, 2, 1, 1, 0.5))
  sprintf("(%s %s %s)", random_side(depth - 1), operator, random_side(sample(depth, 1) - 1))
}
random <- replicate(120, paste(random_side(3), sample(c("", "- 1"), 1)))
# R loses the right side of a product whose left side is empty, as in (x - x)*z.
random <- random[!grepl("\\((\\w) - \\1\\)", random)]

case <- function(right, values) {
  frame <- suppressWarnings(model.frame(as.formula(paste("y ~", right)), data))
  model <- terms(frame)
  matrix <- model.matrix(model, frame)
  if (ncol(matrix) == 0) return(NULL)
  fresh <- suppressWarnings(model.frame(model, new, xlev = .getXlevels(model, frame)))
  # Two weighted sums stand for each column, to keep the file small.
  summarise <- function(m) I(as.vector(rbind(sin(seq_len(nrow(m))), sqrt(seq_len(nrow(m)))) %*% m))
  list(formula = paste("y ~", right), terms = I(attr(model, "term.labels")), assign = I(attr(matrix, "assign")),
       fitted = summarise(matrix), new = if (values) summarise(model.matrix(model, fresh)) else NA)
}
cases <- Filter(Negate(is.null), c(lapply(written, case, TRUE), lapply(random, case, FALSE)))
write_json(list(data = data, new = new, cases = cases), "model_matrix.json",
           dataframe = "columns", auto_unbox = TRUE, digits = I(14))
