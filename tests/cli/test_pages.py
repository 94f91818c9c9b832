"""The commands that write pages: report, compare -o, derive, check and examples."""

import html
import re
from dataclasses import replace

import docx
import pytest

import linstat
from linstat.cli import fitting


def test_a_report_with_all_that_goes_with_it(command, folder, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)
    code, out, err = command(
        "report small.csv 'y ~ x' --title 'A <title>' --label 'x=Dose (mg)' --level 0.9 --test small.csv "
        "--figures figures --figure-format png --tables tables.md --save fit.json --open"
    )
    page = (folder / "small-ols.html").read_text(encoding="utf-8")
    assert (code, "90% Wald" in out, "checks agree" in err) == (0, True, True)
    assert all(words in page for words in ("A &lt;title&gt;", "Dose (mg)", "90%"))
    assert "Dose (mg)" in (folder / "tables.md").read_text(encoding="utf-8")
    assert list(folder.glob("figures/*.png"))
    assert linstat.load("fit.json").formula == "y ~ x"
    assert opened == [(folder / "small-ols.html").resolve().as_uri()]


def test_a_paper_and_the_command_that_remakes_it(command, folder):
    (folder / "notes.md").write_text("# Results\nOur own words.", encoding="utf-8")
    model = "penguins.csv 'body_mass_g ~ sex + flipper_length_mm + bill_depth_mm' --no-verify"
    wishes = "--focus sex --per flipper_length_mm=10 --per bill_depth_mm=0.5 --text notes.md"
    assert command(f"report {model} {wishes} -o paper.docx").code == 0
    paragraphs = [each.text for each in docx.Document("paper.docx").paragraphs]
    assert "Our own words." in paragraphs
    (again,) = (text for text in paragraphs if text.startswith("linstat report"))
    assert command(again.removeprefix("linstat ")).code == 0
    assert [each.text for each in docx.Document("report.docx").paragraphs] == paragraphs
    assert any('linstat.report(fit, "report.docx", focus=' in text for text in paragraphs)
    assert not list(folder.glob("*.html"))


@pytest.mark.parametrize(
    "models",
    [
        "'y ~ gappy' 'y ~ x + (1 | g)' --no-reml",
        "'y ~ x + offset(z)' 'y ~ lag(x)' --time t",
    ],
)
def test_the_code_of_a_comparison_on_common_rows_makes_it_again(command, folder, small, models):
    small.assign(t=range(len(small)), gappy=small["z"].mask(small.index == 3)).to_csv("gaps.csv", index=False)
    first = command(f"compare gaps.csv {models} --no-verify -o first.html")
    page = html.unescape((folder / "first.html").read_text(encoding="utf-8"))
    (again,) = re.findall(r"import linstat\n\n(table = [^<]*)\nlinstat.report", page)
    exec(again, names := {"linstat": linstat})
    assert f"{len(small) - 1} common rows" in first.out
    assert str(names["models"]).split("\n\n")[:2] == first.out.split("\n\n")[:2]


@pytest.mark.parametrize("line", ["report small.csv 'y ~ x' -o out.html", "fit small.csv 'y ~ x' --verify"])
def test_a_check_that_disagrees_exits_with_3(command, monkeypatch, line):
    def perturbed(*given):
        found = honest(*given)
        (fit,), solution = found.fits, found.fits[0].solution
        wrong = replace(solution, beta=solution.beta * 1.01, gamma=solution.gamma * 1.01)
        return found._replace(fits=[replace(fit, solution=wrong)])

    honest = fitting.fit_formulas
    monkeypatch.setattr(fitting, "fit_formulas", perturbed)
    code, out, err = command(line)
    assert (code, "Linear regression" in out, "disagree" in err) == (3, True, True)


@pytest.mark.parametrize(
    "arguments",
    [
        "'b ~ q' -o out.html",
        "'y ~ x' -o small.csv",
        "'y ~ x' -o out.html --save out.html",
        "'y ~ x' -o out.html --test penguins.csv",
        "'y ~ x' -o out.html --tables tables.odt",
        "'y ~ x' -o out.html --label x",
        "'y ~ x' -o .",
    ],
)
def test_a_failed_run_changes_no_file(command, folder, arguments):
    (folder / "out.html").write_text("the earlier report")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    assert command(f"report small.csv {arguments}").code == 2
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_comparison_without_checks(command, folder):
    code, _, err = command(
        "compare small.csv 'y ~ x' 'y ~ x + z' --name Short --name Long -o both.html --no-verify"
    )
    assert (code, "agree" in err) == (0, False)
    assert "Long" in (folder / "both.html").read_text(encoding="utf-8")


def test_derive(command, folder):
    code, _, err = command("derive glm --family poisson -o poisson.html")
    assert (code, "agree" in err) == (0, True)
    assert "<math" in (folder / "poisson.html").read_text(encoding="utf-8")
    assert command("derive gml").code == 2


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("'y*log(mu) - mu' --wrt mu --score 'y/mu - 1' --hessian '-y/mu^2'", 0),
        ("'y*log(mu) - mu' --wrt mu --score 'y/mu + 1'", 3),
        (
            "'-log(s) - (y - m)^2/(2*s^2)' --wrt m --wrt s "
            "--score '(y - m)/s^2' --score '(y - m)^2/s^3 - 1/s'",
            0,
        ),
        ("'open(mu)' --wrt mu --score 1", 2),
    ],
)
def test_check(command, arguments, code):
    assert command(f"check {arguments}").code == code


def test_examples(command, folder):
    name = command("examples").out.split()[0]
    assert command(f"examples {name} -o shown").code == 0
    assert list(folder.glob("shown/*.html"))
    assert command("examples nothing").code == 2


def test_compare_writes_tables_without_a_report(command, folder):
    result = command(
        "compare penguins.csv 'body_mass_g ~ sex' 'body_mass_g ~ species' --tables t.md --no-verify"
    )
    assert result.code == 0 and "Wrote t.md" in result.err
    assert "side by side" in (folder / "t.md").read_text("utf-8") and not list(folder.glob("*.html"))
