import json
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest

import linstat
from linstat.cli.app import run


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, small):
    """The working folder, with small.csv and penguins.csv in it."""
    monkeypatch.chdir(tmp_path)
    small.to_csv("small.csv", index=False)
    shutil.copy(Path(linstat.__file__).parent / "examples" / "penguins.csv", tmp_path)
    return tmp_path


@pytest.fixture
def command(capsys):
    """Runs a line as a shell would split it, in this process."""

    def command(line):
        with pytest.raises(SystemExit) as ending:
            run(shlex.split(line))
        return Result(ending.value.code, *capsys.readouterr())

    return command
