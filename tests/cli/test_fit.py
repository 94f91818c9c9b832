"""linstat fit and linstat compare."""

import inspect
from dataclasses import fields

import docx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import linstat
from linstat.cli.modelling import MODELS, Climbing, Modelling, Tuning
from linstat.cli.reading import FileOptions
from linstat.data.files import FileTable
from linstat.diagnostics.remedies.commands import Call


def column(document, name, table="coefficients"):
    return [row[name] for row in document[table]]


def test_json(command):
    found = command("fit small.csv 'y ~ x' --json").json
    assert (found["format"], found["model"], found["formula"], found["nobs"]) == (1, "ols", "y ~ x", 8)
    assert column(found, "term") == ["Intercept", "x"]
    assert_allclose(
        [column(found, "estimate"), column(found, "se")], [[1.53571429, 1.38095238], [1.07426872, 0.21273691]]
    )
    assert_allclose([found["statistics"][name] for name in ("loglik", "aic")], [-12.76986602, 31.53973203])


def test_what_is_not_finite_is_null(command):
    found = command("fit small.csv 'I(2*x) ~ x + I(x + 1)' --json").json
    assert (found["coefficients"][2]["estimate"], found["statistics"]["loglik"]) == (None, None)


@pytest.mark.parametrize(
    ("arguments", "model", "title"),
    [
        ("'y ~ x'", "ols", "Linear regression"),
        ("'b ~ x'", "logistic", "The event is b = 1"),
        ("'g ~ 1'", "multinomial", "The reference class is a"),
        ("'k ~ x' --family negative-binomial", "glm", "Negative binomial"),
    ],
)
def test_the_model_is_chosen_and_named(command, arguments, model, title):
    code, out, err = command(f"fit small.csv {arguments} --no-diagnose")
    assert (code, title in out, f"The model is {model}" in err) == (0, True, True)


def test_choosing_the_model_reads_the_file_once(command, monkeypatch):
    loads, load = [], FileTable.load
    monkeypatch.setattr(FileTable, "load", lambda *given: loads.append(given) or load(*given))
    assert command("fit small.csv 'b ~ x + C(q)' --firth --json").code == 0
    assert len(loads) == 1


def test_every_option_of_every_model_has_a_flag():
    flags = {field.name for group in (Modelling, Tuning, Climbing, FileOptions) for field in fields(group)}
    for function in [*(getattr(linstat, model.replace("-", "_")) for model in MODELS), linstat.Solver]:
        assert set(inspect.signature(function).parameters) - flags <= {"formula", "data", "method"}


@pytest.mark.parametrize(
    ("model", "formula", "options"),
    [
        ("ols", "y ~ x", {"weights": "w", "cluster": "g", "id": "z"}),
        ("ols", "y ~ x", {"cov": "HAC", "time": "z", "lags": 2, "frequencies": "w"}),
        ("logistic", "b ~ q", {"event": 0, "firth": True}),
        ("glm", "k ~ x", {"family": "binomial", "link": "probit", "trials": "y", "offset": "b"}),
        ("glm", "k ~ x", {"family": "poisson", "exposure": "w", "solver": "lbfgs"}),
        ("multinomial", "g ~ x", {"reference": "c", "firth": True}),
        ("ridge", "y ~ x + z", {"k": 0.25, "standardize": False}),
        ("ridge", "y ~ x + z", {"k": "loo", "grid": [0.01, 0.1, 1.0]}),
        ("lasso", "y ~ x + z + w", {"penalty": "1se", "folds": 4, "seed": 3, "grid": 12}),
        ("elastic_net", "y ~ x + z", {"penalty": 0.3, "l1_ratio": 0.2}),
        ("lda", "b ~ x + z", {"priors": {"0": 0.2, "1": 0.8}, "shrinkage": 0.1}),
        ("ordinal", "g ~ x", {"link": "probit", "order": list("badc")}),
        ("glm", "k ~ x", {"family": "poisson", "hurdle": "~ 1"}),
        ("tobit", "k ~ x", {"lower": 0, "upper": 7}),
        ("local", "y ~ x", {"span": 0.9, "degree": 0, "robust": True}),
    ],
)
def test_a_printed_command_gives_the_python_fit(command, model, formula, options):
    fit = getattr(linstat, model)(formula, "small.csv", **options)
    found = command(Call.of(fit).command("fit").removeprefix("linstat") + " --json").json
    assert found["model"] == model
    assert column(found, "estimate") == list(getattr(fit, "coef", []))
    assert_allclose(np.array(list(found["statistics"].values()), dtype=float), fit.statistics(), rtol=0)


def test_a_limit_chooses_tobit(command):
    assert command("fit small.csv 'k ~ x' --lower 0 --json").json["model"] == "tobit"


def test_an_order_chooses_ordinal(command):
    answers = ["no", "yes, a little", "yes, a lot", "always"]
    data = pd.DataFrame({"g": pd.Categorical(answers * 6, answers), "k": [1, 2, 3] * 8, "x": range(24)})
    data.to_parquet("plain.parquet")
    data.assign(g=data["g"].cat.as_ordered()).to_parquet("ordered.parquet")
    assert command("fit plain.parquet 'k ~ x' --order 2,1,3 --json").json["classes"] == list("213")
    assert command("fit plain.parquet 'g ~ x' --json").json["model"] == "multinomial"
    found = command("fit ordered.parquet 'g ~ x' --json").json
    assert (found["model"], found["classes"]) == ("ordinal", answers)
    printed = Call.of(linstat.ordinal("g ~ x", "plain.parquet", order=answers)).command("fit")
    assert command(printed.removeprefix("linstat") + " --json").json["cutpoints"] == found["cutpoints"]


def test_solver_settings(command):
    code, _, err = command(
        "fit small.csv 'b ~ x' --solver gradient --step 0.001 --iterations 3 --start 0,0.1"
    )
    assert (code, "stopped after 3 iterations" in err) == (2, True)


def test_reading_options_and_omitted_rows(command, small, folder):
    rows = "\n".join(f"{y},5;{x}" for y, x in zip(small.y, small.x, strict=True))
    (folder / "odd.txt").write_text(f"y;µ\n{rows}\n-99;9\n", encoding="cp1252")
    found = command(
        "fit odd.txt 'y ~ µ' --json --sep ';' --decimal , --header 1 --encoding cp1252 "
        "--na -99 --omit 2,3 --memory 1GB"
    ).json
    assert found["rows"]["dropped"] == {"missing y": 1, "omitted": 2}
    assert_allclose(column(found, "estimate"), linstat.ols("I(y + 0.5) ~ x", small.drop([1, 2])).coef)


def test_inference_on_request(command):
    formula = "sex ~ body_mass_g + species"
    line = (
        f"fit penguins.csv '{formula}' --event male --level 0.9 --method profile --ratios --standardized "
        "--anova 3 --effects --means species --adjust holm --hypothesis 'body_mass_g = 0' --test penguins.csv"
    )
    fit, found = linstat.logistic(formula, "penguins.csv", event="male"), command(f"{line} --json").json
    for name, table in {
        "coefficients": fit.coefficients(0.9, "profile"),
        "ratios": fit.ratios(0.9, "profile"),
        "standardized": fit.standardized(0.9),
        "anova": fit.anova(3),
        "effects": fit.effects(level=0.9),
        "contrasts": fit.means("species", "holm", 0.9).contrasts,
    }.items():
        assert_allclose(pd.DataFrame(found[name])[table.columns].astype(float), table)
    assert column(found, "p", "hypotheses") == [fit.test("body_mass_g = 0")["p"]]
    assert found["test"] == fit.score("penguins.csv").to_dict()
    out = command(f"{line} --no-diagnose").out
    assert all(
        words in out
        for words in ("90% profile", "Odds ratios", "Adjusted means", "333 observations, accuracy")
    )


def test_concerns_are_shown(command):
    x = np.linspace(0, 1, 200)
    pd.DataFrame({"x": x, "y": 9 * (x - 0.4) ** 2 + np.sin(999 * x) / 9}).to_csv("bent.csv", index=False)
    assert "concern: nonlinearity" in command("fit bent.csv 'y ~ x'").out
    assert command("fit bent.csv 'y ~ x' --json --diagnose").json["findings"][0]["name"] == "nonlinearity"


def test_names_cannot_act_on_the_terminal(command, small):
    small.assign(g=np.where(small.b, "[bold]\x1b[2J", "[/red]")).to_csv("odd.csv", index=False)
    for line in ("fit odd.csv 'y ~ 0 + g' --means g", "columns odd.csv", "fit odd.csv 'g ~ x'"):
        _, out, err = command(line)
        assert "\x1b" not in out + err
        assert r"[bold]\x1b[2J" in out + err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("absent.csv 'y ~ x'", "no file absent.csv"),
        ("small.csv 'y ~ xx'", "no column 'xx'"),
        ("small.csv 'y ~ (x'", "closing ) is missing"),
        ("small.csv 'I(0*y) ~ x'", "response is constant"),
        ("small.csv 'y ~ g*x*z'", "too few rows"),
        ("small.csv 'b ~ q'", "Use --firth for"),
        ("penguins.csv 'sex ~ year'", "--event female or --event male"),
        ("small.csv 'y ~ x' --model lass", "Did you mean 'lasso'"),
        ("small.csv 'y ~ x' --k 1", "ols does not take --k, which goes with --model ridge."),
        ("small.csv 'b ~ x' --weights w", "The model is logistic, because"),
        ("small.csv 'y ~ x' --model ridge --grid a,b", "Write it like"),
        ("small.csv 'y ~ x' --model ridge --anova 2", "means nothing for a ridge fit"),
        ("small.csv 'y ~ x' --step 0.1", "needs --solver"),
        ("small.csv 'y ~ x' --resamples 99", "goes with --method bootstrap"),
        ("small.csv 'y ~ x' --level 95", "between 0 and 1"),
        ("small.csv 'y ~ x' --save small.csv", "never overwritten"),
        ("small.csv 'y ~ x' --save no/fit.json", "no folder no"),
    ],
)
def test_bad_input_gets_one_message(command, arguments, words):
    code, out, err = command(f"fit {arguments}")
    assert (code, out, err.count("Error:")) == (2, "", 1)
    assert words in err


def test_a_misspelt_option(command):
    assert command("fit small.csv 'y ~ x' --wieghts w").code == 2


def test_formulas_are_compared_on_their_common_rows(command, small):
    data = small.assign(z=small.z.mask(small.x.isin([2, 5])))
    data.to_csv("gaps.csv", index=False)
    found = command("compare gaps.csv 'y ~ x' 'y ~ x + z' --json --name small --name large").json
    expected = linstat.compare(*(linstat.ols(formula, data.dropna()) for formula in ("y ~ x", "y ~ x + z")))
    assert [model["rows"]["dropped"] for model in found["models"]] == [{"missing z": 2}] * 2
    assert_allclose(column(found, "p", "tests"), expected.tests()["p"])
    assert column(found, "model", "statistics") == ["small", "large"]
    assert "their 6 common rows" in command("compare gaps.csv 'y ~ x' 'y ~ x + z'").out
    assert "common rows" not in command("compare gaps.csv 'y ~ z' 'y ~ x + z'").out


def test_a_comparison_on_common_rows_prints_a_command_that_makes_it_again(command, small):
    small.assign(z=small.z.mask(small.x == 2)).to_csv("gaps.csv", index=False)
    first = command("compare gaps.csv 'y ~ x' 'y ~ x + z' --name a --name b --focus x --no-verify -o c.docx")
    (line,) = (each.text for each in docx.Document("c.docx").paragraphs if each.style.name == "Code")
    again = command(line.removeprefix("linstat "))
    assert (again.code, again.out) == (0, first.out)
    assert "--focus x" in line


def test_a_column_may_be_a_number_in_one_formula_and_a_factor_in_another(command):
    assert column(command("compare small.csv 'y ~ w' 'y ~ C(w)' --json").json, "df", "tests") == [2]


def test_comparisons_that_are_refused(command):
    assert "two or more" in command("compare small.csv 'y ~ x'").err
    assert "Name its file with -o" in command("compare small.csv 'y ~ x' 'y ~ z' --title T").err
    assert "Pass --jacobian" in command("compare small.csv 'y ~ x' 'log(y) ~ x'").err
    assert command("compare small.csv 'y ~ x' 'log(y) ~ x' --jacobian").code == 0


def test_a_code_for_missing_is_pointed_out(command, folder):
    (folder / "coded.csv").write_text("y,x\n1,2\n3,3\n2,5\n5,4\n4,-99\n6,7\n")
    assert "--na=-99" in command("fit coded.csv 'y ~ x'").err
    assert "--na=-99" not in command("fit coded.csv 'y ~ x' --na=-99").err


@pytest.mark.parametrize(("right", "advice"), [("sex##species", "a*b"), ("rcs(year, 4)", "ns(x, df)")])
def test_other_programs_formulas_are_translated(command, right, advice):
    assert advice in command(f"fit penguins.csv 'body_mass_g ~ {right}'").err


def test_a_formula_in_the_place_of_the_data_is_recognised(command):
    assert "Swap the two" in command("fit 'y ~ x' small.csv").err


def test_contrasts_name_their_scale(command):
    result = command("fit penguins.csv 'sex ~ species' --event male --means species --no-diagnose")
    assert "Pairwise contrasts, on the logit scale" in result.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--cluster g --cluster q", "--cluster takes one value, but is given 2 times"),
        ("--weights w --weights=z", "--weights takes one value"),
        ("--cluster 'g + q'", "--cluster firm,year"),
    ],
)
def test_a_second_value_is_never_dropped_in_silence(command, options, message):
    code, out, err = command(f"fit small.csv 'y ~ x' {options}")
    assert (code, out) == (2, "") and message in err


def test_a_typed_likelihood_gives_its_constants_on_their_own_scales(command):
    out = command("fit small.csv 'mu ~ x; log(sigma) ~ 1' --logdensity 'dnorm(y, mu, sigma)'").out
    sigma = (linstat.ols("y ~ x", "small.csv").observations()["residual"] ** 2).mean() ** 0.5
    assert f"On their own scales, sigma = {sigma:.5g}." in out
