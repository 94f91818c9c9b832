"""Windows' code pages and shell, as far as they can be had on any system."""

import io
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stdout

import pytest

import linstat
from linstat.cli.app import run
from linstat.core.system.shell import command_line, quoted

AWKWARD = [
    "y ~ `a b` + x",
    'C(g, reference="b")',
    "$HOME!",
    "it's",
    "a\x1b[2J\n'\\1",
    "50% 里",
    "",
    "a\\",
    "*",
]


@pytest.mark.parametrize("encoding", ["cp936", "cp932", "cp1251", "cp1252", "ascii"])
def test_results_print_in_any_code_page(small, encoding):
    data = small.assign(twice=2 * small.x).rename(columns={"z": "вес里ę"})
    fit, groups = linstat.ols("y ~ x + twice + вес里ę", data), linstat.ols("y ~ g", data)
    results = [fit, linstat.diagnose(fit), linstat.diagnose(fit)[0], linstat.verify(fit)]
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as stream:
        print(*results, linstat.compare(fit, groups), groups.means("g"), fit.summary(0.9))
        stream.seek(0)
        printed = stream.read()
    assert "R-squared" in printed and ("вес" in printed) == (encoding in ("cp936", "cp932", "cp1251"))


def test_a_fit_with_plain_names_prints_in_ascii_to_any_file(small):
    assert str(linstat.ols("y ~ x + I(2 * x)", small)).isascii()


def test_a_pattern_reaches_the_command_unexpanded(monkeypatch):
    seen = {}
    monkeypatch.setattr("linstat.cli.app.app", lambda *_, **settings: seen.update(settings))
    with pytest.raises(SystemExit):
        run()
    assert seen["windows_expand_args"] is False


def test_a_suggested_command_has_quotes_that_cmd_honours(small):
    x = list(range(1, 13))
    remedy = linstat.diagnose(linstat.ols("y ~ x", {"x": x, "y": [v * v + v % 2 for v in x]}))[0].remedy
    assert '"y ~ x + I(x^2)"' in remedy.command


@pytest.mark.skipif(os.name != "posix" or not shutil.which("bash"), reason="needs bash")
def test_every_word_arrives_through_bash():
    line = command_line(["printf", r"%s\0", *AWKWARD])
    assert line.isprintable()
    assert subprocess.check_output(["bash", "-c", line]).decode().split("\0")[:-1] == AWKWARD


def test_quotes_for_cmd(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert [quoted(word) for word in ("y ~ `a b`", 'g == "b"', "a %in% b", "my dir\\", "a\x1b")] == [
        '"y ~ `a b`"',
        '"g == ""b"""',
        '"a "^%"in"^%" b"',
        '"my dir\\\\"',
        '"a\\x1b"',
    ]
