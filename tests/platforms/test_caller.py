"""A library call leaves its caller's process as it found it."""

import gc
import os
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

import linstat
from linstat.core.system.process import silenced


def test_silence_is_one_threads_own():
    inside, leave = threading.Event(), threading.Event()

    def work():
        with silenced():
            warnings.warn("unheard", stacklevel=1)
            inside.set()
            leave.wait(30)

    before = list(warnings.filters)
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        inside.wait(30)
        try:
            with pytest.raises(UserWarning, match="heard"):  # the tests make errors of warnings
                warnings.warn("heard", stacklevel=1)
        finally:
            leave.set()
        done.result()
    assert warnings.filters == before


def test_verifying_on_threads_leaves_the_warnings_on(small):
    fits = [linstat.glm("y ~ x", small, family="gamma", link="identity") for _ in range(4)]
    linstat.verify(fits[0])
    with ThreadPoolExecutor(4) as pool:
        assert not any(checks.disagreeing for checks in pool.map(linstat.verify, fits))
    for category in (UserWarning, RuntimeWarning):
        with pytest.raises(category):
            warnings.warn("heard", category, stacklevel=1)


def test_a_report_neither_forks_nor_tunes_the_collector(small, monkeypatch):
    calls = []
    monkeypatch.setattr("linstat.reporting.background._is_safe", lambda: True)
    monkeypatch.setattr("linstat.reporting.background._first", threading.Lock())
    for module, name in ((os, "fork"), (gc, "set_threshold"), (gc, "freeze"), (gc, "disable")):
        monkeypatch.setattr(module, name, lambda *_, name=name: calls.append(name), raising=False)
    assert linstat.report(linstat.ols("y ~ 1", small)).checks
    assert calls == []


def test_loops_compile_with_nowhere_to_keep_them(tmp_path):
    """A file stands where each cache folder would be, which stops even a superuser."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "loop.py").write_text(
        "import linstat.solvers.local.loops, linstat.solvers.penalised.descent\n"
        "from linstat.solvers.compiling import compiler\n"
        "def double(x): return 2 * x\n"
        "print(compiler(fastmath={'contract'})(double)(21))\n"
    )
    blocked = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "__pycache__"))
    done = subprocess.run(
        [sys.executable, tmp_path / "loop.py"], env=os.environ | blocked, capture_output=True
    )
    assert (done.stdout.strip(), done.stderr) == (b"42", b"")
