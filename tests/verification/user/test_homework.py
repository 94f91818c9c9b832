"""Derivations as students write them."""

import pytest

import linstat
from linstat import check_steps

DENSITY = r"$f(x;r) = r e^{-r x}$, $x > 0$" + "\n"
LOGARITHM = r"$\ell(r) = n\log r - r\sum x_i$" + "\n"
WRITTEN = {
    # Each has its right answer, and then a wrong one, in place of the @.
    "macros": (
        r"""\newcommand{\pd}[2]{\frac{\partial #1}{\partial #2}} \def\total{\su x_i}
        \newcommand{\su}[1][i]{\sum_{#1=1}^n}
        $\ell(r) = n\log r - r\su[j] x_j$
        $\pd\ell{r} = \textcolor{red}{@} - \total$""",
        r"{n \over r}",
        "n r",
    ),
    "set": (
        r"f(x;p) = p^x(1-p)^{1-x}, \quad x \in \{0,1\}" + "\n" + r"\hat p = @",
        r"\sum x_i^2/n",
        r"\sum x_i",
    ),
    "list": (
        r"$f(y;p) = \binom{m}{y}p^y(1-p)^{m-y}$ for $y = 0,1,\dots,m$, so $\hat p = @$",
        r"\bar y/m",
        r"\bar y",
    ),
    "interval": (r"$f(x;t) = 1/t$, $x \in [0,t]$, so $\hat t = @(x_1,\dots,x_n)$", r"\max", r"\min"),
    "cases": (
        r"""\[ f(x;t) = \begin{cases}
        e^{-(x-t)}, & \text{if } x \ge t \\
        0 & \text{otherwise} \end{cases} \]
        $\hat t = @$""",
        "x_{(1)}",
        "x_{(n)}",
    ),
    "condition": (r"\[ f(x;r) = r e^{-r x} \text{ for } 0<x<\infty \]" + "\n$I(r) = @$", "n/r^2", "n/r"),
    "where": (r"$\ell(r) = n\log r - rT$, where $T = \sum x_i$. So $\hat r = @$", r"1/\bar x", r"\bar x"),
    "dots": (LOGARITHM + r"$\hat r = \frac{@}{x_1 + \cdots + x_n}$", "n", "1"),
    "evaluated": (LOGARITHM + r"$\left.\pdv[2]{\ell}{r}\right|_{r=\hat r} = @$", r"-n\bar x^2", r"-n\bar x"),
    "sign": (LOGARITHM + r"$I(r) = @E[\ell''(r)]$", "-", ""),
    "one row": (DENSITY + LOGARITHM + r"$I(r) = -E[\frac{d^2}{dr^2}\log f(X;r)] = @$", "1/r^2", "1/r"),
    "mean": (LOGARITHM + r"$\ell'(r) = n/r - \sum x_i$" + "\n" + r"$\sum E[x_i] = @$", "n/r", "n r"),
    "rounded": (r"$\ell(r) = 10\log r - 23r$, so $\hat r = 10/23 = @$", "0.435", "0.437"),
    "given": ("Here $n = 10$, and $H_0: r = 1$.\n" + LOGARITHM + r"$\hat r = @$", r"1/\bar x", r"\bar x"),
}


@pytest.mark.parametrize(("text", "right", "wrong"), WRITTEN.values(), ids=WRITTEN)
def test_the_verdict_does_not_depend_on_the_style(text, right, wrong):
    assert check_steps(text.replace("@", right)).status == "agrees"
    assert check_steps(text.replace("@", wrong)).first_wrong.line == text.count("\n") + 1


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (r"With $n = 10$ and $\bar x = 2$, a 95\% guess is $\hat r = 0.5$.", "Numbers from the data"),
        (r"The data are $x = 3.5, 12, 2$, so $\hat r = 3/17.5$.", "Numbers from the data"),
        (r"$E[\hat r] = \frac{n}{n-1} r$", "moments"),
        (r"$E[x] = \int_0^\infty x r e^{-rx} dx$", r"\int"),
        ("Problem 2\n" + r"$L(a) = \begin{cases} a & x = 1 \\ 1 - a & x = 0 \end{cases}$", "Line 4"),
    ],
    ids=["summary", "data", "moment", "integral", "definition"],
)
def test_what_is_beyond_the_checker_is_undecided_and_spares_the_rest(line, reason):
    first, second = check_steps(LOGARITHM + r"$\hat r = \bar x$" + "\n" + line)
    assert (first.status, second.status) == ("disagrees", "not_comparable") and reason in second.reason


def test_a_macro_that_never_ends_is_refused():
    with pytest.raises(linstat.DataError, match="too long"):
        check_steps(r"\newcommand{\a}[1]{\a{#1#1#1#1#1#1#1#1}} x = \a{xx}")
