"""Results go to standard output or to files; messages and progress go to standard error."""

import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from linstat.core.errors import DataError
from linstat.core.system.files import is_among
from linstat.core.system.progress import listener

if TYPE_CHECKING:
    import pandas as pd

    from linstat.verification.check import Checks

MEND = 2
DISAGREES = 3


def _share(level: float) -> float:
    if not 0 < level < 1:
        raise DataError(f"--level cannot be {level:g}. It lies between 0 and 1, as 0.95 does.")
    return level


Json = Annotated[bool, typer.Option("--json", help="Print strict JSON.")]
Level = Annotated[float, typer.Option(callback=_share, help="The confidence level of intervals.")]


def show(text: str) -> None:
    """Print a result. No character in it can act on the terminal."""
    typer.echo(_harmless(text))


def say(text: str) -> None:
    """Print a message."""
    typer.echo(_harmless(text), err=True)


def conclude(checks: "Checks | None") -> None:
    """Give the verdict of the checks, if there were any, and exit with its code if one disagrees."""
    if checks is None:
        return
    if wrong := checks.disagreeing:
        say(repr(wrong).replace(wrong.verdict, checks.verdict))
        raise typer.Exit(DISAGREES)
    say(checks.verdict)


def scores_line(scores: "pd.Series") -> str:
    """What `Fit.score` gives, on one line."""
    from linstat.models.text import number

    rest = ", ".join(f"{name} {number(value)}" for name, value in scores.drop("nobs").items())
    return f"{scores['nobs']:,.0f} observations, {rest}"


@contextmanager
def progress() -> Iterator[None]:
    """Show the stage that long work has reached, if a person is watching."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:
        token = listener.set(lambda stage: status.update(Text(_harmless(stage))))
        try:
            yield
        finally:
            listener.reset(token)


def require_writable(outputs: Iterable[Path | None], inputs: Collection[Path] = ()) -> None:
    """Refuse outputs that would fail or destroy something, before the first of them is written."""
    taken = set()
    for output in (path.expanduser() for path in outputs if path is not None):
        if output.is_dir() or not output.parent.is_dir():
            problem = "it is a folder" if output.is_dir() else f"there is no folder {output.parent}"
            raise DataError(f"Cannot write {output}: {problem}.")
        if is_among(output, inputs):
            raise DataError(f"{output.name} is an input, and is never overwritten. Choose another name.")
        if output.resolve() in taken:
            raise DataError(f"Two outputs would both be written to {output.name}. Give each its own name.")
        taken.add(output.resolve())


def _harmless(text: str) -> str:
    from linstat.models.text import plain

    return "\n".join(map(plain, text.split("\n")))
