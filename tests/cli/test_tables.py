"""linstat predict and linstat columns."""

import csv
import io
import math
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import linstat
from tests.models.stored.make import NEW, stored

read_exactly = partial(pd.read_csv, engine="pyarrow")


def test_a_saved_fit_predicts_every_row(command):
    assert (
        command("fit penguins.csv 'body_mass_g ~ sex + ns(bill_depth_mm, 2)' --json --save fit.json").code
        == 0
    )
    fit = linstat.ols("body_mass_g ~ sex + ns(bill_depth_mm, 2)", "penguins.csv")
    code, out, err = command("predict fit.json penguins.csv --score")
    assert_array_equal(read_exactly(io.StringIO(out))["prediction"], fit.predict("penguins.csv"))
    assert (code, "11 of 344 rows lack a predictor" in err, "333 observations, rmse" in err) == (
        0,
        True,
        True,
    )
    expected = fit.intervals("penguins.csv", "prediction", 0.8)
    for name, read in (
        ("a.csv", read_exactly),
        ("a.tsv", lambda path: read_exactly(path, sep="\t")),
        ("a.parquet", pd.read_parquet),
    ):
        assert (
            command(f"predict fit.json penguins.csv --intervals prediction --level 0.8 -o {name}").out == ""
        )
        assert_array_equal(read(name), expected)


@pytest.mark.parametrize("name", [name for name in stored() if " " not in name])
def test_every_model_predicts(command, name):
    NEW.to_csv("new.csv", index=False)
    Path("fit.json").write_text(stored()[name]["file"])
    fit = linstat.load("fit.json")
    bounded = hasattr(fit, "intervals")
    found = read_exactly(
        io.StringIO(command("predict fit.json new.csv" + " --intervals confidence" * bounded).out)
    )
    assert list(found["prediction"]) == list(fit.predict(NEW))
    if bounded:
        assert_array_equal(found.filter(like="upper"), fit.intervals(NEW).filter(like="upper"))


def test_the_event_and_the_row_names_are_kept(command, small):
    linstat.save(linstat.logistic("b ~ x", small), "fit.json")
    small.set_axis(list("ssuvwxyz")).to_csv("named.csv")
    _, out, err = command("predict fit.json named.csv")
    assert list(pd.read_csv(io.StringIO(out))["row"]) == list("ssuvwxyz")
    assert "probability that b = 1" in err


def test_the_codes_for_missing_are_remembered(command, small):
    small.replace({"x": {8: -99}}).to_csv("coded.csv", index=False)
    assert command("fit coded.csv 'y ~ x' --na -99 --json --save fit.json").code == 0
    predicted = pd.read_csv(io.StringIO(command("predict fit.json coded.csv").out))["prediction"]
    assert list(predicted.isna()) == [False] * 7 + [True]


def test_text_is_never_a_spreadsheet_formula(command, small):
    data = small.assign(c=np.where(small.b, "=1+1", "-1"), **{"@who": ["+cmd", "007", *"abcdef"]})
    data.to_csv("odd.csv", index=False)
    assert command("fit odd.csv 'C(c) ~ x' --model lda --id @who --json --save fit.json").code == 0
    header, *rows = csv.reader(io.StringIO(command("predict fit.json odd.csv --transform").out))
    assert header[:4] == ["'@who", "prediction", "P(-1)", "P(=1+1)"]
    assert [row[:2] for row in (rows[0], rows[1], rows[-1])] == [
        ["'+cmd", "-1"],
        ["007", "-1"],
        ["f", "'=1+1"],
    ]
    assert len(header) == 5


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("small.csv small.csv", "not a fit that linstat saved"),
        ("fit.csv penguins.csv", "no column 'x'"),
        ("fit.csv small.csv -o small.csv", "never overwritten"),
        ("fit.csv 'sm*.csv' -o small.csv", "never overwritten"),
        ("fit.csv small.csv -o fit.csv", "never overwritten"),
        ("fit.csv small.csv -o out.xlsx", "extension"),
        ("fit.csv small.csv --transform", "means nothing"),
        ("fit.csv small.csv --intervals wide", "'wide'"),
    ],
)
def test_what_cannot_be_predicted(command, folder, arguments, words):
    linstat.save(linstat.ols("y ~ x", "small.csv"), "fit.csv")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    code, _, err = command(f"predict {arguments}")
    assert (code, words in err) == (2, True)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_columns(command):
    lines = [line.split() for line in command("columns penguins.csv").out.splitlines()]
    assert ["body_mass_g", "number", "2", "2700", "to", "6300"] in lines
    found = command("columns penguins.csv --json").json
    assert (found["rows"], found["columns"][6]["missing"], found["columns"][6]["kind"]) == (344, 11, "text")


@pytest.mark.parametrize("line", ["fit - 'y ~ x' --save {}", "predict fit.json - -o {}"])
def test_a_file_that_was_piped_in_is_not_overwritten(command, folder, small, line, monkeypatch):
    linstat.save(linstat.ols("y ~ x", small), "fit.json")
    content, codes = (folder / "small.csv").read_bytes(), []
    (folder / "other.csv").write_bytes(content[::-1])
    for output in ("small.csv", "other.csv"):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        codes.append(command(line.format(output)).code)
    assert (codes, (folder / "small.csv").read_bytes()) == ([2, 0], content)


def test_compare_prints_the_step_and_the_level_that_it_is_given(command):
    line = 'compare penguins.csv "sex ~ body_mass_g" "sex ~ body_mass_g + island" --event male --level 0.8'
    printed = command(f"{line} --per body_mass_g=500").out
    fit = linstat.logistic("sex ~ body_mass_g", "penguins.csv", event="male")
    step = fit.ratios(0.8, per={"body_mass_g": 500}).loc["body_mass_g"]
    assert f"{step['estimate']:.3f} ({step['lower']:.3f} to {step['upper']:.3f})" in printed
    assert f"{500 * fit.coef['body_mass_g']:.4f}" in printed
    assert "(80% CI)" in printed and "an increase of 500 in body_mass_g" in printed


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('compare small.csv "y ~ x" "y ~ 1" --verify', "need a report"),
        ('compare small.csv "y ~ x" "y ~ 1" --per x=2 --json', "need a report"),
        ("predict fit.linstat small.csv --level 0.9", "--level goes with --intervals"),
        ("describe small.csv --no-overall", "goes with --by"),
        ('table small.csv "y ~ x" --level 0.9 --uncertainty se', "--level goes with intervals"),
        ('fit small.csv "y ~ x" --solver lbfgs --step 0.1', "--step goes with --solver gradient"),
        ('fit small.csv "y ~ x" --solver sgd --batch 5', "--batch goes with --solver minibatch"),
        ('fit small.csv "b ~ x + (1 | g)" --reml', "--reml goes with the gaussian"),
    ],
)
def test_an_option_that_could_do_nothing_is_refused(command, line, cause):
    assert (result := command(line)).code == 2 and cause in result.err


def test_the_seed_resamples_and_level_reach_every_table(command):
    found = command('fit small.csv "b ~ x" --ratios --method bootstrap --resamples 99 --seed 3 --json').json
    assert found["ratios"][1]["lower"] == pytest.approx(math.exp(found["coefficients"][1]["lower"]))
    wild = 'table penguins.csv "bill_depth_mm ~ sex" --cluster bill_length_mm --method wild --json --seed'
    assert command(f"{wild} 1").json["numbers"] != command(f"{wild} 2").json["numbers"]
    assert "90% CI" in command('table small.csv "y ~ x" --level 0.9').out
