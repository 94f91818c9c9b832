"""pandas and statsmodels start from the table, so a fault on the way to the design cannot pass."""

import numpy as np
import pandas as pd
import pytest

import linstat
from linstat.core import layout
from linstat.design import coding, response, scope
from linstat.design.rows import complete
from linstat.models.catalogue import located


def table(size=150):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.uniform(1, 5, size), "z": rng.normal(size=size)})
    data["g"], data["h"] = rng.choice(list("abc"), size), rng.choice(["u", "v"], size)
    data["many"] = rng.permutation(size) % 35
    data["w"], data["n"] = rng.integers(0, 4, size), rng.integers(5, 9, size)
    data["y"] = np.exp(data["x"] / 3 + (data["g"] == "b") + rng.normal(size=size) / 4)
    data["k"], data["b"] = rng.binomial(data["n"], data["x"] / 7), rng.choice(["no", "yes"], size)
    data["c"] = rng.choice(["p", "q", "r"], size)
    data.loc[[3, 40], "x"], data.loc[7, "g"] = np.nan, None
    return data


def from_table(fit):
    return {check.name: check for check in located("verification", fit.spec.checks[-1])(fit)}


def statuses(fit):
    return [check.status for check in from_table(fit).values()]


@pytest.mark.parametrize(
    "terms",
    [
        "x * g + h",
        "0 + g + x",
        "g / x",
        "g:h",
        "x:z + x:g",
        "1",
        "log(x) + I(z^2) + I(-z / 2 + (x > 2)) + I(x > 2 & !(z < 0))",
        "scale(x) + center(z) + I(g == 'a')",
        "poly(x, 2) * h + ns(z, 3)",
        "bs(x, 4) + poly(z, 2, raw=True)",
        "poly(x, 1) + C(n, reference=7) * C(h, coding='sum')",
        "C(g, coding='sum', reference='a') + C(many)",
        "x + I(2 * x) + g",
    ],
)
def test_formulas_agree(terms):
    assert statuses(linstat.ols(f"log(y) ~ {terms}", table(), frequencies="w")) == ["agrees"] * 5


MODELS = {
    "ols": lambda data: linstat.ols("y ~ x + g", data, weights="w", cluster="many"),
    "logistic": lambda data: linstat.logistic("b ~ x + g", data, event="no", cov="HAC", time="z"),
    "trials": lambda data: linstat.glm("k ~ x + g", data, family="binomial", trials="n", weights="w"),
    "poisson": lambda data: linstat.glm("k ~ x + g", data, family="poisson", exposure="n", offset="z"),
    "lifted": lambda data: linstat.glm("cbind(k, w) ~ x + offset(z / 9)", data, family="binomial"),
    "negative_binomial": lambda data: linstat.glm("many ~ x + g", data, family="negative_binomial"),
    "gamma": lambda data: linstat.glm("y ~ x + g", data, family="gamma", link="inverse"),
    "multinomial": lambda data: linstat.multinomial("c ~ x + g", data, reference="q", frequencies="w"),
    "firth": lambda data: linstat.logistic("b ~ x + g", data, firth=True),
    "ridge": lambda data: linstat.ridge("k ~ x + g", data, family="poisson", exposure="n", k=0.1),
    "lasso": lambda data: linstat.lasso("y ~ x + g", data, penalty=0.01),
    "lda": lambda data: linstat.lda("c ~ x + g", data),
    "local": lambda data: linstat.local("y ~ log(x) + z", data, span=0.8),
    "sparse": lambda data: linstat.ols("y ~ x + C(many)", data),
}


@pytest.mark.parametrize("model", MODELS)
def test_every_model_agrees(model):
    refitted = model not in ("firth", "ridge", "lasso", "lda", "local")
    excused = ["not_comparable"] if model == "firth" else []
    assert statuses(MODELS[model](table())) == ["agrees"] * (5 if refitted else 3) + excused


def test_a_streamed_file_is_counted_whole_and_fitted_on_a_sample(tmp_path):
    table(6_000).to_csv(tmp_path / "t.csv", index=False)
    fit = linstat.glm("k ~ scale(x) + g", tmp_path / "t.csv", family="poisson", weights="n", memory="500kB")
    checks = from_table(fit)
    assert not fit.rows.parts.in_memory and statuses(fit) == ["agrees"] * 5
    assert "sample" in checks["Estimates from the table"].reason


def test_a_coding_that_patsy_lacks_is_not_comparable():
    fit = linstat.ols("y ~ 0 + C(g, coding='sum')", table())
    assert statuses(fit) == ["agrees", "agrees", "not_comparable"]


def test_names_are_never_evaluated():
    name = "__import__('os').abort()"
    data = table().rename(columns={"x": name}).replace({"g": {"a": "]:v0[", "b": "1/0"}})
    assert statuses(linstat.ols(f"y ~ `{name}` * g", data)) == ["agrees"] * 5


def after(owner, name, change):
    """A fault that changes what a function gives. `change` takes that, and then the function's arguments."""

    def apply(monkeypatch):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *args: change(original(*args), *args))

    return apply


def arrays(**changes):
    def change(found, rows):
        return found | {name: function(rows) for name, function in changes.items()}

    return after(complete.Complete, "arrays", change)


def every_tenth(missing, rows, name):
    return missing if name != "x" else missing | (rows.position % 10 == 0)


FAULTS = {
    "swapped dummies": after(layout.Levels, "expand", lambda columns, *_: columns[:, ::-1]),
    "swapped sparse dummies": after(layout, "_indicators", lambda x, *_: x if x is None else x[:, ::-1]),
    "labels out of order": after(coding._Piece, "names", lambda names, _: names[::-1]),
    "extra rows dropped": after(complete, "_missing", every_tenth),
    "exposure unlogged": arrays(offset=lambda rows: rows.role("exposure") / 1.0),
    "offset forgotten": arrays(offset=lambda rows: np.log(rows.role("exposure"))),
    "weights squared": arrays(weight=lambda rows: rows.role("weights") ** 2),
    "weights ignored": arrays(weight=lambda _: None),
    "times reversed": arrays(time=lambda rows: rows.role("time")[::-1]),
    "event flipped": after(response.Response, "encode", lambda y, *_: 1 - y),
    "classes shifted": after(response.Response, "encode", lambda y, *_: (y + 1) % 3),
    "clusters merged": after(complete.Complete, "codes", lambda codes, *_: np.minimum(codes, 30)),
    "wrong logarithm": lambda monkeypatch: monkeypatch.setitem(scope.ELEMENTWISE, "log", np.log10),
}
CASES = [
    *((fault, "ols") for fault in ("labels out of order", "weights squared", "weights ignored")),
    *(("swapped dummies", model) for model in ("ols", "multinomial", "firth", "lasso", "lda")),
    *(("extra rows dropped", model) for model in ("logistic", "ridge", "local")),
    *(("exposure unlogged", model) for model in ("poisson", "ridge")),
    ("swapped sparse dummies", "sparse"),
    ("offset forgotten", "poisson"),
    ("times reversed", "logistic"),
    ("event flipped", "logistic"),
    ("classes shifted", "multinomial"),
    ("clusters merged", "ols"),
    ("wrong logarithm", "local"),
]


@pytest.mark.parametrize(("fault", "model"), CASES)
def test_a_fault_before_the_design_is_caught(monkeypatch, fault, model):
    FAULTS[fault](monkeypatch)
    assert "disagrees" in statuses(MODELS[model](table()))


def test_verify_includes_it(monkeypatch):
    FAULTS["swapped dummies"](monkeypatch)
    wrong = linstat.verify(MODELS["ols"](table())).disagreeing
    assert {check.name for check in wrong} == {"Columns from the table", "Estimates from the table"}


def test_a_refit_that_is_left_out_says_why(monkeypatch):
    def reason(fit):
        check = from_table(fit)["Estimates from the table"]
        assert check.status == "not_comparable"
        return check.reason

    assert "nearly dependent" in reason(linstat.ols("y ~ x + I(x + z / 1e9)", table()))
    assert "Firth" in reason(linstat.logistic("b ~ x", table(), firth=True))
    monkeypatch.setattr("linstat.verification.table.checks.MOST_WORK", 100)
    assert "too slow" in reason(linstat.ols("y ~ x", table()))
