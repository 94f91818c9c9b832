"""What is learned comes from all used rows, however they are split, ordered or counted."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from linstat.core.errors import DataError
from linstat.design.dataset import prepare
from linstat.design.roles import Roles
from linstat.design.transforms import quantiles

FORMULA = (
    "scale(y) ~ g*poly(x, 4) + ns(z, 4) + bs(center(x), df=5) + I(scale(z)^2) + n + C(n) + C(k) + I(g == 'b')"
)


def table(size, seed=0):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.lognormal(size=size))
    frame = pd.DataFrame({"y": rng.normal(size=size), "x": x, "z": rng.normal(size=size).round(1)})
    frame["g"] = np.where(x < x[-3], rng.choice(["b", "c"], size), "a")  # the reference comes last
    frame["n"] = rng.integers(0, 4, size)
    frame["k"] = np.array([30, 4, 100])[np.arange(size) * 3 // size]
    frame.loc[5:12, "z"] = np.nan
    return frame


@given(st.lists(st.integers(0, 80), max_size=6).map(sorted))
def test_any_split_gives_the_same_dataset(split, cuts):
    frame, roles = table(80), Roles(cluster="k", weights="x")
    whole, parts = prepare(FORMULA, frame, roles), prepare(FORMULA, split(frame, cuts), roles)
    assert parts.design.names == whole.design.names
    assert (parts.account.dropped, parts.account.clusters) == ({"missing z": 8}, 3)
    assert parts.account.source_signature == whole.account.source_signature
    one, other = whole.rows.whole(), parts.rows.whole()
    assert_allclose(np.c_[other.y, other.matrix()], np.c_[one.y, one.matrix()], atol=1e-11)
    assert_array_equal([other.position, other.cluster], [one.position, one.cluster])


def test_a_split_response_of_classes(split):
    frame = table(80)
    whole, parts = (prepare("g ~ x", data, response="classes") for data in (frame, split(frame, [0, 9, 70])))
    assert (parts.account, parts.design) == (whole.account, whole.design)
    assert_array_equal(parts.rows.whole().y, whole.rows.whole().y)


def test_frequencies_equal_repeated_rows():
    frame = table(60).assign(f=np.arange(60) % 4)
    counted = prepare(FORMULA, frame, Roles(frequencies="f"))
    repeated = prepare(FORMULA, frame.loc[frame.index.repeat(frame.f)])
    block, expected = counted.rows.whole(), repeated.rows.whole()
    block = block[np.repeat(np.arange(len(block)), block.count.astype(int))]
    assert_allclose(np.c_[block.y, block.matrix()], np.c_[expected.y, expected.matrix()], atol=1e-11)
    assert counted.account.nobs == repeated.account.nobs


@pytest.mark.parametrize(
    ("formula", "passes"),
    [
        ("log(y + 9) ~ g*x + C(k) + poly(z, 3, raw=True)", 1),
        ("y ~ scale(x) + poly(z, 5) + ns(x, 4) + n + C(n) + I(center(x)^2)", 1),
        ("y ~ poly(scale(x), 2)", 2),
    ],
)
def test_the_number_of_passes(split, formula, passes):
    parts = split(table(80), [20, 40])
    prepare(formula, parts)
    assert len(parts.passes) == passes


@pytest.mark.parametrize("origin", [0, 1e9])
def test_polynomials_of_many_rows_are_orthonormal(split, origin):
    frame = table(60_000).assign(x=lambda frame: frame.x + origin)
    one, other = (
        prepare("y ~ 0 + poly(x, 8)", data).rows.whole().matrix()
        for data in (frame, split(frame, [7, 25_000]))
    )
    assert_allclose(np.c_[one, np.full(60_000, 60_000**-0.5)].T @ one, np.eye(9, 8), atol=1e-9)
    assert_allclose(other, one, atol=1e-9)


@pytest.mark.parametrize("size", [500, 20_000])
def test_a_high_degree_is_accurate_or_refused(size):
    even = {"y": np.arange(size), "x": np.linspace(0, 1, size)}
    basis = prepare("y ~ 0 + poly(x, 100)", even).rows.whole().matrix()
    assert_allclose(basis.T @ basis, np.eye(100), atol=1e-9)
    with pytest.raises(DataError, match="cannot be computed accurately"):
        prepare("y ~ poly(x, 60)", table(size))


@given(
    st.lists(st.floats(-1e12, 1e12) | st.integers(-3, 3).map(float), min_size=1, max_size=120),
    st.integers(1, 4),
    st.booleans(),
)
def test_quantiles_are_exact_in_bounded_memory(values, chunks, counted):
    x, shares = np.array(values), np.linspace(0, 1, 5)
    counts = 1.0 + counted * (np.arange(len(x)) % 3)
    parts = [
        (x[rows], counts[rows] if counted else None) for rows in np.array_split(np.arange(len(x)), chunks)
    ]
    learner, total = quantiles.quantiles(shares), None
    with pytest.MonkeyPatch.context() as patch, pytest.raises(StopIteration) as done:
        patch.setattr(quantiles, "BINS", 20)
        while True:
            summarise = learner.send(total)
            first, *rest = (summarise(*part) for part in parts)
            total = sum(rest, first)
            assert len(total.bins) <= 20
    assert_allclose(
        done.value.value, np.quantile(np.repeat(x, counts.astype(int)), shares), rtol=1e-14, atol=1e-300
    )
