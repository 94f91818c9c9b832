"""The one row mask, the response, the options' columns, and new data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linstat
from linstat.core.errors import DataError
from linstat.design.dataset import prepare, response_kind
from linstat.design.roles import Roles

B = np.array([0, 0, 1, 0, 1, 0, 1, 1])


def first_is(values, first):
    return [first, *values[1:]]


def test_each_dropped_row_is_counted_once(small):
    data = small.astype({"y": float, "x": "Int64"}).set_index(pd.Index(list("ssuvwxyz")))
    data.iloc[0, [0, 1]] = np.nan
    data.iloc[1, 0] = pd.NA
    data.iloc[2, 3] = None
    data.iloc[[1, 3], 6] = 0
    dataset = prepare("y ~ scale(x)", data, Roles(weights="w", cluster="g"))
    account, block = dataset.account, dataset.rows.whole()
    assert account.dropped == {"missing y": 1, "missing x": 1, "missing g": 1, "zero weight": 1}
    assert (account.read, account.used, account.nobs, account.clusters) == (8, 4, 4, 2)
    assert (list(block.label), list(block.position), list(block.cluster)) == (
        list("wxyz"),
        [4, 5, 6, 7],
        [0, 0, 1, 1],
    )
    assert_allclose(block.matrix()[:, 1], np.array([-1.5, -0.5, 0.5, 1.5]) / np.sqrt(5 / 3))


def test_nullable_and_object_columns(small):
    data = small.assign(
        x=small.x.astype(str).astype(object),
        g=pd.array(first_is(small.g, None), dtype="string"),
        b=pd.array([*(B[:-1] == 1), None], dtype="boolean"),
    )
    dataset = prepare("y ~ x + g + b", data)
    assert dataset.design.names == ("Intercept", "x", "g[b]", "g[c]", "g[d]", "b[True]")
    assert dataset.account.dropped == {"missing g": 1, "missing b": 1}


def test_the_reference_is_the_first_level_in_use(small):
    data = small[2:6].assign(g=pd.Categorical(list("bbcc"), categories=list("abc"), ordered=True))
    assert prepare("y ~ g", data).design.names == ("Intercept", "g[c]")
    data["g"] = data.g.cat.reorder_categories(list("acb"))
    assert prepare("y ~ g", data).design.references == {"g": "c"}


def test_labels_are_taken_as_written(tmp_path):
    path = tmp_path / "codes.csv"
    path.write_text("y,kids,site,who\n1,0,01,007\n2,3+,1,008\n4,0,01,\n3,1,1,010\n")
    dataset = prepare("y ~ C(kids)", path, Roles(cluster="site", id="who"))
    assert dataset.design.names == ("Intercept", "kids[1]", "kids[3+]")
    assert dataset.account.clusters == 2
    assert [dataset.account.origin.row_name(label) for label in dataset.rows.labels()] == [
        "007",
        "008",
        "row 3",
        "010",
    ]


def test_complete_floats_are_not_copied():
    data = {"y": np.array([0.0, 1, 1]), "x": np.arange(3.0), "X": np.eye(3), "w": np.ones(3)}
    block = prepare("y ~ X + poly(x, 2, raw=True)", data, Roles(weights="w"), response="event").rows.whole()
    held = {
        "y": block.y,
        "w": block.weight,
        "X": block.columns["X"],
        "x": block.columns["poly(x, 2, raw=True)"],
    }
    assert all(np.shares_memory(held[name], data[name]) for name in data)


@pytest.mark.parametrize(
    ("values", "event", "expected"),
    [
        (B, None, "1"),
        (B == 1, None, "True"),
        (np.array(["no", "yes"])[B], None, "yes"),
        (pd.Categorical.from_codes(1 - B, ["Yes", "No"], ordered=True), None, "Yes"),
        (pd.Categorical.from_codes(B, ["well", "ill"], ordered=True), None, "ill"),
        (np.array(["control", "case"])[B], "case", "case"),
        (B + 1, 2, "2"),
        (2 - B, "1.0", "1"),
        (1 - B, False, "0"),
    ],
)
def test_the_event(small, values, event, expected):
    dataset = prepare("b ~ x", small.assign(b=values), response="event", event=event)
    assert dataset.design.response.event == expected
    assert_array_equal(dataset.rows.whole().y, B.astype(float), strict=True)


@pytest.mark.parametrize("pair", [("case", "control"), (1, 2)])
def test_an_ambiguous_event_must_be_named(small, pair):
    with pytest.raises(DataError, match=f"event='{pair[0]}' or event='{pair[1]}'"):
        prepare("b ~ x", small.assign(b=np.array(pair)[B]), response="event")


def test_classes_keep_their_labels(small):
    dataset = prepare("w ~ x", small.assign(w=small.w * 5), response="classes", reference=15)
    levels = dataset.design.response.levels
    assert levels == ("15", "5", "10", "20")
    assert [int(levels[code]) for code in dataset.rows.whole().y] == list(small.w * 5)


def test_trials_offsets_frequencies_and_time(small):
    roles = Roles(trials="y", offset="z", exposure="w", frequencies="x", time="day")
    days = pd.to_datetime("1970-01-01") + pd.to_timedelta(small.z, "D")
    dataset = prepare("k ~ b", small.assign(day=days), roles, response="event")
    block = dataset.rows.whole()
    assert_allclose(
        [block.y, block.offset, block.time], [small.k / small.y, small.z + np.log(small.w), small.z]
    )
    assert dataset.account.nobs == 36


@pytest.mark.parametrize(
    ("change", "options", "words"),
    [
        ({"y": 3}, {}, "response is constant"),
        ({"y": "a"}, {"response": "event"}, "response is constant"),
        ({"y": 0}, {"response": "event", "roles": Roles(trials="w")}, "response is constant"),
        ({"x": np.nan}, {}, "No rows are left.*8 for missing x"),
        ({"x": first_is([np.nan] * 8, 1)}, {}, "Only one row"),
        ({"x": first_is([1] * 8, -np.inf)}, {}, "x is infinite in row 0"),
        ({"x": "a"}, {}, "a factor needs two levels"),
        ({"y": list("aabbccdd")}, {}, "numeric response.*logistic"),
        ({}, {"response": "event"}, "an event has two"),
        ({"y": B}, {"response": "event", "event": "yes"}, "event is 'yes'"),
        ({}, {"response": "event", "roles": Roles(trials="w")}, "y is 3 in row 0.*from 0 to w"),
        ({"w": -1}, {"roles": Roles(weights="w")}, "cannot be negative"),
        ({"w": 1.5}, {"roles": Roles(frequencies="w")}, "whole numbers.*use weights"),
        ({}, {"roles": Roles(exposure="k")}, "k is 0 in row 1.*positive"),
        ({}, {"roles": Roles(weights="g")}, "weights needs numbers"),
        ({}, {"roles": Roles(weights="W")}, "no column 'W' for weights. Did you mean 'w'"),
        ({}, {"roles": Roles(weights=B)}, "weights is the name of a column"),
        ({"g": "a"}, {"roles": Roles(cluster="g")}, "one cluster"),
    ],
)
def test_data_that_cannot_be_fitted(small, change, options, words):
    with pytest.raises(DataError, match=words):
        prepare("y ~ x", small.assign(**change), **options)


def test_the_signature_tells_rows_responses_and_weights_apart(small):
    def signature(formula, data=small, **roles):
        return prepare(formula, data, Roles(**roles)).account.signature

    assert signature("y ~ x") == signature("y ~ z*g", cluster="b")
    others = [
        signature("y ~ x"),
        signature("z ~ x"),
        signature("I(-y) ~ x"),
        signature("y ~ x", small.assign(x=first_is(small.x, np.nan))),
        signature("y ~ x", weights="w"),
        signature("y ~ x", frequencies="w"),
        signature("b ~ x", small.assign(b=[1, 0, 0, 1, 0, 0, 0, 0])),
        signature("b ~ x", small.assign(b=[0, 1, 1, 0, 0, 0, 0, 0])),
    ]
    assert len(set(others)) == len(others)


@pytest.mark.parametrize(
    "left",
    [
        "y",
        "log(y)",
        "log10(y + 1)",
        "sqrt(y)",
        "1/y",
        "(y^0.3 - 1)/0.3",
        "log(y/(20 - y))",
        "scale(-y)",
        "2^y",
    ],
)
def test_the_jacobian_of_a_transformed_response(small, left):
    dataset = prepare(f"{left} ~ x", small, Roles(frequencies="w"))
    above, below = (
        dataset.design.encode(small.assign(y=small.y + h), response=True)[0].y for h in (1e-5, -1e-5)
    )
    assert_allclose(
        dataset.design.response.log_jacobian, small.w @ np.log(np.abs(above - below) / 2e-5), atol=1e-7
    )
    assert (
        dataset.account.source_signature == prepare("y ~ z", small, Roles(frequencies="w")).account.signature
    )


@pytest.mark.parametrize("left", ["(y - 7)^2", "abs(y - 7)", "y/z", "y > 7", "sqrt(k)"])
def test_a_response_that_cannot_be_undone_has_no_jacobian(small, left):
    assert prepare(f"{left} ~ x", small).design.response.log_jacobian is None


def test_the_kind_of_response(small):
    kinds = [response_kind(f"{left} ~ x", small) for left in ("y", "b", "g", "C(w)", "scale(y)")]
    assert kinds == ["number", "event", "classes", "classes", "number"]
    assert response_kind("g ~ x", small.assign(x=small.x.where(small.x > 4))) == "event"


def test_new_data_is_matched_by_name_and_coded_as_the_fit_was(small):
    dataset = prepare("y ~ g + poly(x, 2) + C(w)", small, Roles(exposure="z", weights="k"))
    new = small.loc[[7, 6, 4], ["z", "w", "x", "g"]].assign(x=[8, np.nan, 5])
    block, index = dataset.design.encode(new)
    assert (list(index), list(block.position), block.weight) == ([7, 6, 4], [0, 2], None)
    assert_array_equal(block.matrix(), dataset.rows.take(np.array([4, 7])).matrix()[::-1])
    assert_allclose(block.offset, np.log([9, 7]))


def test_a_prediction_needs_no_weight(small):
    block, _ = prepare("y ~ x", small, Roles(weights="w")).design.encode({"x": [1, 2, 3], "w": [2, 0, None]})
    assert_array_equal(block.weight, [2, np.nan, np.nan])


def test_new_levels_may_look_like_numbers(small, tmp_path):
    design = prepare("y ~ C(g)", small.assign(g=["1", "1", "2", "2", "3+", "3+", "2", "1"])).design
    (path := tmp_path / "new.csv").write_text("g\n2.0\n1\n")
    for new in ({"g": [2, 1]}, path):
        assert design.encode(new)[0].matrix().tolist() == [[1, 1, 0], [1, 0, 0]]


def test_an_intercept_needs_no_column(small):
    assert prepare("y ~ 1", small).design.encode(small[["x"]])[0].matrix().shape == (8, 1)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"g": "NEW"}, "g is 'NEW' in row 0"),
        ({"w": 2.5}, r"C\(w\) is '2.5' in row 0"),
        ({"x": "high"}, "x holds text"),
        ({"x": np.inf}, "x is infinite"),
        ({"x": -1}, r"log\(x\) is undefined"),
        ({"x": np.ones((8, 2))}, "x has 2 columns"),
        ({"z": None}, "no column 'z'"),
    ],
)
def test_new_data_that_does_not_fit(small, change, words):
    design = prepare("y ~ g + log(x) + w + C(w)", small, Roles(exposure="z")).design
    new = {
        name: np.full(8, value) if np.isscalar(value) else value
        for name, value in ({**small} | change).items()
        if value is not None
    }
    with pytest.raises(DataError, match=words):
        design.encode(new)


def test_dates_and_numbers_do_not_stand_for_each_other(small):
    dated = small.assign(x=pd.date_range("2020-01-01", periods=8))
    assert prepare("y ~ x", dated).design.encode(dated[:1])[0].matrix().tolist() == [[1, 18262]]
    for fitted, new in ((dated, small), (small, dated)):
        with pytest.raises(DataError, match=r"x holds .*, but the model was fitted to"):
            prepare("y ~ x", fitted).design.encode(new)


def test_evaluating_changed_variables_never_raises(small):
    dataset = prepare("y ~ log(x) + ns(sqrt(x), 2) + w + C(w)", small)
    columns = dataset.rows.whole().columns
    changed = dataset.design.evaluate(columns | {"x": columns["x"] - 2, "w": columns["w"] + 1e-6})
    assert_array_equal(changed["log(x)"], [np.nan, np.nan, *columns["log(x)"][:-2]])
    assert np.isnan(changed["ns(sqrt(x), 2)"][0]).all()
    assert_array_equal(changed["C(w)"], columns["C(w)"])


def test_new_data_is_read_with_the_fits_codes_for_missing(tmp_path):
    path = tmp_path / "coded.csv"
    path.write_text("y,x\n1,2\n3,3\n2,5\n4,-99\n6,7\n")
    fit = linstat.ols("y ~ x", linstat.read(path, na=-99))
    linstat.save(fit, tmp_path / "fit.json")
    for each in (fit, linstat.load(tmp_path / "fit.json")):
        for new in (path, pd.read_csv(path), {"x": [2, 3, 5, -99, 7]}):
            assert each.predict(new).isna().tolist() == [False, False, False, True, False]
    assert fit.score(path)["nobs"] == 4
