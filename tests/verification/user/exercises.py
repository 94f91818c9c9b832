"""Standard exercises, each with its right answer in several forms and three near misses.

The tests try a sample of them, and benchmarks/exercises.py tries all of them under many seeds.
"""

from typing import NamedTuple

from linstat import check_derivation


class Exercise(NamedTuple):
    model: str
    asked: str
    right: list[str]
    wrong: list[str]

    def verdict(self, answer, seed=0):
        logdensity, wrt, options = MODELS[self.model]
        checks = check_derivation(logdensity, wrt, **options, **{self.asked: answer}, seed=seed)
        statuses = {check.status for check in checks}
        return next(each for each in ("disagrees", "not_comparable", "agrees") if each in statuses)


def exercise(model, asked, right, wrong):
    """Answers have a bar with spaces between them."""
    return Exercise(model, asked, right.split(" | "), wrong.split(" | "))


DESIGN = "X: n x p, y: n, b: p"
MODELS = {
    "Bernoulli": ("y*log(pi) + (1 - y)*log(1 - pi)", "pi", {}),
    "binomial": ("dbinom(y, m, p, log=TRUE)", "p", {}),
    "Poisson": ("x*log(lambda) - lambda - log(x!)", "lambda", {}),
    "Poisson with exposure": ("y*log(r*t) - r*t", "r", {"assume": "t > 0"}),
    "geometric": (r"\log p + (x - 1)\log(1 - p)", "p", {}),
    "negative binomial": ("dnbinom(y, size=k, mu=m)", "m", {}),
    "categorical": ("sum(y*log(p))", "p", {"shapes": "y: k positive, p: k", "assume": "sum(p) = 1"}),
    "Hardy-Weinberg": ("a*log(t^2) + b*log(2*t*(1 - t)) + c*log((1 - t)^2)", "t", {"assume": "a, b, c > 0"}),
    "exponential": (r"\log\left(\lambda e^{-\lambda x}\right)", r"\lambda", {}),
    "exponential by its mean": ("-log(theta) - x/theta", "theta", {}),
    "shifted exponential": ("log(r) - r*(x - a)", "a, r", {"assume": "x >= a"}),
    "normal mean": ("dnorm(y, m, s)", "m", {}),
    "normal": ("-log(2*pi)/2 - log(sigma) - (x - mu)^2/(2*sigma^2)", "mu, sigma", {}),
    "normal by its variance": (
        r"-\frac{n}{2}\log(2\pi\sigma^2) - \frac{1}{2\sigma^2}\sum_{i=1}^n (x_i - \mu)^2",
        r"\mu, \sigma^2",
        {},
    ),
    "normal with known variances": ("-(y - mu)^2/(2*v)", "mu", {"assume": "v > 0"}),
    "curved normal": ("-log(abs(t)) - (x - t)^2/(2*t^2)", "t", {}),
    "lognormal": ("dlnorm(x, m, s)", "m, s", {}),
    "gamma": ("dgamma(x, a, b)", "a, b", {}),
    "gamma rate": ("a*log(b) - lgamma(a) + (a - 1)*log(x) - b*x", "b", {}),
    "beta": ("dbeta(x, a, b)", "a, b", {}),
    "power": ("log(theta) + (theta - 1)*log(x)", "theta", {"assume": "0 < x < 1"}),
    "Weibull scale": ("dweibull(x, k, s)", "s", {}),
    "Rayleigh": ("log(x) - 2*log(s) - x^2/(2*s^2)", "s", {}),
    "Pareto": ("log(a) + a*log(m) - (a + 1)*log(x)", "m, a", {"assume": "x >= m"}),
    "uniform": ("-log(theta)", "theta", {"assume": "0 < x < theta"}),
    "uniform on both ends": ("dunif(x, a, b)", "a, b", {}),
    "symmetric uniform": ("log(I(abs(x) <= t)/(2*t))", "t", {}),
    "Laplace": ("-log(2*b) - |x - m|/b", "m, b", {}),
    "Cauchy": ("-log(1 + (x - t)^2)", "t", {}),
    "logistic location": ("dlogis(x, m, s)", "m", {}),
    "Student": ("dt((y - m)/s, v, log=TRUE) - log(s)", "m", {}),
    "inverse Gaussian": ("log(k)/2 - k*(x - m)^2/(2*m^2*x)", "m, k", {"assume": "x, m > 0"}),
    "censored exponential": ("d*log(r) - r*t", "r", {"assume": "d in {0, 1}, t > 0"}),
    "censored Weibull": (
        "d*dweibull(t, k, s, log=TRUE) + (1 - d)*pweibull(t, k, s, lower.tail=FALSE, log.p=TRUE)",
        "s",
        {"assume": "d in {0, 1}"},
    ),
    "censored normal": ("log(pnorm((c - m)/s))", "m", {"assume": "s > 0"}),
    "line through the origin": ("-(y - b*x)^2/(2*s^2)", "b", {}),
    "straight line": (r"-\frac12 (y_i - \beta_0 - \beta_1 x_i)^2", r"\beta_0, \beta_1", {}),
    "least squares": ("-(y - X*b)'*(y - X*b)/(2*s^2)", "b", {"shapes": DESIGN}),
    "linear regression": ("-n/2*log(sigma^2) - ||y - Xb||^2/(2*sigma^2)", "b, sigma^2", {"shapes": DESIGN}),
    "generalised least squares": (
        r"-\frac12 (y - X\beta)^\top \Sigma^{-1} (y - X\beta)",
        "beta",
        {"shapes": "X: n x p, y: n, beta: p, Sigma: n x n positive definite"},
    ),
    "weighted least squares": ("-sum(w*(y - X %*% b)^2)/2", "b", {"shapes": f"{DESIGN}, w: n positive"}),
    "ridge": ("-(y - Xb)'(y - Xb)/(2*s^2) - b'b/(2*t^2)", "b", {"shapes": DESIGN}),
    "logistic row": ("y*log(p) + (1 - y)*log(1 - p)", "t", {"where": "p = sigmoid(t*x)"}),
    "logistic regression": (
        "y'*X*b - sum(log(1 + exp(X*b)))",
        "b",
        {"shapes": DESIGN, "where": "p = expit(X*b)"},
    ),
    "probit row": ("dbern(y, pnorm(b*x))", "b", {}),
    "Poisson regression": (
        r"\sum_i y_i x_i^\top b - e^{x_i^\top b}",
        "b",
        {"shapes": DESIGN, "where": "mu = exp(X*b)"},
    ),
    "softmax row": (
        "y'*log(p)",
        "z",
        {"shapes": "y, z: k", "where": "p = softmax(z)", "assume": "sum(y) = 1"},
    ),
    "softmax regression": (
        "sum(Y .* log(P))",
        "W",
        {"shapes": "X: n x d, W: d x k, Y: n x k one-hot", "where": "P = exp(X*W) ./ rowSums(exp(X*W))"},
    ),
    "multivariate normal": (
        r"-\frac n2 \log|S| - \frac12 \sum_i (x_i - m)^T S^{-1} (x_i - m)",
        "m, S",
        {"shapes": "X: n x p, m: p, S: p x p positive definite", "where": "A = sum((x_i - m)*(x_i - m)')"},
    ),
}

EXERCISES = [
    exercise(
        "Bernoulli",
        "score",
        "y/pi - (1 - y)/(1 - pi) | (y - pi)/(pi*(1 - pi))",
        "y/pi + (1 - y)/(1 - pi) | (y - pi)/pi | (pi - y)/(pi*(1 - pi))",
    ),
    exercise(
        "Bernoulli",
        "mle",
        r"mean(y) | \frac1n\sum_i y_i | ybar",
        "sum(y) | 1 - mean(y) | (sum(y) + 1)/(n + 2)",
    ),
    exercise(
        "Bernoulli",
        "information",
        "1/(pi*(1 - pi)) | 1/pi + 1/(1 - pi) | n/(pi(1 - pi))",
        "pi*(1 - pi) | 1/pi^2 | y/pi^2 + (1 - y)/(1 - pi)^2",
    ),
    exercise(
        "binomial",
        "mle",
        "mean(y)/m | sum(y)/(n*m) | sum(y)/sum(m) | y/m",
        "mean(y) | sum(y)/m | mean(y)/(m + 1)",
    ),
    exercise(
        "binomial", "information", "m/(p*(1 - p)) | m/p + m/(1 - p)", "1/(p*(1 - p)) | m*p*(1 - p) | m/p"
    ),
    exercise(
        "Poisson",
        "score",
        r"x/lambda - 1 | \frac{x - \lambda}{\lambda} | sum(x)/lambda - n",
        "x/lambda | x/lambda - lambda | sum(x)/lambda - 1",
    ),
    exercise("Poisson", "mle", r"\bar x | sum(x)/n", "1/mean(x) | sum(x)/(n - 1) | median(x)"),
    exercise("Poisson", "information", "1/lambda | lambda^-1", "lambda | x/lambda^2 | -1/lambda"),
    exercise(
        "Poisson with exposure", "mle", "sum(y)/sum(t) | ybar/tbar", "mean(y/t) | mean(y) | sum(t)/sum(y)"
    ),
    exercise("Poisson with exposure", "information", "t/r | sum(t)/r", "1/r | t^2/r | r*t"),
    exercise("geometric", "mle", "1/mean(x) | n/sum(x)", "1/(1 + mean(x)) | mean(1/x) | mean(x)"),
    exercise(
        "geometric",
        "information",
        "1/(p^2*(1 - p)) | 1/p^2 + 1/(p*(1 - p))",
        "1/(p*(1 - p)) | 1/p^2 | (1 - p)/p^2",
    ),
    exercise(
        "negative binomial",
        "score",
        "k*(y - m)/(m*(k + m)) | y/m - (y + k)/(m + k)",
        "(y - m)/m | (y - m)/(m*(k + m)) | y/m - k/(m + k)",
    ),
    exercise(
        "negative binomial", "information", "k/(m*(k + m)) | 1/(m + m^2/k)", "1/m | 1/(m + k*m^2) | k/(k + m)"
    ),
    exercise("categorical", "mle", "y/sum(y) | y/(k*mean(y))", "y | y/k | y^2/sum(y^2)"),
    exercise(
        "Hardy-Weinberg",
        "mle",
        "(2a + b)/(2(a + b + c)) | (a + b/2)/(a + b + c)",
        "a/(a + b + c) | sqrt(a/(a + b + c)) | (2a + b)/(a + b + c)",
    ),
    exercise(
        "exponential",
        "hessian",
        r"-1/lambda^2 | -\lambda^{-2} | -n/λ²",
        "1/lambda^2 | -1/lambda | -x/lambda^2",
    ),
    exercise(
        "exponential",
        "mle",
        r"1/mean(x) | \hat\lambda = \frac{n}{\sum_{i=1}^n x_i} | 1/x̄",
        "mean(x) | mean(1/x) | (n - 1)/sum(x)",
    ),
    exercise(
        "exponential by its mean", "information", "1/theta^2 | n/theta^2", "-1/theta^2 | 2/theta^2 | 1/theta"
    ),
    exercise(
        "shifted exponential",
        "mle",
        "min(x), 1/(mean(x) - min(x)) | x_(1), n/sum(x - a_hat)",
        "min(x), 1/mean(x) | max(x), 1/(mean(x) - a) | min(x) - 1/n, 1/(mean(x) - min(x))",
    ),
    exercise("normal mean", "mle", "mean(y) | sum(y)/n", "median(y) | (max(y) + min(y))/2 | mean(y)/s"),
    exercise(
        "normal",
        "hessian",
        "-1/sigma^2, -2(x - mu)/sigma^3; 1/sigma^2 - 3(x - mu)^2/sigma^4 | "
        "[[-1/σ², 2(μ - x)/σ³], [2(μ - x)/σ³, (σ² - 3(x - μ)²)/σ⁴]]",
        "-1/sigma^2, 0; 1/sigma^2 - 3(x - mu)^2/sigma^4 | -1/sigma^2, -2(x - mu)/sigma^3; -2/sigma^2 | "
        "1/sigma^2, -2(x - mu)/sigma^3; 1/sigma^2 - 3(x - mu)^2/sigma^4",
    ),
    exercise(
        "normal",
        "mle",
        "mean(x), sqrt(mean((x - mu)^2)) | xbar, sqrt(mean(x^2) - xbar^2)",
        "mean(x), sd(x) | mean(x), mean((x - mu)^2) | mean(x), sqrt(mean(x^2))",
    ),
    exercise(
        "normal",
        "information",
        r"1/sigma^2, 0; 2/sigma^2 | \begin{pmatrix} n/\sigma^2 & 0 \\ 0 & 2n/\sigma^2 \end{pmatrix}",
        "1/sigma^2, 0; 1/(2*sigma^4) | 1/sigma^2, 0; 1/sigma^2 | 1/sigma^2, 1/sigma; 2/sigma^2",
    ),
    exercise(
        "normal by its variance",
        "score",
        r"\frac{1}{\sigma^2}\sum_i (x_i - \mu), -\frac{n}{2\sigma^2} + \frac{1}{2\sigma^4}\sum_i "
        r"(x_i - \mu)^2 | "
        "n(xbar - mu)/sigma^2, (sum((x - mu)^2) - n*sigma^2)/(2*sigma^4)",
        "n(xbar - mu)/sigma^2, -n/sigma + sum((x - mu)^2)/sigma^3 | "
        "(xbar - mu)/sigma^2, (sum((x - mu)^2) - n*sigma^2)/(2*sigma^4) | "
        "n(xbar - mu)/sigma^2, (sum((x - mu)^2) - sigma^2)/(2*sigma^4)",
    ),
    exercise(
        "normal by its variance",
        "mle",
        r"\bar x, \frac1n \sum_i (x_i - \bar x)^2 | mean(x), (n - 1)*var(x)/n",
        r"\bar x, \frac{1}{n-1} \sum_i (x_i - \bar x)^2 | xbar, sqrt(mean((x - xbar)^2)) | xbar, mean(x^2)",
    ),
    exercise(
        "normal by its variance",
        "information",
        "n/sigma^2, 0; n/(2*sigma^4) | n/σ², 0; 0, 0.5n/σ⁴",
        "n/sigma^2, 0; 2n/sigma^2 | n/sigma^2, 0; n/sigma^4 | 1/sigma^2, 0; 1/(2*sigma^4)",
    ),
    exercise(
        "normal with known variances",
        "mle",
        "sum(y/v)/sum(1/v) | mean(y/v)/mean(1/v)",
        "sum(y*v)/sum(v) | mean(y/v) | sum(y/v^2)/sum(1/v^2)",
    ),
    exercise("curved normal", "information", "3/t^2 | 1/t^2 + 2/t^2", "1/t^2 | 2/t^2 | 3/t"),
    exercise(
        "lognormal",
        "mle",
        "mean(log(x)), sqrt(mean((log(x) - m)^2)) | log(prod(x))/n, sd(log(x))*sqrt(1 - 1/n)",
        "log(mean(x)), sqrt(mean((log(x) - m)^2)) | mean(log(x)), sd(log(x)) | mean(x), sd(x)",
    ),
    exercise(
        "gamma",
        "score",
        r"log(b) - digamma(a) + log(x), a/b - x | \log(bx) - \psi(a), \frac{a - bx}{b}",
        "log(b) - lgamma(a) + log(x), a/b - x | log(b) + digamma(a) + log(x), a/b - x | "
        "log(b*x) - digamma(a), (a - 1)/b - x",
    ),
    exercise(
        "gamma",
        "information",
        r"trigamma(a), -1/b; a/b^2 | \psi'(a); -1/b, a/b^2",
        "trigamma(a), 1/b; a/b^2 | digamma(a), -1/b; a/b^2 | trigamma(a), 0; a/b^2",
    ),
    exercise("gamma rate", "mle", "a/mean(x) | n*a/sum(x)", "mean(x)/a | (a - 1)/mean(x) | a/sum(x)"),
    exercise(
        "beta",
        "hessian",
        "trigamma(a + b) - trigamma(a), trigamma(a + b); trigamma(a + b) - trigamma(b) | "
        "-trigamma(a) + trigamma(a + b); trigamma(b + a), -trigamma(b) + trigamma(a + b)",
        "-trigamma(a), 0; -trigamma(b) | "
        "trigamma(a + b) - trigamma(a), -trigamma(a + b); trigamma(a + b) - trigamma(b) | "
        "trigamma(a + b) - trigamma(b), trigamma(a + b); trigamma(a + b) - trigamma(a)",
    ),
    exercise(
        "power",
        "mle",
        "-n/sum(log(x)) | 1/mean(log(1/x))",
        "n/sum(log(x)) | -mean(log(x)) | mean(x)/(1 - mean(x))",
    ),
    exercise(
        "Weibull scale",
        "mle",
        r"mean(x^k)^(1/k) | \sqrt[k]{\frac1n \sum_i x_i^k}",
        "mean(x^k) | mean(x) | sum(x^k)^(1/k)/n",
    ),
    exercise("Weibull scale", "information", "k^2/s^2 | (k/s)^2", "k/s^2 | 1/s^2 | k*(k + 1)/s^2"),
    exercise(
        "Rayleigh",
        "mle",
        "sqrt(sum(x^2)/(2n)) | (mean(x^2)/2)^0.5",
        "sqrt(mean(x^2)) | mean(x^2)/2 | mean(x)*sqrt(2/pi)",
    ),
    exercise(
        "Pareto",
        "mle",
        r"min(x), n/sum(log(x/min(x))) | x_{(1)}, 1/(mean(log(x)) - \log \hat m)",
        "min(x), n/sum(log(x)) | max(x), n/sum(log(x/m)) | min(x), mean(log(x/m))",
    ),
    exercise("uniform", "mle", r"max(x) | \max_i x_i | x_{(n)}", "2*mean(x) | (n + 1)/n*max(x) | min(x)"),
    exercise(
        "uniform on both ends",
        "mle",
        "min(x), max(x) | b = max(x), a = -max(-x)",
        "max(x), min(x) | min(x), 2*mean(x) - min(x) | min(x) - 0.001, max(x)",
    ),
    exercise(
        "symmetric uniform",
        "mle",
        "max(abs(x)) | max(max(x), -min(x))",
        "max(x) | (max(x) - min(x))/2 | abs(max(x))",
    ),
    exercise(
        "Laplace",
        "mle",
        "median(x), mean(abs(x - median(x))) | median(x), sum(|x - m|)/n",
        "mean(x), mean(abs(x - m)) | median(x), mean(abs(x - mean(x))) | median(x), median(abs(x - m))",
    ),
    exercise(
        "Laplace",
        "information",
        "1/b^2, 0; 1/b^2 | b^-2, 0; 0, b^-2",
        "0, 0; 1/b^2 | 1/b^2, 0; 2/b^2 | 1/b, 0; 1/b^2",
    ),
    exercise("Cauchy", "information", "1/2 | 0.5 | n/2", "1 | 2 | 1/pi"),
    exercise("logistic location", "information", "1/(3*s^2) | s^-2/3", "1/s^2 | 1/(4*s^2) | 3/(pi*s)^2"),
    exercise(
        "Student",
        "information",
        "(v + 1)/((v + 3)*s^2) | (1 - 2/(v + 3))/s^2",
        "1/s^2 | (v + 1)/(v + 3) | v/((v + 2)*s^2)",
    ),
    exercise(
        "inverse Gaussian",
        "mle",
        "mean(x), 1/mean(1/x - 1/m) | xbar, n/sum(1/x - 1/xbar)",
        "mean(x), mean(1/x - 1/m) | mean(x), 1/mean(1/x) | 1/mean(1/x), n/sum(1/x - 1/xbar)",
    ),
    exercise(
        "censored exponential",
        "mle",
        "sum(d)/sum(t) | mean(d)/mean(t)",
        "n/sum(t) | sum(d)/sum(d*t) | sum(t)/sum(d)",
    ),
    exercise(
        "censored Weibull",
        "mle",
        "(sum(t^k)/sum(d))^(1/k) | (mean(t^k)/mean(d))^(1/k)",
        "mean(t^k)^(1/k) | (sum(d*t^k)/sum(d))^(1/k) | sum(t^k)/sum(d)",
    ),
    exercise(
        "censored normal",
        "score",
        r"-dnorm((c - m)/s)/(s*pnorm((c - m)/s)) | -\frac{\phi(\frac{m-c}{s})}{s (1 - \Phi(\frac{m-c}{s}))}",
        "dnorm((c - m)/s)/(s*pnorm((c - m)/s)) | -dnorm((c - m)/s)/pnorm((c - m)/s) | "
        "-dnorm((c - m)/s)/(s*pnorm((m - c)/s))",
    ),
    exercise(
        "line through the origin",
        "mle",
        "sum(x*y)/sum(x^2) | mean(xy)/mean(x^2)",
        "sum(y)/sum(x) | mean(y/x) | cov(x, y)/var(x)",
    ),
    exercise(
        "straight line",
        "mle",
        r"\bar y - \hat\beta_1 \bar x, \frac{\sum (x_i - \bar x)(y_i - \bar y)}{\sum (x_i - \bar "
        r"x)^2} | mean(y - beta_1*x), cov(x, y)/var(x)",
        "ybar, cov(x, y)/var(x) | ybar - beta_1*xbar, sum(x*y)/sum(x^2) | "
        "ybar + beta_1*xbar, cov(x, y)/var(x)",
    ),
    exercise(
        "least squares",
        "score",
        "X'*(y - X*b)/s^2 | (y - Xb)'X/s^2 | (t(X) %*% y - t(X) %*% X %*% b)/s^2",
        "X'*(X*b - y)/s^2 | 2X'(y - Xb)/s^2 | X'(y - Xb)",
    ),
    exercise(
        "least squares",
        "mle",
        r"inv(X'*X)*X'*y | (X^\top X)^{-1} X^\top y | solve(X.T @ X, X.T @ y) | (X′X)⁻¹X′y",
        "X'y | (X'X)X'y | inv(X'X + I)X'y",
    ),
    exercise(
        "linear regression",
        "mle",
        "inv(X'X)X'y, sum((y - Xb)^2)/n | (X^TX)^-1 X^Ty, y'(I - X inv(X'X) X')y/n",
        "inv(X'X)X'y, sum((y - Xb)^2)/(n - p) | inv(X'X)X'y, y'y/n | inv(X'X)X'y, sum((y - Xb)^2)",
    ),
    exercise(
        "linear regression",
        "information",
        "X'X/sigma^2, 0; n/(2*sigma^4) | crossprod(X)/sigma^2; 0, n/sigma^4/2",
        "X'X/sigma^2, 0; 2n/sigma^2 | sigma^2*inv(X'X), 0; n/(2*sigma^4) | X'X, 0; n/(2*sigma^4)",
    ),
    exercise(
        "generalised least squares",
        "mle",
        r"(X^\top \Sigma^{-1} X)^{-1} X^\top \Sigma^{-1} y | solve(X'*inv(Sigma)*X, X'*solve(Sigma, y))",
        "inv(X'X)X'y | inv(X'*Sigma*X)*X'*Sigma*y | inv(X'X)*X'*inv(Sigma)*y",
    ),
    exercise(
        "weighted least squares",
        "hessian",
        "-X'*diag(w)*X | -sum(w_i*x_i*x_i') | -X'(w .* X)",
        "-X'X | -X'*diag(w^2)*X | -2X'*diag(w)*X",
    ),
    exercise(
        "ridge",
        "mle",
        "inv(X'X + s^2/t^2*I)X'y | X'*inv(XX' + (s/t)^2*I)*y",
        "inv(X'X + t^2/s^2*I)X'y | inv(X'X - s^2/t^2*I)X'y | inv(X'X)X'y",
    ),
    exercise(
        "logistic row",
        "hessian",
        "-x^2*p*(1 - p) | -x^2*exp(t*x)/(1 + exp(t*x))^2 | x^2*(p^2 - p)",
        "-x*p*(1 - p) | -x^2*p | x^2*p*(1 - p)",
    ),
    exercise(
        "logistic regression",
        "score",
        r"X'(y - p) | \sum_i (y_i - p_i) x_i | (y - 1/(1 + exp(-Xb)))'X | \sum_i (y_i - p_i) x_{ij}",
        "X'(p - y) | X'((y - p)*p*(1 - p)) | X'(y - Xb)",
    ),
    exercise(
        "logistic regression",
        "information",
        r"X'*diag(p*(1 - p))*X | \sum_i p_i (1 - p_i) x_i x_i^T",
        "X'*diag(p)*X | -X'*diag(p*(1 - p))*X | X'X/4",
    ),
    exercise(
        "probit row",
        "information",
        "x^2*dnorm(b*x)^2/(pnorm(b*x)*(1 - pnorm(b*x))) | (x*phi(bx))^2/(Phi(bx)*Phi(-bx))",
        "x^2*dnorm(b*x)/(pnorm(b*x)*(1 - pnorm(b*x))) | x^2*pnorm(b*x)*(1 - pnorm(b*x)) | "
        "x^2*dnorm(b*x)^2/pnorm(b*x)",
    ),
    exercise(
        "Poisson regression",
        "hessian",
        r"-X'*diag(mu)*X | -\sum_i e^{x_i^T b} x_i x_i^T",
        "-X'*diag(y)*X | -X'*mu*mu'*X | -X'*diag(1/mu)*X",
    ),
    exercise(
        "softmax row", "score", r"y - p | y_j - p_j | y - exp(z)/sum(exp(z))", "p - y | y*(1 - p) | y/p"
    ),
    exercise(
        "softmax row",
        "hessian",
        "p*p' - diag(p) | -(diag(p) - p p^T)",
        "-diag(p*(1 - p)) | diag(p) - p*p' | -p*p' - diag(p)",
    ),
    exercise(
        "softmax regression",
        "score",
        "X'(Y - P) | sum(x_i*(Y_i - P_i)')",
        "X'(P - Y) | X'(Y .* (1 - P)) | (Y - P)'X",
    ),
    exercise(
        "multivariate normal",
        "score",
        "inv(S)*sum(x_i - m), -n/2*inv(S) + inv(S)*A*inv(S)/2 | n*S^-1*(xbar - m), S^-1*(A - n*S)*S^-1/2",
        "n*inv(S)*(xbar - m), -n/2*inv(S) + A/2 | n*S*(xbar - m), S^-1*(A - n*S)*S^-1/2 | "
        "n*S^-1*(xbar - m), S^-1*(A - S)*S^-1/2",
    ),
    exercise(
        "multivariate normal",
        "mle",
        r"xbar, A/n | colMeans(X), X'X/n - \bar x \bar x^\top",
        "xbar, A/(n - 1) | xbar, X'X/n | xbar, diag(diag(A))/n",
    ),
]
