"""The commands that need no data: derivations, their checker, and the examples."""

from pathlib import Path
from typing import Annotated

import typer

import linstat
from linstat.cli.modelling import MODELS
from linstat.cli.terminal import DISAGREES, conclude, progress, require_writable, say, show
from linstat.core.errors import listing

UNDECIDED = 4
"""The exit code of a check that could not be made."""

Seed = Annotated[int, typer.Option(min=0, help="Seeds the random numbers.")]


def derive(
    model: Annotated[str, typer.Argument(metavar="MODEL", help=f"{listing(MODELS, 'or')}.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default MODEL-derivation.html.")
    ] = None,
    family: Annotated[str | None, typer.Option(metavar="NAME", help="For glm and penalised models.")] = None,
    link: Annotated[str | None, typer.Option(metavar="NAME", help="For glm.")] = None,
    seed: Seed = 0,
) -> None:
    """Write a model's derivation, checked step by step, with a simulation of its estimates."""
    require_writable([output])
    path = output or Path(f"{model}-derivation.html")
    with progress():
        family = family and family.replace("-", "_")
        page = linstat.derive(model.replace("-", "_"), path, family=family, link=link, seed=seed)
    say(f"Wrote {path}")
    conclude(page.checks)


def check(
    logdensity: Annotated[str, typer.Argument(metavar="LOGDENSITY", help='As in "y*log(mu) - mu".')],
    wrt: Annotated[
        list[str], typer.Option(metavar="NAME", help="The parameter; for several, commas or repeat it.")
    ],
    score: Annotated[
        list[str] | None,
        typer.Option(metavar="EXPR", help="Your first derivatives, in the parameters' order."),
    ] = None,
    hessian: Annotated[
        list[str] | None,
        typer.Option(metavar="EXPR", help="Your second derivatives; a ; or a repeat ends a row."),
    ] = None,
    assume: Annotated[str | None, typer.Option(metavar="TEXT", help='As in "sigma > 0, 0 < p < 1".')] = None,
    seed: Seed = 0,
) -> None:
    """Check the score or Hessian that you worked out for a log-density."""
    with progress():
        checks = linstat.check_derivation(
            logdensity,
            ",".join(wrt),
            score=",".join(score) if score else None,
            hessian=";".join(hessian) if hessian else None,
            assume=assume,
            seed=seed,
        )
    show(repr(checks))
    if checks.disagreeing:
        raise typer.Exit(DISAGREES)
    if any(check.status == "not_comparable" for check in checks):
        raise typer.Exit(UNDECIDED)


def examples(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The example to write.")] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FOLDER", help="By default linstat-examples.")
    ] = None,
) -> None:
    """List the worked examples, or write one. With -o and no name, write them all."""
    from linstat.examples.catalogue import entries, write

    if name is None and output is None:
        titles = entries()
        width = max(map(len, titles))
        typer.echo("\n".join(f"{key:<{width}}  {title}" for key, title in titles.items()))
        return
    with progress():
        written = write(name, output or Path("linstat-examples"))
    say("\n".join(f"Wrote {path}" for path in written))
