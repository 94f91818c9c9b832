"""What only a real process shows: imports, pipes, terminals and signals."""

import os
import signal
import subprocess
import sys

import pytest

import linstat

LINSTAT = [sys.executable, "-m", "linstat"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes, terminals and signals")


def test_help_loads_no_numerical_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *LINSTAT[1:], "report", "--help"], capture_output=True
    )
    imported = {line.rpartition(b"|")[2].strip() for line in done.stderr.splitlines()}
    assert (done.returncode, b"typer" in imported) == (0, True)
    assert not imported & {b"numpy", b"pandas", b"scipy", b"pyarrow", b"matplotlib"}


def test_standard_input_and_a_legacy_console(folder):
    done = subprocess.run(
        [*LINSTAT, "fit", "-", "y ~ x", "--model", "ols", "--no-diagnose"],
        input=(folder / "small.csv").read_bytes(),
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp437"},
    )
    assert (done.returncode, b"1.381" in done.stdout, done.stderr) == (0, True, b"")


@posix
def test_a_closed_pipe_is_quiet():
    linstat.save(linstat.ols("y ~ x", "small.csv"), "fit.json")
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run(
        [*LINSTAT, "predict", "fit.json", "small.csv"], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert done.stderr == b""


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_progress_shows_on_a_terminal_and_an_interruption_leaves_nothing(folder, number):
    before, (screen, terminal) = set(folder.iterdir()), os.openpty()
    line = [
        "fit",
        "small.csv",
        "y ~ x",
        "--method",
        "bootstrap",
        "--resamples",
        "900000",
        "--save",
        "fit.json",
    ]
    with subprocess.Popen(
        [*LINSTAT, *line],
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        os.close(terminal)
        seen = b""
        while b"resample" not in seen:
            seen += os.read(screen, 4096)
        process.send_signal(number)
        out, _ = process.communicate(timeout=60)
    seen += os.read(screen, 65536)
    os.close(screen)
    assert (process.returncode, out, b"Traceback" in seen) == (128 + number, b"", False)
    assert set(folder.iterdir()) == before
