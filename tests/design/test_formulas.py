"""What a formula's text means, and how a wrong one is refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from linstat.core.errors import DataError, FormulaError, LinstatError
from linstat.design.dataset import prepare
from linstat.design.language.expression import parse_expression
from linstat.design.language.tokens import quote
from linstat.design.roles import Roles


def names(formula, data, **options):
    return list(prepare(formula, data, **options).design.names)


def estimates(formula, data):
    block = prepare(formula, data).rows.whole()
    return np.linalg.lstsq(block.matrix(), block.y)[0]


@pytest.mark.parametrize(
    ("formula", "labels"),
    [
        ("y ~ x:g + x", "Intercept; x; x:g[b]; x:g[c]; x:g[d]"),
        ("y~I(x**2)+I(1-b)+np.log(z)", "Intercept; I(x^2); I(1 - b); np.log(z)"),
        (
            "y ~ 0 + C(b):poly(x,2)",
            "b[0]:poly(x, 2)[1]; b[1]:poly(x, 2)[1]; b[0]:poly(x, 2)[2]; b[1]:poly(x, 2)[2]",
        ),
        ("y ~ C(g, reference='c')", "Intercept; g[a]; g[b]; g[d]"),
        ("y ~ C(b, coding='sum') + I((x>3))", "Intercept; b[0 vs mean]; I((x > 3))[True]"),
        ("y ~ w + factor(w)", "Intercept; w; factor(w)[2]; factor(w)[3]; factor(w)[4]"),
        ("y ~\n  (x + z)^2", "Intercept; x; z; x:z"),
    ],
)
def test_labels(small, formula, labels):
    assert names(formula, small) == labels.split("; ")


def test_terms_and_references(small):
    design = prepare("y ~ C(g, reference='c')*log(x/z)", small).design
    last = design.terms[-1]
    assert (last.factors, last.variables, last.span) == (("g", "log(x / z)"), ("g", "x", "z"), slice(5, 8))
    assert design.references == {"g": "c"}


def test_dot_leaves_out_the_response_and_the_options_columns(small):
    assert names("I(y / z) ~ . - q", small, roles=Roles(weights="w", cluster="g", id="k")) == [
        "Intercept",
        "x",
        "b",
    ]


def test_a_removed_column_drops_no_row(small):
    assert prepare("y ~ . - z", small.assign(z=np.nan)).account.used == 8


def test_group_means(small):
    assert_allclose(estimates("y ~ 0 + g", small), [4, 6, 8.5, 12.5])


@pytest.mark.parametrize("square", ["I(x^2)", "I(x**2)", "I(x*x)"])
def test_a_square(small, square):
    assert_allclose(estimates(f"y ~ x + {square}", small), [1.71428571, 1.27380952, 0.01190476], atol=1e-8)


def test_integers_do_not_wrap():
    big = np.array([50_000, 1, 2], dtype=np.int32)
    matrix = prepare("y ~ 0 + I(x^2) + x:z", {"y": [1, 2, 4], "x": big, "z": big}).rows.whole().matrix()
    assert matrix[0].tolist() == [2.5e9, 2.5e9]


@pytest.mark.parametrize(
    "name",
    ["my x", "µg", "C", "log", "class", "Solar.R", "里程", "आयु", "2020", "True", "a`b", ".", "<b>", "=1+1"],
)
def test_any_name_is_usable(small, name):
    data = small.rename(columns={"x": name})
    dataset = prepare(f"y ~ {quote(name)} + log({quote(name)})", data)
    assert dataset.design.names[1] == name
    assert_allclose(dataset.rows.whole().matrix()[:, 1:], np.c_[small.x, np.log(small.x)])


def test_a_name_matches_the_column_that_looks_the_same(small):
    data = small.rename(columns={"x": "\N{MICRO SIGN}g", "z": "cafe\N{COMBINING ACUTE ACCENT}"})
    found = estimates("y ~ log(\N{GREEK SMALL LETTER MU}g) + caf\N{LATIN SMALL LETTER E WITH ACUTE}", data)
    assert_array_equal(found, estimates("y ~ log(x) + z", small))


def test_columns_named_like_terms_stay_apart(small):
    data = small.assign(**{"log(x)": small.z, "Intercept": small.k, "x:b": small.w})
    dataset = prepare("y ~ log(x) + `log(x)` + Intercept + `x:b` + x:b", data)
    assert dataset.design.names == ("Intercept", "log(x)", "`log(x)`", "`Intercept`", "`x:b`", "x:b")
    assert_allclose(dataset.rows.whole().matrix()[:, 1:3], np.c_[np.log(small.x), small.z])


def test_matrix_terms(small):
    matrix = small[["x", "z"]].to_numpy(float)
    dataset = prepare("y ~ X + scale(X):b + I(X / w)", {**small, "X": matrix})
    assert dataset.design.names[1:4] == ("X[0]", "X[1]", "I(X / w)[0]")
    scaled = (matrix - matrix.mean(axis=0)) / matrix.std(axis=0, ddof=1)
    expected = np.c_[matrix, matrix / small[["w"]].to_numpy(), scaled * small[["b"]].to_numpy()]
    assert_allclose(dataset.rows.whole().matrix()[:, 1:], expected)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ x + (1 | g)", "is a random term.*with mixed.*cluster"),
        ("y ~ x + x^2", r"I\(x\^2\)"),
        ("y ~ log(x)**2", r"I\(log\(x\)\^2\)"),
        ("y ~ I(__import__('os').getpid())", "operator is missing"),
        ("y ~ x.__class__()", "no function 'x.__class__'"),
        ("y ~ lgo(x)", "Did you mean 'log'"),
        ("y ~ X", "Did you mean 'x'"),
        ("y ~ . - zz", "no column 'zz'"),
        ("y ~ my x", "Write `my x` with its backticks"),
        ("y ~ a-b", "Write `a-b` with its backticks"),
        ("y ~ 'x'", "backticks, not in quotes"),
        ("y ~ 2*x", r"I\(2 \* x\)"),
        ("y ~ 2x", "starts with a digit"),
        ("y ~ x > 3", r"inside I\(\)"),
        ("y ~ I(1 < x < 3)", "do not chain"),
        ("y = x", "a response, a ~"),
        ("~ x", "a response, a ~"),
        ("y ~", "missing at the end"),
        ("y ~ x ~ z", "only one ~"),
        ("y ~ log(x", r"closing \) is missing"),
        ("y ~ `x", "never closed"),
        ("y ~ x − z", "no meaning here"),
        ("y + z ~ x", "one response"),
        ("y ~ y + x", "is the response"),
        ("y ~ 0", "nothing to estimate"),
        ("y ~ I(2)", "is a constant"),
        ("cbind(k, w) ~ x", "trials"),
        ("y ~ x:offset(w)", "term of its own"),
        ("y ~ log(x, 2)", "takes one argument"),
        ("y ~ poly(x, z)", "degree is a whole number"),
        ("y ~ log(poly(x, 2))", "whole term"),
        ("y ~ bs(x, df=2)", "df=3 or more"),
        ("y ~ C(g, ref='b')", "no option 'ref'"),
        ("y ~ C(g, Treatment('b'))", "reference= and coding="),
        ("y ~ I(g == 'A')", "never 'A'. Did you mean 'a'"),
        ("I(g == 'A' | x > 4) ~ z", "never 'A'. Did you mean 'a'"),
        ("y ~ I(g > 'a')", "only by == and !="),
        ("y ~ I(x == 'a')", "only be compared with a factor"),
    ],
)
def test_a_wrong_formula(small, formula, words):
    with pytest.raises(FormulaError, match=words):
        prepare(formula, small.assign(**{"my x": 1, "a-b": 1}))


def test_the_error_points_at_the_token(small):
    with pytest.raises(FormulaError) as error:
        prepare("y ~ 里程 + lg(z)", small.assign(里程=1))
    assert str(error.value).splitlines()[1:] == ["    y ~ 里程 + lg(z)", "               ^^"]


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ log(k)", r"log\(k\) is infinite in row 1, where k is 0"),
        ("y ~ I(sqrt(x - 2) > 1)", r"sqrt\(x - 2\) is undefined in row 0"),
        ("y ~ log(center(x))", "undefined in row 0"),
        ("y ~ poly(I(x * 1e200), 2, raw=True)", "infinite in row 0"),
        ("y ~ log(g)", "needs numbers, but g holds text"),
        ("y ~ poly(b, 2)", "more than 2 distinct values"),
        ("y ~ ns(q, 3)", "Too many values are tied"),
        ("y ~ scale(0 * x)", "do not vary"),
        ("y ~ C(g, reference='e')", "reference is 'e'"),
    ],
)
def test_a_formula_that_the_data_does_not_allow(small, formula, words):
    with pytest.raises(DataError, match=words):
        prepare(formula, small)


WIDE = {f"v{j}": np.arange(6000.0) for j in range(31)}


@pytest.mark.parametrize(
    "formula",
    [
        "v0 ~ poly(v1, 10**9)",
        "v0 ~ poly(v1, 1000000000)",
        "v0 ~ bs(v1, df=1000000)",
        "v0 ~ .^20",
        "v0 ~ " + "*".join(list(WIDE)[1:]),
        "v0 ~ " + "+".join(["(.^3)"] * 1000),
        "v0 ~ C(v1)",
        "v0 ~ bs(v1, 100):bs(v2, 100):bs(v3, 100)",
        "v0 ~ " + "(" * 5000 + "v1" + ")" * 5000,
        "v0 ~ I(" + "-" * 5000 + "v1)",
        "v0 ~ I(" + "v1 + " * 5000 + "v1)",
        "v0 ~ " + "v1 + " * 50_000 + "v1",
    ],
    ids=lambda formula: formula[:30],
)
def test_limits(formula):
    with pytest.raises(LinstatError, match="limit"):
        prepare(formula, WIDE)


def test_an_id_column_is_no_factor():
    data = {"y": np.arange(100.0), "name": [f"n{i}" for i in range(100)]}
    with pytest.raises(DataError, match="name has a different level in each of the 100 rows"):
        prepare("y ~ .", data)


def test_large_designs_that_are_legitimate():
    values = np.random.default_rng(0).normal(size=(3, 10_001))
    frame = pd.DataFrame(values, columns=["y", *(f"gene{j}" for j in range(10_000))])
    assert len(names("y ~ .", frame)) == len(names("y ~ X", {"y": frame.y, "X": values[:, 1:]})) == 10_001
    assert len(names("y ~ " + " + ".join(frame.columns[1:3001]), frame)) == 3001
    assert len(names("y ~ C(g)", {"y": np.arange(4000), "g": np.arange(4000) % 2000})) == 2000


ATOMS = st.sampled_from(
    ["x", "z", "g", "b", "X", "flag", "0", "1", "2", ".5", "1e400", "True", "'a'", ".", "`x`"]
)
OPERATORS = st.sampled_from(["+", "-", "*", "/", ":", "^", "**", "==", "<", "&", "|", "%in%", "~", ","])
FUNCTIONS = st.sampled_from(
    ["", "-", "!", "I", "log", "sqrt", "C", "scale", "center", "poly", "bs", "ns", "c"]
)
OPTIONS = st.sampled_from(
    ["", "", "", ", 2", ", 4", ", raw=True", ", knots=[4]", ", reference='a'", ", coding='sum'"]
)
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: (
        st.builds("{} {} {}".format, inner, OPERATORS, inner)
        | st.builds("{}({}{})".format, FUNCTIONS, inner, OPTIONS)
    ),
    max_leaves=5,
)
FORMULAS = (
    st.builds("y ~ {}".format, EXPRESSIONS)
    | st.builds("y ~ I({})".format, EXPRESSIONS)
    | st.builds("{} ~ w".format, EXPRESSIONS)
    | st.builds("y ~ {}".format, st.text("xg I()[]`'\"+-^.,=1e~\\\n\x00é", max_size=12))
    | st.text(max_size=12)
)


@settings(max_examples=300)
@given(FORMULAS, st.sampled_from(["number", "event", "classes"]))
def test_any_text_gives_a_design_or_a_clear_error(small, formula, kind):
    data = {**small, "X": small[["x", "w"]].to_numpy(), "flag": small.x > 2}
    try:
        dataset = prepare(formula, data, response="number" if formula.startswith("y") else kind)
    except LinstatError:
        return
    block, again = dataset.rows.whole(), dataset.design.encode(data, response=True)[0]
    assert block.matrix().shape == (8, len(dataset.design.names))
    assert np.isfinite(block.matrix()).all()
    assert_array_equal(again.matrix(), block.matrix())
    assert_array_equal(again.y, block.y)


@settings(max_examples=100)
@given(EXPRESSIONS)
def test_the_standard_spelling_parses_back_to_the_same_tree(source):
    def shape(tree):
        return [(node.kind, node.value, len(node.args)) for node in tree.walk()]

    try:
        tree = parse_expression(source)
    except FormulaError:
        return
    assert shape(parse_expression(tree.text)) == shape(tree)
