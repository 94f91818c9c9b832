"""Design matrices equal R's model.matrix, and patsy's where the two agree with each other."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import patsy
import pytest
from numpy.testing import assert_allclose

from linstat.design.dataset import prepare

R = json.loads((Path(__file__).parents[1] / "reference" / "model_matrix.json").read_text())
DATA, NEW = pd.DataFrame(R["data"]), pd.DataFrame(R["new"])


def summarise(matrix):
    rows = np.arange(1, len(matrix) + 1)
    return (np.array([np.sin(rows), np.sqrt(rows)]) @ matrix).ravel(order="F")


@pytest.mark.parametrize("case", R["cases"], ids=lambda case: case["formula"])
def test_model_matrix(case):
    dataset = prepare(case["formula"], DATA)
    design = dataset.design
    owners = [number for number, term in enumerate(design.terms, 1) for _ in design.names[term.span]]
    assert [0] * design.layout.intercept + owners == case["assign"]
    if "(" not in "".join(case["terms"]):
        assert [term.label for term in design.terms] == case["terms"]
    assert_allclose(summarise(dataset.rows.whole().matrix()), case["fitted"], rtol=1e-11, atol=1e-11)
    if case["new"] is not None:
        assert_allclose(summarise(design.encode(NEW)[0].matrix()), case["new"], rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("g*h + x", "g*h + x"),
        ("0 + g + g:x", "0 + g + g:x"),
        ("g/h", "g/h"),
        ("(x + z + a)**2", "(x + z + a)**2"),
        ('C(g, reference="v")*x', 'C(g, Treatment("v"))*x'),
        ("C(k, reference=10)", "C(k, Treatment(10))"),
        ('C(g, coding="sum")*C(a, coding="sum")', "C(g, Sum)*C(a, Sum)"),
        ('C(g, reference="u", coding="sum")', 'C(g, Sum("u"))'),
        ("center(x) + np.log(z) + I(center(z)^2)", "center(x) + np.log(z) + I(center(z)**2)"),
        ("scale(x)", "standardize(x, ddof=1)"),
        ("bs(x, df=6) + bs(z, knots=[3, 6], degree=2)", "bs(x, df=6) + bs(z, knots=[3, 6], degree=2)"),
    ],
)
def test_patsy_makes_the_same_columns(ours, theirs):
    def in_order(matrix):  # patsy has a term order of its own
        return matrix[:, np.argsort(summarise(matrix)[::2])]

    expected = np.asarray(patsy.dmatrix(theirs, DATA))
    assert_allclose(
        in_order(prepare(f"y ~ {ours}", DATA).rows.whole().matrix()), in_order(expected), atol=1e-12
    )


def test_sum_coding_for_type_three_tests():
    dataset = prepare('y ~ C(g, reference="w")*x + x:h:a', DATA)
    block = dataset.rows.whole()
    written = prepare('y ~ C(g, coding="sum")*x + x:h:a', DATA).rows.whole().matrix()
    assert_allclose(dataset.design.layout.sum_coded().matrix(block.columns, len(block)), written)
