"""Estimators, information, matrices, and the forms in which they are handed in."""

import random
import re

import numpy as np
import pytest
import sympy as sp

import linstat
from linstat import check_derivation
from tests.verification.user.exercises import DESIGN, EXERCISES

SQUARES = "-(y - X*b)'*(y - X*b)/2"


def test_the_corpus_is_full():
    assert len(EXERCISES) >= 60
    assert all(len(each.right) >= 2 and len(each.wrong) == 3 for each in EXERCISES)


@pytest.mark.parametrize("exercise", EXERCISES[::4], ids=lambda each: f"{each.model} {each.asked}")
def test_a_sample_of_the_corpus(exercise):
    choose = random.Random(exercise.model).choice
    assert exercise.verdict(choose(exercise.right), seed=1) == "agrees"
    assert exercise.verdict(choose(exercise.wrong), seed=1) == "disagrees"


@pytest.mark.parametrize(
    ("logdensity", "wrt", "options", "wrong", "right"),
    [
        ("y*log(p) + (1-y)*log(1-p)", "t", {"where": "p = expit(t*x)"}, {"hessian": "x"}, "-x^2*p*(1 - p)"),
        ("y*t*x - log(1 + exp(t*x))", "t", {}, {"score": "x"}, "x*(y - expit(t*x))"),
        ("y*log(p) + (1-y)*log(1-p)", "p", {}, {"information": "p"}, "1/(p*(1 - p))"),
        ("dnorm(y, m, s)", "s^2", {}, {"score": "y"}, "((y - m)^2 - s^2)/(2*s^4)"),
        ("dexp(x, r)", "r", {}, {"mle": "sum(x^2)"}, "n/sum(x)"),
        ("-log(t)", "t", {"assume": "0 < x < t"}, {"mle": "2*mean(x)"}, "max(x)"),
        (SQUARES, "b", {"shapes": DESIGN}, {"score": "y - X*b"}, "X'*(y - X*b)"),
        (SQUARES, "b", {"shapes": DESIGN}, {"mle": "X'y"}, "inv(X'*X)*X'*y"),
        (
            "dpois(y, m)",
            "b",
            {"shapes": DESIGN, "where": "m = exp(X*b)"},
            {"hessian": "-X'X"},
            "-X'*diag(m)*X",
        ),
    ],
)
def test_the_right_answer_is_shown_in_a_simple_form(logdensity, wrt, options, wrong, right):
    (check,) = check_derivation(logdensity, wrt, **options, **wrong)
    assert check.reason.startswith(f"It should be {right}.")
    assert check_derivation(logdensity, wrt, **options, **dict.fromkeys(wrong, right)).status == "agrees"


@pytest.mark.parametrize(
    ("claim", "slip"),
    [
        ({"score": "y/m + 1"}, "plus 2"),
        ({"score": "sum(y)/m - 1"}, "The factor n is missing from 1"),
        ({"information": "m"}, "Yours is the inverse"),
        ({"information": "y/m^2"}, "still depends on y"),
        ({"mle": "sum(y)/(n - 1)"}, "n - 1 in place of n"),
    ],
)
def test_the_likely_slip_is_named(claim, slip):
    assert slip in check_derivation("y*log(m) - m", "m", **claim)[0].reason


@pytest.mark.parametrize(
    ("logdensity", "wrt", "mle", "assume"),
    [
        ("(y - m)^2", "m", "mean(y)", None),
        ("-(y - a)^2 + (x - b)^2", "a, b", "mean(y), mean(x)", None),
        ("-log(abs(t)) - (x - t)^2/(2*t^2)", "t", "(-xbar - sqrt(xbar^2 + 4*mean(x^2)))/2", "x > 0"),
        ("-(x - m)^2", "m", "mean(x)", "m >= 0"),
        ("-abs(x - m)", "m", "min(median(x), 100)", None),
        ("-(x - m)^2", "m", "mean(x)*1.0000000001", None),
    ],
    ids=["minimum", "saddle", "lower peak", "outside", "beyond a kink", "nearly"],
)
def test_a_root_of_the_score_is_not_enough(logdensity, wrt, mle, assume):
    assert check_derivation(logdensity, wrt, mle=mle, assume=assume).status == "disagrees"


def test_a_maximum_may_be_on_an_edge_or_a_whole_number():
    assert check_derivation("-(x - m)^2", "m", mle="max(0, xbar)", assume="m >= 0").status == "agrees"
    whole = "N integer, x integer, 1 <= x <= N"
    assert check_derivation("-log(N)", "N", mle="max(x)", assume=whole).status == "agrees"
    assert check_derivation("-log(N)", "N", mle="max(x) + 1", assume=whole).status == "disagrees"


def test_an_estimators_counterexample_can_be_checked_by_hand():
    (check,) = check_derivation("dexp(x, r)", "r", mle="mean(x)")
    sample = np.array(re.search(r"x = \[(.*)\]", check.where)[1].split(","), float)
    assert (check.value, check.reference) == pytest.approx((sample.mean(), 1 / sample.mean()))


def test_the_information_gives_the_asymptotic_variance_where_it_applies():
    checks = check_derivation("dnorm(y, m, s)", "m, s", information="1/s^2, 0; 2/s^2")
    assert checks.notes[0].endswith("is s^2/n for m and s^2/(2*n) for s.") and checks.notes[0] in repr(checks)
    assert not check_derivation("dnorm(y, m, s)", "m", information="2/s^2").notes
    (check,) = check_derivation("dunif(x, 0, t)", "t", information="1/t^2")
    assert check.status == "not_comparable" and "support depends" in check.reason


def test_shapes_that_do_not_fit_are_named_with_the_slip():
    with pytest.raises(linstat.FormulaError, match=r"(?s)X is n x p, and y - X\*b is n x 1.*meant X'\*\(y"):
        check_derivation(SQUARES, "b", shapes=DESIGN, score="X*(y - X*b)")
    with pytest.raises(linstat.FormulaError, match=r"meant inv\(X'\*X \+ k\*I\)"):
        check_derivation(f"{SQUARES} - k*b'b/2", "b", shapes=DESIGN, mle="inv(X'X + k)X'y", assume="k > 0")


def test_a_symmetric_matrix_takes_either_convention():
    for score in ("inv(S)", "2*inv(S) - diag(diag(inv(S)))"):
        assert (
            check_derivation("log|S|", "S", shapes="S: p x p positive definite", score=score).status
            == "agrees"
        )
    assert check_derivation("log|S|", "S", shapes="S: p x p positive definite", score="2*inv(S)").disagreeing


def test_how_it_was_read_is_always_shown():
    shown = repr(check_derivation(r"\log\lambda - \lambda x_i", r"\lambda", mle=r"\frac{n}{\sum_i x_i}"))
    assert "log(lambda) - lambda*x_i" in shown and "n/sum(x_i)" in shown and "x differs between" in shown


def test_sympy_expressions():
    y, m, s = sp.Symbol("y"), sp.Symbol("m"), sp.Symbol("s", positive=True)
    density = -sp.log(s) - (y - m) ** 2 / (2 * s**2)
    assert check_derivation(density, [m, s], hessian=sp.hessian(density, [m, s])).status == "agrees"
    assert check_derivation(density, m, score=(y - m) / s).disagreeing
    n, p = sp.symbols("n p", integer=True)
    X, y, b = sp.MatrixSymbol("X", n, p), sp.MatrixSymbol("y", n, 1), sp.MatrixSymbol("b", p, 1)
    assert check_derivation(-(y - X * b).T * (y - X * b), b, mle=(X.T * X).inv() * X.T * y).status == "agrees"


def test_functions():
    right, wrong = check_derivation(
        SQUARES, "b", shapes=DESIGN, score=lambda X, y, b: X.T @ (y - X @ b), hessian=lambda X: X.T @ X
    )
    assert right.status == "agrees" and (wrong.status, wrong.reason) == (
        "disagrees",
        "Yours has the opposite sign.",
    )
    assert (
        check_derivation("dexp(x, lambda)", "lambda", score=lambda lambda_, x: 1 / lambda_ - x).status
        == "agrees"
    )
    with pytest.raises(linstat.DataError, match="takes 'z'"):
        check_derivation("dexp(x, r)", "r", score=lambda z: z)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mle": "t"}, "rests on itself"),
        ({"mle": "mean(z)"}, "has no 'z'"),
        ({"score": "y", "assume": "sigam > 0"}, "appears nowhere else"),
        ({"score": "y", "shapes": "y: n by"}, "shapes cannot use"),
        ({"score": "y", "shapes": "y: 1000"}, "from 1 to 8"),
        ({"score": "y", "where": "a = b, b = a"}, "in terms of itself"),
        ({"score": "y", "where": ", ".join(f"a{i + 1} = a{i} + a{i}" for i in range(40))}, "5,000 parts"),
        ({"score": "__import__(os)"}, "missing before"),
    ],
)
def test_bad_input_gets_a_message(options, message):
    with pytest.raises(linstat.LinstatError, match=message):
        check_derivation("y*t - t^2", "t", **options)


@pytest.mark.parametrize("seed", [2, 3])
def test_an_underflow_is_not_the_edge_of_the_support(seed):
    assert check_derivation("log(r*exp(-r*x))", "r", mle="1/mean(x)", seed=seed).status == "agrees"


def test_symmetry_does_not_pass_a_wrong_support():
    assert (
        check_derivation("-log(1 + (x - t)^2)", "t", information="1/2", assume="t = 0.5").status == "agrees"
    )


def test_mirror_images_do_not_pass_for_a_constant_hessian():
    assert check_derivation("-log(1 + (x - t)^2)", "t", information="1/2", seed=9).status == "agrees"
