from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

import linstat
from linstat.core import compensated
from linstat.core.folds import with_folds
from linstat.core.parts import InMemory
from linstat.core.system.files import replacing, write_atomically
from linstat.design.dataset import prepare
from tests.models.simulated import simulate


@given(seed=st.integers(0, 2**32 - 1))
def test_a_compensated_product_has_26_digits(seed):
    rng = np.random.default_rng(seed)
    matrix, vector = rng.normal(size=(3, 200)) * 10.0 ** rng.integers(-5, 5, 200), rng.normal(size=200)
    for row, high, low in zip(matrix, *compensated.dot(matrix, (vector, 0 * vector)), strict=True):
        exact = sum(Fraction(a) * Fraction(b) for a, b in zip(row, vector, strict=True))
        assert abs(Fraction(high) + Fraction(low) - exact) < 1e-26 * np.abs(row * vector).max()


@given(cuts=st.lists(st.integers(0, 150), max_size=4))
def test_samples_and_folds_do_not_depend_on_the_parts(cuts):
    rows = prepare("y ~ x", simulate("multinomial", 0), response="classes").rows
    whole, edges = rows.whole(), [0, *sorted(cuts), 150]
    split = replace(rows, parts=InMemory(tuple(whole[a:b] for a, b in pairwise(edges))))
    assert split.sample(40).position.tolist() == rows.sample(40).position.tolist()
    folds = with_folds(split, 5, 0, classes=3).whole().fold
    assert folds.tolist() == with_folds(rows, 5, 0, classes=3).whole().fold.tolist()
    assert np.bincount(folds).tolist() == [30] * 5
    assert all(np.ptp(np.bincount(folds[whole.y == code])) <= 2 for code in range(3))


def test_thread_limits_are_put_back():
    data = simulate("ols", 0, 100_000)
    linstat.ols("y ~ x", data)
    with threadpool_limits(2):
        before = threadpool_info()
        linstat.ols("y ~ x", data)
        assert threadpool_info() == before


def test_a_failed_write_leaves_the_earlier_file_and_no_other(tmp_path):
    target = tmp_path / "report.html"
    write_atomically(target, b"first")
    with pytest.raises(linstat.DataError, match="is the input"):
        write_atomically(target, b"second", inputs=[target])

    with pytest.raises(linstat.DataError, match="No space left"), replacing(target) as file:
        file.write(b"half")
        raise OSError(28, "No space left on device")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("report.html", "first")]
