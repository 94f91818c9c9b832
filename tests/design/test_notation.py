"""Written mathematics, in plain text, Unicode and LaTeX."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from linstat import FormulaError
from linstat.design.notation.grammar import parse
from linstat.design.notation.logdensity import read_logdensity
from linstat.design.notation.spelling import spelled
from linstat.verification.user.numeric.arithmetic import FLOATS, Assignment
from linstat.verification.user.numeric.evaluation import Namespace


@pytest.mark.parametrize(
    ("text", "read"),
    [
        (r"\frac1{2\sigma^2}\sum_{i=1}^n (x_i-\mu)^2", "1/(2*sigma^2)*sum((x_i - mu)^2)"),
        (r"\sum_i y_i\log p + (1-y_i)\log(1-p) - 3", "sum(y_i*log(p) + (1 - y_i)*log(1 - p)) - 3"),
        (r"\prod_i \frac{\lambda^{x_i} e^{-\lambda}}{x_i!}", "prod(lambda^x_i*e^(-lambda)/x_i!)"),
        (r"\log 2\pi\sigma^2", "log(2*pi*sigma^2)"),
        (r"\mathbf{x}_i^\top\boldsymbol\beta + x_j^{(i)}", "x_i'*beta + x_ij"),
        (r"\hat\sigma^2 + \hat{\beta}_1 + \bar{x}_n", "sigma_hat^2 + beta_hat_1 + x_bar"),
        (r"\log\left|\Sigma\right| + \|y - X\beta\|_2^2", "log(|Sigma|) + norm(y - X*beta)^2"),
        (r"\binom{n}{k} p^k(1-p)^{n-k}", "choose(n, k)*p^k*(1 - p)^(n - k)"),
        ("Σ(xᵢ − x̄)²", "sum((x_i - x_bar)^2)"),
        ("-n/2 log(2 pi)", "-n/2*log(2*pi)"),
        ("np.log(x) + X.T @ y + t(X) %*% y", "log(x) + X' @ y + X' @ y"),
        ("beta(a, b) + beta*(1 - x) + Solar.R", "beta(a, b) + beta*(1 - x) + Solar.R"),
    ],
)
def test_how_it_is_read(text, read):
    assert spelled(parse(text)) == read


@pytest.mark.parametrize(
    "text",
    ["x^2/2sigma^2", "1/2x", "sum(x_i - m)^2", "e^-λx", r"\log p (1 - p)", r"\sigma(a + b)", "f(x)", "2 3"],
)
def test_what_could_mean_two_things_is_refused(text):
    with pytest.raises(FormulaError):
        parse(text)


@given(
    st.lists(
        st.sampled_from([*"xy12()[]{}^_|'!+-/*,=∂∇Σ ", r"\frac", r"\sum", r"\bar", "log", "max"]), max_size=9
    )
)
def test_any_text_is_read_or_refused(parts):
    try:
        tree = read_logdensity(" ".join(parts)).tree
    except FormulaError:
        return
    assert spelled(tree)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("dnorm(.7, 2, 3)", stats.norm(2, 3).logpdf(0.7)),
        ("dlnorm(.7, 2, 3)", stats.lognorm(3, scale=7.38905609893065).logpdf(0.7)),
        ("dexp(.7, 3)", stats.expon(scale=1 / 3).logpdf(0.7)),
        ("dgamma(.7, 2, 3)", stats.gamma(2, scale=1 / 3).logpdf(0.7)),
        ("dgamma(.7, shape=2, scale=3)", stats.gamma(2, scale=3).logpdf(0.7)),
        ("dchisq(.7, 3)", stats.chi2(3).logpdf(0.7)),
        ("dweibull(.7, 2, 3)", stats.weibull_min(2, scale=3).logpdf(0.7)),
        ("dbeta(.7, 2, 3)", stats.beta(2, 3).logpdf(0.7)),
        ("dunif(.7, 0, 3)", stats.uniform(0, 3).logpdf(0.7)),
        ("dt(.7, 3)", stats.t(3).logpdf(0.7)),
        ("dcauchy(.7, 2, 3)", stats.cauchy(2, 3).logpdf(0.7)),
        ("dlogis(.7, 2, 3)", stats.logistic(2, 3).logpdf(0.7)),
        ("dlaplace(.7, 2, 3)", stats.laplace(2, 3).logpdf(0.7)),
        ("dbern(0, .3)", stats.bernoulli(0.3).logpmf(0)),
        ("dbinom(2, 5, .3)", stats.binom(5, 0.3).logpmf(2)),
        ("dpois(2, 3)", stats.poisson(3).logpmf(2)),
        ("dgeom(2, .3)", stats.geom(0.3, loc=-1).logpmf(2)),
        ("dnbinom(2, 5, .3)", stats.nbinom(5, 0.3).logpmf(2)),
        ("dnbinom(2, size=3, mu=7)", stats.nbinom(3, 0.3).logpmf(2)),
        ("pnorm(.7, 2, 3, lower.tail=FALSE)", stats.norm(2, 3).logsf(0.7)),
        ("plnorm(.7, 0, 3)", stats.lognorm(3).logcdf(0.7)),
        ("plogis(.7, 2, 3, log.p=TRUE)", stats.logistic(2, 3).logcdf(0.7)),
        ("pexp(.7, 3)", stats.expon(scale=1 / 3).logcdf(0.7)),
        ("pweibull(.7, 2, 3, lower.tail=FALSE)", stats.weibull_min(2, scale=3).logsf(0.7)),
    ],
)
def test_named_densities_are_scipys(text, expected):
    term = Namespace({}).term(read_logdensity(text).tree)
    assert term.at(Assignment({}, FLOATS)) == pytest.approx(expected, rel=1e-12)
