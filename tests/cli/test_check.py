"""linstat check, on a file and on a log-density."""

import json
import subprocess
import sys

import pytest

DERIVATION = "l(r) = log(prod(r*exp(-r*x)))\n= n*log(r) - r*sum(x)\ndl/dr = n/r + sum(x)\n"


def test_a_grader_gets_the_first_wrong_line_as_json(command, folder):
    (folder / "work.txt").write_text(DERIVATION, encoding="utf-8-sig")
    result = command("check work.txt --json")
    found = json.loads(result.out, parse_constant=pytest.fail)
    assert (result.code, found["status"], found["first_wrong"]["line"]) == (3, "disagrees", 3)
    assert [check["status"] for check in found["checks"]] == ["agrees", "disagrees"]


def test_the_page_marks_each_line_and_keeps_names_as_text(command, folder):
    (folder / "work.txt").write_text(DERIVATION.replace("x)", "`<b>}$`)"))
    assert command("check work.txt -o marked.html").code == 3
    page = (folder / "marked.html").read_text()
    assert "Line 3 is the first that is wrong" in page and "status agrees" in page and "<b>}" not in page


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ("'-log(t)' --wrt t --mle 'max(x)' --assume '0 < x < t' -o page.html", 0, "It agrees"),
        ("'dpois(y, m)' --wrt m --information 1/m", 0, "is m/n"),
        ("\"-b'*b\" --wrt b --shapes 'b: p' --where 'g = -2*b' --score g", 0, "It agrees"),
        ("'dunif(x, 0, t)' --wrt t --information 1/t^2", 4, "could not be decided"),
        ("'y*t' --score y", 2, "--wrt"),
        ("'y*t' --wrt t", 2, "nothing to check"),
        ("'y*t' --wrt t --score y -o page.docx", 2, ".html"),
    ],
)
def test_a_log_density(command, arguments, code, said):
    result = command(f"check {arguments}")
    assert result.code == code and said in result.out + result.err


def test_a_check_loads_no_table_library(folder):
    program = (
        "import sys, linstat; print(linstat.check_derivation('y*log(m) - m', 'm', mle='sum(y)'));"
        "assert not {'pandas', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
