"""The functions and named densities that a log-density may use. Most are defined by simpler ones."""

from typing import NamedTuple

ELEMENTWISE = (
    *("log", "log1p", "exp", "expm1", "sqrt", "abs", "sign"),
    *("sin", "cos", "tan", "atan", "sinh", "cosh", "tanh"),
    *("gamma", "lgamma", "digamma", "trigamma", "erf", "expit", "Phi"),
)
"""Of one number. With arithmetic, comparisons, `pi()`, and `max` and `min` of two, they make up the rest."""
REDUCTIONS = ("sum", "prod", "mean", "median", "max", "min")
"""Of a sample or a vector. `max` and `min` also take several numbers."""
OF_MATRICES = {"transpose": 1, "inv": 1, "det": 1, "trace": 1, "diag": 1, "vec": 1, "kron": 2}
OF_MATRICES |= {"eye": 1, "ones": 1, "rowSums": 1}
"""With their numbers of arguments."""

DERIVED = {
    "log2(x)": "log(x)/log(2)",
    "log10(x)": "log(x)/log(10)",
    "logit(p)": "log(p/(1 - p))",
    "softplus(x)": "log1p(exp(x))",
    "factorial(x)": "gamma(x + 1)",
    "lfactorial(x)": "lgamma(x + 1)",
    "choose(n, k)": "gamma(n + 1)/(gamma(k + 1)*gamma(n - k + 1))",
    "lchoose(n, k)": "lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)",
    "beta(a, b)": "gamma(a)*gamma(b)/gamma(a + b)",
    "lbeta(a, b)": "lgamma(a) + lgamma(b) - lgamma(a + b)",
    "pow(x, y)": "x^y",
    "indicator(x)": "x",
    "var(x)": "sum((x - mean(x))^2)/(sum(x^0) - 1)",
    "sd(x)": "sqrt(var(x))",
    "cov(x, y)": "sum((x - mean(x))*(y - mean(y)))/(sum(x^0) - 1)",
    "norm(x)": "sqrt(sum(x .* x))",
    "norm1(x)": "sum(abs(x))",
    "logdet(A)": "log(det(A))",
    "solve(A, b)": "inv(A) @ b",
    "crossprod(A, B)": "transpose(A) @ B",
    "dot(a, b)": "a @ b",
    "outer(a, b)": "a @ transpose(b)",
    "colSums(A)": "rowSums(transpose(A))",
    "colMeans(A)": "colSums(A) ./ colSums(A .* 0 .+ 1)",
    "logsumexp(x)": "log(sum(exp(x)))",
    "softmax(x)": "exp(x)/sum(exp(x))",
}

SPELLINGS = {
    spelling: standard
    for standard, others in {
        "log": "ln",
        "abs": "fabs",
        "sign": "sgn",
        "atan": "arctan",
        "gamma": "Gamma",
        "lgamma": "loggamma gammaln",
        "digamma": "psi",
        "expit": "sigmoid logistic invlogit",
        "logit": "qlogis",
        "choose": "binomial binom comb",
        "beta": "B Beta",
        "lbeta": "betaln",
        "dnorm": "phi",
        "max": "pmax maximum Max",
        "min": "pmin minimum Min",
        "sum": "Sum",
        "prod": "product",
        "transpose": "t",
        "trace": "tr Tr",
        "inv": "inverse",
        "dmvnorm": "dmnorm",
    }.items()
    for spelling in others.split()
}


class NamedDensity(NamedTuple):
    arguments: str
    """In R's order, with R's names and defaults. The first is the outcome."""
    log: str
    support: str
    """Conditions on the outcome and the parameters, as `assume` takes them."""


DENSITIES = {
    "dnorm": NamedDensity("x, mean=0, sd=1", "-log(2*pi)/2 - log(sd) - (x - mean)^2/(2*sd^2)", "sd > 0"),
    "dlnorm": NamedDensity(
        "x, meanlog=0, sdlog=1", "dnorm(log(x), meanlog, sdlog, log=TRUE) - log(x)", "x > 0, sdlog > 0"
    ),
    "dexp": NamedDensity("x, rate=1", "log(rate) - rate*x", "x >= 0, rate > 0"),
    "dgamma": NamedDensity(
        "x, shape, rate=1/scale, scale=1",
        "shape*log(rate) - lgamma(shape) + (shape - 1)*log(x) - rate*x",
        "x > 0, shape > 0, rate > 0",
    ),
    "dchisq": NamedDensity("x, df", "dgamma(x, df/2, 1/2, log=TRUE)", "x > 0, df > 0"),
    "dweibull": NamedDensity(
        "x, shape, scale=1",
        "log(shape) - log(scale) + (shape - 1)*(log(x) - log(scale)) - (x/scale)^shape",
        "x > 0, shape > 0, scale > 0",
    ),
    "dbeta": NamedDensity(
        "x, shape1, shape2",
        "(shape1 - 1)*log(x) + (shape2 - 1)*log1p(-x) - lbeta(shape1, shape2)",
        "0 < x < 1, shape1 > 0, shape2 > 0",
    ),
    "dunif": NamedDensity("x, min=0, max=1", "-log(max - min)", "min <= x <= max"),
    "dt": NamedDensity("x, df", "-lbeta(df/2, 1/2) - log(df)/2 - (df + 1)/2*log1p(x^2/df)", "df > 0"),
    "dcauchy": NamedDensity(
        "x, location=0, scale=1", "-log(pi*scale) - log1p(((x - location)/scale)^2)", "scale > 0"
    ),
    "dlogis": NamedDensity(
        "x, location=0, scale=1",
        "log(expit((x - location)/scale)) + log(expit((location - x)/scale)) - log(scale)",
        "scale > 0",
    ),
    "dlaplace": NamedDensity(
        "x, location=0, scale=1", "-log(2*scale) - abs(x - location)/scale", "scale > 0"
    ),
    "dbern": NamedDensity("x, prob", "x*log(prob) + (1 - x)*log1p(-prob)", "x in {0, 1}, 0 < prob < 1"),
    "dbinom": NamedDensity(
        "x, size, prob",
        "lchoose(size, x) + x*log(prob) + (size - x)*log1p(-prob)",
        "size integer, size >= 1, x integer, 0 <= x <= size, 0 < prob < 1",
    ),
    "dpois": NamedDensity(
        "x, lambda", "x*log(lambda) - lambda - lfactorial(x)", "x integer, x >= 0, lambda > 0"
    ),
    "dgeom": NamedDensity("x, prob", "log(prob) + x*log1p(-prob)", "x integer, x >= 0, 0 < prob < 1"),
    "dnbinom": NamedDensity(
        "x, size, prob=size/(size + mu), mu",
        "lgamma(x + size) - lgamma(size) - lfactorial(x) + size*log(prob) + x*log1p(-prob)",
        "x integer, x >= 0, size > 0, 0 < prob < 1",
    ),
    "dmvnorm": NamedDensity(
        "x, mean, sigma", "-logdet(2*pi*sigma)/2 - transpose(x - mean) @ inv(sigma) @ (x - mean)/2", ""
    ),
}


class Tails(NamedTuple):
    """A distribution function, for censoring. Each tail is written so as to keep its digits."""

    arguments: str
    lower: str
    upper: str


TAILS = {
    "pnorm": Tails("q, mean=0, sd=1", "Phi((q - mean)/sd)", "Phi((mean - q)/sd)"),
    "plnorm": Tails(
        "q, meanlog=0, sdlog=1", "Phi((log(q) - meanlog)/sdlog)", "Phi((meanlog - log(q))/sdlog)"
    ),
    "plogis": Tails("q, location=0, scale=1", "expit((q - location)/scale)", "expit((location - q)/scale)"),
    "pexp": Tails("q, rate=1", "-expm1(-rate*q)", "exp(-rate*q)"),
    "pweibull": Tails("q, shape, scale=1", "-expm1(-(q/scale)^shape)", "exp(-(q/scale)^shape)"),
}

FUNCTIONS = frozenset((*ELEMENTWISE, *REDUCTIONS, *OF_MATRICES, *SPELLINGS, *DENSITIES, *TAILS, "diff")) | {
    head.partition("(")[0] for head in DERIVED
}

GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
        (
            *(
                "alpha",
                "beta",
                "gamma",
                "delta",
                "epsilon",
                "zeta",
                "eta",
                "theta",
                "iota",
                "kappa",
                "lambda",
            ),
            *("mu", "nu", "xi", "pi", "rho", "sigma", "tau", "upsilon", "phi", "chi", "psi", "omega"),
            *("Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega"),
        ),
        strict=True,
    )
)
