"""The commands, and how each way of ending becomes a message and an exit code."""

import gc
import io
import signal
import sys
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import linstat
from linstat.cli import derivations, fitting, papers, tables
from linstat.cli.groups import with_groups
from linstat.cli.modelling import in_flags
from linstat.cli.terminal import MEND, say
from linstat.core.errors import DataError, FormulaError, LinstatError
from linstat.core.system.process import may_fork


class _Command(TyperCommand):
    """Typer lets the last of a repeated option win, so `--cluster a --cluster b` would drop a in silence."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if ctx.ignore_unknown_options:  # a declared -o would be found within -log(x)
            args = ["--output" if word == "-o" else word for word in args]
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                raise DataError(f"{max(option.opts, key=len)} takes one value, but is given {times} times.")
        return super().parse_args(ctx, args)


app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
for command in (
    fitting.report,
    fitting.fit,
    fitting.compare,
    papers.describe,
    papers.table,
    tables.predict,
    tables.columns,
    derivations.derive,
    derivations.check,
    derivations.examples,
):
    # A log-density often starts with a minus sign, which must not be taken for an option.
    settings = (
        {"ignore_unknown_options": True, "help_option_names": ["--help"]}
        if command is derivations.check
        else {}
    )
    app.command(cls=_Command, context_settings=settings)(with_groups(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"linstat {linstat.__version__}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _linstat(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Linear models by maximum likelihood, with a checked HTML report.

    Try: linstat report penguins.csv "body_mass_g ~ flipper_length_mm + species"

    Exit codes: 0 done, 2 the input is invalid, 3 a check disagrees, 4 a check is undecided.
    """


def run(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. Typer sees to usage errors, Ctrl-C and a closed pipe."""
    try:
        # On Windows, Click would turn a quoted "logs/*.parquet", or y~a*b, into the names of files.
        app(arguments, prog_name="linstat", windows_expand_args=False)
    except LinstatError as error:
        message = str(error) if isinstance(error, FormulaError) else in_flags(str(error))
        say("\n".join([f"Error: {message}", *getattr(error, "__notes__", ())]))
    except MemoryError:
        say("Error: There is not enough memory. Use fewer terms, or a smaller --memory to read in chunks.")
    except OSError as error:
        say(f"Error: {error}.")
    except SystemExit as stop:
        if stop.code == 128 + signal.SIGINT:
            say("Interrupted.")
        raise
    sys.exit(MEND)


def main() -> None:
    """The entry point of the `linstat` process."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a legacy console lacks most scripts
    # Leave as Ctrl-C does, through the clean-up of drafts and temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    # Imports make a great many lasting objects. Scanning them for garbage, as they come and again at the
    # exit, would take a fifth of a small job's time.
    gc.set_threshold(500_000)
    may_fork.set(True)
    try:
        run()
    finally:
        gc.freeze()
