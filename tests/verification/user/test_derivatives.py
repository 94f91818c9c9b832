"""A user's own score and Hessian."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import linstat
from linstat import check_derivation
from linstat.cli.app import run

NORMAL = "-0.5*log(2*pi*sigma^2) - (y - mu)^2/(2*sigma^2)"
NORMAL_SCORE = ["(y - mu)/sigma^2", "-1/sigma + (y - mu)^2/sigma^3"]
CORNER, SIDE, LAST = "-1/sigma^2", "-2*(y - mu)/sigma^3", "1/sigma^2 - 3*(y - mu)^2/sigma^4"


def right_answer(check):
    return check.reason.removeprefix("It should be ").split(". ")[0].removesuffix(".")


@pytest.mark.parametrize(
    ("logdensity", "wrt", "score"),
    [
        ("y*log(p) + (1 - y)*log(1 - p)", "p", "(y - p)/(p*(1 - p))"),
        ("y*x*b - log(1 + exp(x*b))", "b", "x*(y - expit(x*b))"),
        ("y*log(lambda) - lambda - lfactorial(y)", "lambda", "y/lambda - 1"),
        ("a*log(b) - lgamma(a) + (a - 1)*log(y) - b*y", "a", "log(b) - digamma(a) + log(y)"),
        ("log(k) - k*log(s) + (k - 1)*log(y) - (y/s)^k", "s", "k/s*((y/s)**k - 1)"),
        ("-log(pi*(1 + (y - m)^2))", "m", "2*(y - m)/(1 + (y - m)^2)"),
        ("-abs(y - m)/b", "m", "sign(y - m)/b"),
        ("log(pnorm(x*b))", "b", "x*dnorm(x*b)/pnorm(x*b)"),
        ("lchoose(n, y) + y*log(pi) + (n - y)*log1p(-pi)", "pi", "y/pi - (n - y)/(1 - pi)"),
        ("-`my rate`*y + np.log(`my rate`)", "`my rate`", "1/`my rate` - y"),
    ],
)
def test_textbook_scores_are_proved_and_their_slips_mended(logdensity, wrt, score):
    (check,) = check_derivation(logdensity, wrt, score=score)
    assert (check.status, check.against) == ("agrees", "symbolically")
    for slip, hint in [("-({})", "opposite sign"), ("({})/2", "0.5 times"), ("({}) + 1", "plus 1")]:
        (wrong,) = check_derivation(logdensity, wrt, score=slip.format(score))
        assert wrong.status == "disagrees" and hint in wrong.reason
        assert wrong.value != wrong.reference and f"{wrt.strip('`')} = " in wrong.where
    assert check_derivation(logdensity, wrt, score=right_answer(wrong))[0].status == "agrees"


@pytest.mark.parametrize(
    "hessian", [[[CORNER, SIDE], [SIDE, LAST]], f"{CORNER}, {SIDE}; {LAST}", f"{CORNER}; {SIDE}, {LAST}"]
)
def test_several_parameters_take_a_square_or_a_triangle(hessian):
    checks = check_derivation(NORMAL, "mu, sigma", score=NORMAL_SCORE, hessian=hessian)
    assert {check.status for check in checks} == {"agrees"} and len(checks) >= 5


def test_only_the_wrong_entry_disagrees_and_the_point_shows_it():
    checks = check_derivation(NORMAL, ["mu", "sigma"], hessian=[[CORNER, "0"], [SIDE, LAST]])
    (wrong,) = checks.disagreeing
    at = {name: float(value) for name, value in (pair.split(" = ") for pair in wrong.where.split(", "))}
    assert (wrong.name, wrong.value) == ("Hessian in mu and sigma", 0)
    assert wrong.reference == pytest.approx(-2 * (at["y"] - at["mu"]) / at["sigma"] ** 3)
    assert wrong.where in repr(checks) and right_answer(wrong) in repr(checks)


def test_what_is_not_proved_is_said_to_be_numerical():
    (check,) = check_derivation("sin(t)^2", "t", score="sin(2*t)")
    assert (check.status, check.against) == ("agrees", "numerically")
    (check,) = check_derivation(
        "(a + b + c + d + t)^60", "t", score="60*((a + b + c + d + t)^2)^29.5", assume="a>0,b>0,c>0,d>0,t>0"
    )
    assert (check.status, check.against) == ("agrees", "numerically")
    assert check_derivation("log(t)", "t", score="1.000000000001/t").disagreeing


def test_assumptions_narrow_where_it_must_hold():
    (check,) = check_derivation("sqrt(s^2)*t", "t", score="s")
    assert check.status == "disagrees" and "assume" in check.reason
    assert not check_derivation("sqrt(s^2)*t", "t", score="s", assume="s > 0").disagreeing
    assert check_derivation("y*t", "t", score="y^2").disagreeing
    assert not check_derivation("y*t", "t", score="y^2", assume="y %in% c(0, 1)").disagreeing
    (check,) = check_derivation("log(t - 1e12)", "t", score="2/(t - 1e12)")
    assert check.status == "not_comparable"
    assert check_derivation("log(t - 1e12)", "t", score="2/(t - 1e12)", assume="1e12 < t < 2e12").disagreeing


@pytest.mark.parametrize(
    ("logdensity", "options", "message"),
    [
        ("open(t)", {}, "no function 'open'"),
        ("t + 'text'", {}, "missing before"),
        ("log(t, 2)", {}, "one argument"),
        ("y*t^T", {}, "transpose"),
        ("y*u", {}, "wrt names 't'"),
        ("y*t", {"score": "yy"}, "Did you mean 'y'"),
        ("y*t", {"score": "y, y"}, "2 entries"),
        ("y*t", {"hessian": "0, 0"}, "1 row of 1"),
        ("y*t", {"score": None}, "nothing to check"),
        ("y*t", {"assume": "y"}, "assume cannot use"),
        ("y*t", {"seed": -1}, "seed"),
        ("t/0", {}, "not a real number"),
        ("t*9^9^9", {}, "too large"),
        ("t*factorial(1e9)", {}, "too large"),
        ("t*exp(exp(exp(9)))", {}, "too large"),
        ("t*1e999999999", {}, "too long"),
        ("+".join(["(t*y + 1)"] * 250), {}, "more than 200"),
    ],
)
def test_bad_input_gets_a_message(logdensity, options, message):
    with pytest.raises(linstat.LinstatError, match=message):
        check_derivation(logdensity, "t", **{"score": "1"} | options)


expressions = st.recursive(
    st.sampled_from(["t", "y", "2", "0.5"]),
    lambda inner: st.one_of(
        st.builds("({}) {} ({})".format, inner, st.sampled_from("+-*/^"), inner),
        st.builds("{}({})".format, st.sampled_from(["log", "exp", "sqrt", "lgamma", "abs", "tanh"]), inner),
    ),
    max_leaves=6,
)


@given(expressions)
def test_the_right_answer_that_is_shown_passes(expression):
    try:
        (wrong,) = check_derivation(f"t*y + {expression}", "t", score="12345.6")
    except linstat.FormulaError as error:
        assert "real number" in str(error)
        return
    if wrong.status == "disagrees":
        assert not check_derivation(f"t*y + {expression}", "t", score=right_answer(wrong)).disagreeing


@pytest.mark.parametrize("seed", range(4))
def test_cancellation_does_not_fail_a_right_answer(seed):
    logistic, curvature = "y*log(expit(t*x)) + (1-y)*log(1-expit(t*x))", "expit(t*x)*(1-expit(t*x))*x^2"
    assert check_derivation(logistic, "t", hessian=f"-{curvature}", seed=seed)[0].status == "agrees"
    assert "opposite sign" in check_derivation(logistic, "t", hessian=curvature, seed=seed)[0].reason


@pytest.mark.parametrize("inside", ["x - 1000", "x + 1e7", "x^2 - 1e-9"])
def test_both_sides_of_a_kink_are_tried(inside):
    for score in (inside, f"-({inside})"):
        assert check_derivation(f"-abs({inside})*m", "m", score=score).disagreeing
    assert check_derivation(f"-abs({inside})*m", "m", score=f"-abs({inside})")[0].status == "agrees"


def test_a_check_that_could_not_be_made_is_no_success():
    with pytest.raises(SystemExit) as stop:
        run(["check", "log(t - sqrt(-1 - t^2))", "--wrt", "t", "--score", "2"])
    assert stop.value.code == 4
