"""Remedies are run as they are printed, in Python and on the command line."""

import json
import runpy
import shlex

import numpy as np
import pandas as pd
import pytest

import linstat
from linstat.cli.app import run
from linstat.diagnostics.remedies.commands import Call

FILE = "my data's.csv"
N = 300


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, z, noise, other = rng.normal(size=(4, N))
    steps, wave = np.arange(N), np.convolve(other, 0.7 ** np.arange(20))[:N]
    columns = {"x": x, "z": z, "t": steps, "g": steps % 6, "d": steps % 2, "m": 20, "y": x + noise}
    columns |= {f"n{j}": rng.normal(size=N) for j in range(80)}
    return pd.DataFrame(
        columns
        | {
            "it's $x": z,
            "copy": x + other / 20,
            "gap": np.where(steps % 3, z, np.nan),
            "curved": x + z**2 + noise,
            "wavy": 2 * np.sin(1.5 * x) + noise,
            "crossed": x + x * (steps % 2) * 2 + noise,
            "product": np.exp(x / 2 + z / 2 + other / 2 + noise / 10),
            "other": other,
            "fanning": x + noise * np.exp(x * 0.6),
            "skewed": np.exp(noise + x / 10),
            "stray": x + noise - 25 * (steps == x.argmax()) - 25 * (steps == x.argmin()) * -1,
            "drifting": x + wave,
            "spread": rng.poisson(np.exp(2 + x / 3) * rng.gamma(2, 0.5, N)),
            "zeros": rng.poisson(np.exp(3 + x / 5)) * (steps % 9 > 0),
            "shares": rng.binomial(20, rng.beta(3, 3, N)),
            "rare": 1 * (x + noise > 2.6),
            "wide": z * (1 + 2 * (steps % 2)),
            "level": np.where(steps % 2, "a", "b"),
        }
    )


@pytest.fixture(autouse=True)
def folder(table, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(path := tmp_path_factory.getbasetemp())
    if not (path / FILE).exists():
        table.to_csv(FILE, index=False)


def pasted(python):
    with open("pasted.py", "w", encoding="utf-8") as script:  # noqa: PTH123
        script.write(f"import linstat\nresult = {python}")
    return runpy.run_path("pasted.py")["result"]


def estimates(command, capsys):
    """What a printed command fits, without the time that its page would take."""
    program, _, *words = shlex.split(command)
    capsys.readouterr()
    with pytest.raises(SystemExit) as stop:
        run(["fit", *words, "--json"])
    assert program == "linstat" and not stop.value.code
    return json.loads(capsys.readouterr().out)


NOISE = " + ".join(f"n{j}" for j in range(80))
CASES = [
    ("nonlinearity", "ols", "curved ~ x + `it's $x`", {}),
    ("nonlinearity", "ols", "wavy ~ x + z", {}),
    ("nonlinearity", "ols", "crossed ~ x + level", {}),
    ("nonlinearity", "ols", "product ~ x + z + other", {}),
    ("nonlinearity", "ridge", "curved ~ x + z", {}),
    ("unequal_variance", "ols", "fanning ~ x", {}),
    ("non_normality", "ols", "skewed ~ x", {}),
    ("non_normality", "ols", "rare ~ z", {}),
    ("influence", "ols", "stray ~ x", {"id": "t"}),
    ("influence", "ridge", "stray ~ x", {"k": 0.1}),
    ("collinearity", "ols", "y ~ x + copy + z", {}),
    ("autocorrelation", "ols", "drifting ~ x", {"time": "t"}),
    ("overdispersion", "glm", "spread ~ x", {"family": "poisson"}),
    ("overdispersion", "glm", "shares ~ x", {"family": "binomial", "trials": "m"}),
    ("excess_zeros", "glm", "zeros ~ x", {"family": "negative_binomial"}),
    ("few_events", "logistic", "rare ~ x + z + n0 + n1 + n2", {}),
    ("overfitting", "ols", f"y ~ x + {NOISE}", {}),
    ("missing_data", "ols", "y ~ x + gap", {}),
    ("unequal_covariances", "lda", "level ~ wide + x", {}),
    ("calibration", "lda", "level ~ x + z", {"priors": [0.9, 0.1]}),
    ("smoothing", "local", "wavy ~ x", {"bandwidth": 2}),
]


@pytest.mark.parametrize(("name", "model", "formula", "options"), CASES, ids=lambda value: str(value)[:20])
def test_a_remedy_runs_both_ways_and_ends_the_concern(name, model, formula, options, capsys):
    finding = linstat.diagnose(getattr(linstat, model)(formula, FILE, **options)).named(name)
    remedy = finding.remedy
    assert finding.severity == "concern"
    assert all(part and part in str(remedy) for part in (remedy.advice, remedy.command, remedy.python))
    mended, printed = pasted(remedy.python), estimates(remedy.command, capsys)
    assert name not in [finding.name for finding in linstat.diagnose(mended).concerns]
    assert (printed["nobs"], printed["statistics"]["loglik"]) == (mended.nobs, pytest.approx(mended.loglik))


def test_few_clusters_are_sent_to_the_bootstrap(capsys):
    remedy = linstat.diagnose(linstat.ols("y ~ x", FILE, cluster="g")).named("few_clusters").remedy
    lower = [row["lower"] for row in estimates(remedy.command, capsys)["coefficients"]]
    assert lower == pytest.approx(pasted(remedy.python)["lower"].tolist())


def test_unstable_selection_is_sent_to_ridge(tmp_path, capsys, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=200)
    data = pd.DataFrame(x[:, None] + rng.normal(size=(200, 12)) / 20).add_prefix("x")
    monkeypatch.chdir(tmp_path)
    data.assign(y=x + rng.normal(size=200)).to_csv("copies.csv", index=False)
    before = linstat.diagnose(linstat.lasso("y ~ .", "copies.csv", grid=15)).named("unstable_selection")
    assert before.severity == "concern" and "Swapping" in before.message
    assert (pasted(before.remedy.python).coef != 0).all()
    assert estimates(before.remedy.command, capsys)["model"] == "ridge"


def test_a_call_keeps_how_the_file_was_read_and_hides_its_folder(table, tmp_path, capsys, monkeypatch):
    (path := tmp_path / "-odd.txt").write_text(
        table[["x", "y"]].round(3).to_csv(sep="|", index=False) + "?|1\n"
    )
    fit = linstat.ols("y ~ x", linstat.omit(linstat.read(path, sep="|", na="?"), [2]), cov="HC1")
    call = Call.of(fit)
    assert tmp_path.name not in call.command() + call.python()
    monkeypatch.chdir(tmp_path)
    assert pasted(call.python()).se.tolist() == fit.se.tolist()
    assert [row["se"] for row in estimates(call.command(), capsys)["coefficients"]] == fit.se.tolist()


def test_omitted_rows_are_dropped_and_counted(table):
    fit = linstat.ols("y ~ gap", linstat.omit(linstat.omit(table, [1, 2]), [300]))
    assert fit.account.dropped == {"omitted": 3, "missing gap": 99}
    assert fit.coef.tolist() == pytest.approx(linstat.ols("y ~ gap", table[2:-1]).coef.tolist())


@pytest.mark.parametrize("rows", [[0], ["minister"], [1.5], [301]])
def test_omit_refuses_what_is_no_row(table, rows):
    with pytest.raises(linstat.DataError, match=str(rows[0])):
        linstat.ols("y ~ x", linstat.omit(table, rows))


def test_a_ridge_that_is_still_collinear_is_offered_a_larger_k():
    finding = linstat.diagnose(linstat.ridge("y ~ x + copy + z", FILE, k=1e-6)).named("collinearity")
    assert finding.severity == "note"
    mended = pasted(finding.remedy.python)
    assert mended.coefficients()["vif"].max() < 10
    assert linstat.diagnose(mended).named("collinearity").severity == "ok"
