"""Whole derivations, a line a step."""

import pytest

import linstat
from linstat import check_steps

EXPONENTIAL = """\
assume: x > 0
L(lambda) = prod(lambda*exp(-lambda*x))
          = lambda^n * exp(-lambda*sum(x))
Taking logs:
l(lambda) = log L(lambda) = n log(lambda) - lambda sum(x)
dl/dlambda = n/lambda - sum(x) = 0
n/lambda = sum(x)
lambda_hat = n/sum(x) = 1/xbar
d2l/dlambda2 = -n/lambda^2 < 0
I(lambda) = -E[d^2l/dlambda^2] = n/lambda^2
"""
NORMAL = r"""Let $X_1, \dots, X_n \sim N(\mu, \sigma^2)$, with $\sigma > 0$.
\begin{align*}
L(\mu,\sigma^2) &= \prod_{i=1}^n \frac{1}{\sqrt{2\pi\sigma^2}} e^{-\frac{(x_i-\mu)^2}{2\sigma^2}} \\
\ell(\mu,\sigma^2) &= \log L(\mu, \sigma^2) \\
 &= -\frac{n}{2}\log\sigma^2 - \frac{1}{2\sigma^2}\sum_i (x_i-\mu)^2 + \text{const} \\
\frac{\partial \ell}{\partial \mu} &= \frac{1}{\sigma^2}\sum_i (x_i-\mu) = 0 \implies \hat\mu = \bar{X} \\
\frac{\partial \ell}{\partial \sigma^2} &= -\frac{n}{2\sigma^2} + \frac{1}{2\sigma^4}\sum_i (x_i-\mu)^2 \\
\hat\sigma^2 &= \frac{1}{n}\sum_i (x_i-\bar x)^2. \quad \text{(the usual one)}
\end{align*}
"""
SQUARES = """\
shapes: X: n x p, y: n, b: p
RSS(b) = (y - Xb)'(y - Xb)
 = y'y - 2b'X'y + b'X'Xb
dRSS/db = -2X'y + 2X'Xb
Setting this to zero gives X'Xb = X'y
b_hat = (X'X)^-1 X'y
"""
BINOMIAL = """\
L(p) = choose(n,k) p^k (1-p)^(n-k)
∝ p^k (1-p)^(n-k)
d/dp log L(p) = k/p - (n-k)/(1-p) = 0
k = np
p = k/n
"""
UNIFORM = r"""L(\theta) = \prod_i \frac{1}{\theta} \mathbb{1}\{0 \le x_i \le \theta\}
\hat\theta = \max_i x_i
"""
CHAIN_RULE = """\
z = w*x + b
σ(u) = 1/(1 + e^(-u))
p = σ(z)
l = y*log(p) + (1-y)*log(1-p)
dl/dw = dl/dp * dp/dz * dz/dw = (y-p)*x
"""
ALGEBRA = "(a + b)^2\na^2 + 2ab + b^2\n"


@pytest.mark.parametrize("text", [EXPONENTIAL, NORMAL, SQUARES, BINOMIAL, UNIFORM, CHAIN_RULE, ALGEBRA])
def test_right_derivations_agree(text):
    assert check_steps(text).status == "agrees"


@pytest.mark.parametrize(
    ("text", "right", "wrong", "step", "slip"),
    [
        (EXPONENTIAL, "lambda^n *", "lambda *", "Line 3", ""),
        (EXPONENTIAL, "n/lambda - sum", "n/lambda + sum", "Line 6", "The sign of sum(x) is wrong"),
        (EXPONENTIAL, "n/lambda = sum", "1/lambda = sum", "Line 7", "It should be mean(x)"),
        (EXPONENTIAL, "hat = n/sum(x)", "hat = sum(x)/n", "Line 8", "inverse"),
        (EXPONENTIAL, "< 0", "> 0", "Line 9, step 2", "inequality"),
        (EXPONENTIAL, "] = n/", "] = 2n/", "Line 10, step 2", "2 times"),
        (NORMAL, r"-\frac{n}{2}\log", r"-\frac{1}{2}\log", "Line 5", "n"),
        (NORMAL, r"\frac{1}{n}", r"\frac{1}{n-1}", "Line 8", "n - 1 in place of n"),
        (SQUARES, "+ 2X'Xb", "+ 2X*Xb", "Line 4", "A transpose is missing from X"),
        (SQUARES, "- 2b'X'y", "- b'X'y", "Line 3", "The factor 2 is missing"),
        (BINOMIAL, "∝ p^k", "∝ p^n", "Line 2", "n in place of k"),
        (UNIFORM, r"\max", r"\min", "Line 2", "max"),
        (ALGEBRA, "2ab", "ab", "Line 2", "The factor 2 is missing"),
    ],
    ids=lambda value: value[:12],
)
def test_the_first_slip_is_named(text, right, wrong, step, slip):
    assert right in text
    first = check_steps(text.replace(right, wrong, 1)).first_wrong
    assert first.name == step and slip in first.reason


def test_a_line_that_holds_only_at_the_maximum_is_no_identity():
    checks = check_steps("l(m) = -sum((x - m)^2)\ndl/dm = 2*sum(x - m)\n= 5*sum(x - m)")
    assert checks.first_wrong.name == "Line 3"


@pytest.mark.parametrize(
    ("given", "right", "wrong"),
    [
        ("L(r) = prod(r*exp(-r*x))", "l(r) = n*log(r) - r*sum(x)", "l(r) = n*log(r) + r*sum(x)"),
        ("L(r) = prod(dpois(x, r))", "logL = sum(x)*log(r) - n*r", "logL = sum(x)*log(r) - r"),
        ("f(x) = r*exp(-r*x)", "L(r) = r^n*exp(-r*n*xbar)", "L(r) = r*exp(-r*sum(x))"),
    ],
)
def test_a_likelihood_is_set_against_the_one_before_though_it_does_not_name_it(given, right, wrong):
    checks = check_steps(f"{given}\n{right}")
    assert checks.status == "agrees" and checks.notes == ("The definition of line 1 was taken as given.",)
    assert check_steps(f"{given}\n{wrong}").first_wrong.line == 2


def test_an_estimator_needs_no_hat_or_derivative():
    assert check_steps("l(r) = n*log(r) - r*sum(x)\nr = mean(x)").first_wrong.answer.text == "n/sum(x)"


def test_what_cannot_be_checked_is_not_passed():
    assert check_steps(EXPONENTIAL + "Var(lambda_hat) = 7").status == "not_comparable"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Only words here.", "no step to check"),
        ("a = b", "no step to check"),
        ("x + x\n= x/2y", "Line 2: It is unclear"),
        ("x + x" + "\n= 2x" * 300, "more than 200 steps"),
    ],
    ids=["words", "definition", "ambiguous", "long"],
)
def test_bad_input_gets_a_message(text, message):
    with pytest.raises(linstat.LinstatError, match=message):
        check_steps(text)


PROBLEM_SET = r"""\documentclass{article}
\newcommand{\total}{\sum_{i=1}^{n}}
\begin{document} \maketitle
\begin{enumerate}[(a)]
\item Geometric, with $P(X = x) = (1-p)^{x-1}p$ for $x = 1, 2, \ldots$
\[ \ell(p) = n\log p + (\total x_i - n)\log(1-p) \]
\item Therefore $\boxed{\hat p = \bar{x}}$.
\item \textbf{Gamma.} With $a, b > 0$ and $x > 0$,
\[ \ell(b) = n a\log b - b\total x_i \]
so $\hat b = \boxed{a/\bar{x}}$, and $I(b) = a/b^2$.
\section*{Problem 3}
\[ \ell(b) = n\log b - b\total x_i \]
The information is $I(b) = n/b$. \qed
\end{enumerate}
\end{document}
"""


def test_each_problem_of_a_set_has_its_own_names_and_no_answer_is_passed_over():
    checks = check_steps(PROBLEM_SET)
    marks = [(check.line, check.status[0]) for check in checks]
    assert marks == [(6, "a"), (7, "d"), (10, "a"), (10, "a"), (13, "d")]
    assert "x integer, x >= 1" in str(checks)


@pytest.mark.parametrize("logarithm", ["y*log(r) - r", "sum(y)*log(r) - n*r"])
@pytest.mark.parametrize("information", ["1/r", "n/r"])
def test_the_information_may_be_of_one_observation_or_of_all(logarithm, information):
    assert check_steps(f"l(r) = {logarithm}\nI(r) = {information}").status == "agrees"


def test_a_mean_keeps_its_bar_on_the_page():
    from linstat.reporting.marking import marked_page
    from linstat.reporting.reports import Report

    assert "‾" in Report(marked_page(check_steps("sum(x)/n = xbar"))).html


def test_a_problem_may_go_on_from_the_one_before():
    checks = check_steps("Problem 1\nL(r) = prod(r*exp(-r*x))\nProblem 2\nr_hat = xbar\nI(r) = n/r^2")
    assert [(check.line, check.status) for check in checks] == [(4, "disagrees"), (5, "agrees")]


@pytest.mark.parametrize("seed", [2, 11, 15])
def test_a_binomials_information_is_decided_on_any_seed(seed):
    density, right = "choose(n, x) p^x (1 - p)^(n - x)", "n/(p*(1 - p))"
    assert check_steps(f"f(x;p) = {density}, x = 0,1,...,n\nI(p) = {right}", seed=seed).status == "agrees"
    assert check_steps(f"f(x;p) = {density}, x = 0,1,...,n\nI(p) = 1/(p*(1 - p))", seed=seed).disagreeing
    options = {"wrt": "p", "assume": "x integer, 0 <= x <= n", "seed": seed}
    assert linstat.check_derivation(f"log({density})", information=right, **options).status == "agrees"
