"""A compact matrix gives what its dense copy gives, and stays compact where it is meant to."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from linstat.core.compact import Compact, compact, compacted, in_strips

SIZE = 300
RNG = np.random.default_rng(0)
VECTOR, THIN, ORDER = RNG.uniform(1, 2, SIZE), RNG.normal(size=(SIZE, 3)), RNG.permutation(SIZE)
PLAIN = compacted(RNG.normal(size=(SIZE, SIZE)) * (RNG.random((SIZE, SIZE)) < 0.005))
WHOLE = compact(sparse.diags_array(VECTOR), THIN, RNG.normal(size=(3, SIZE)))

KEEPING = [
    lambda a, b: a.T,
    lambda a, b: a @ b,
    lambda a, b: b @ a @ a.T,
    lambda a, b: a - 2 * b,
    lambda a, b: a * VECTOR / VECTOR[::-1, None] + b,
    lambda a, b: abs(b),
    lambda a, b: a[1:],
    lambda a, b: a[:, ORDER],
    lambda a, b: a[ORDER > 5],
    lambda a, b: a[np.ix_(ORDER, ORDER[::-1])],
    lambda a, b: pickle.loads(pickle.dumps(a)),
]
OTHERS = [
    lambda a, b: a @ VECTOR,
    lambda a, b: VECTOR @ a,
    lambda a, b: THIN.T @ a @ THIN,
    lambda a, b: a.diagonal(),
    lambda a, b: a[3],
    lambda a, b: a[[3]],
    lambda a, b: a[-1, -2],
    lambda a, b: a[:, 2],
    lambda a, b: a[:, :0],
    lambda a, b: a[ORDER, ORDER[::-1]],
    lambda a, b: a[ORDER, ORDER[:, None]],
    lambda a, b: a[ORDER[:6].reshape(2, 3)],
    lambda a, b: a[:, None],
    lambda a, b: a * b + 1,
    lambda a, b: VECTOR / a,
    lambda a, b: abs(a).sum(axis=0),
    lambda a, b: np.linalg.norm(a, axis=1),
    lambda a, b: np.sort(np.ravel_multi_index(b.nonzero(), b.shape)),
]


@pytest.mark.parametrize("operation", KEEPING + OTHERS)
def test_it_stands_in_for_an_array(operation):
    found, expected = operation(WHOLE, PLAIN), operation(np.asarray(WHOLE), np.asarray(PLAIN))
    assert isinstance(found, Compact) == (operation in KEEPING)
    assert_allclose(np.asarray(found), expected, atol=1e-10, strict=True)


def test_a_change_in_place_is_refused_and_never_lost():
    with pytest.raises(TypeError):
        np.multiply(WHOLE, 2, out=WHOLE)
    with pytest.raises(TypeError):
        WHOLE[0, 0] = 1
    with pytest.raises(ValueError, match="read-only"):
        np.fill_diagonal(WHOLE, 0)


def test_strips_cover_every_row_in_order():
    rows = np.arange(2000.0).reshape(1000, 2)
    assert_allclose(in_strips(lambda strip: strip[:, 0], rows), rows[:, 0])
