"""The commands that need no data: derivations, their checker, and the examples."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import linstat
from linstat.cli.terminal import DISAGREES, Json, conclude, progress, require_writable, say, show
from linstat.core.errors import DataError, listing
from linstat.models import catalogue

MODELS = [name.replace("_", "-") for name in catalogue.DERIVED]
UNDECIDED = 4
"""The exit code of a check that could not be made."""

Seed = Annotated[int, typer.Option(min=0, help="Seeds the random numbers.")]


def derive(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL|LOGDENSITY", help=f"{listing(MODELS, 'or', most=20)}; or a log-density."
        ),
    ] = "mle",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default MODEL-derivation.html.")
    ] = None,
    family: Annotated[str | None, typer.Option(metavar="NAME", help="For any model that has one.")] = None,
    link: Annotated[str | None, typer.Option(metavar="NAME", help="For glm and ordinal.")] = None,
    logdensity: Annotated[str | None, typer.Option(metavar="EXPR", help="For mle: one row's.")] = None,
    wrt: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Its parameters. By default, all but the response."),
    ] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="EXPR", help='Its definitions and constants, as in "n = 10".')
    ] = None,
    seed: Seed = 0,
) -> None:
    """Write a model's derivation, checked step by step, with a simulation of its estimates."""
    require_writable([output])
    if catalogue.is_logdensity(model) and logdensity is None:
        model, logdensity = "mle", model
    path = output or Path(f"{model}-derivation.html")
    with progress():
        family = family and family.replace("-", "_")
        page = linstat.derive(
            model.replace("-", "_"),
            path,
            family=family,
            link=link,
            logdensity=logdensity,
            wrt=", ".join(wrt or ()) or None,
            where=", ".join(where or ()) or None,
            seed=seed,
        )
    say(f"Wrote {path}")
    conclude(page.checks)


def _repeatable(text: str, metavar: str = "EXPR") -> Any:
    return typer.Option(metavar=metavar, help=text)


def check(
    subject: Annotated[
        str,
        typer.Argument(
            metavar="FILE|LOGDENSITY",
            help='A derivation (- for standard input), or a log-density such as "y*log(mu) - mu".',
        ),
    ],
    wrt: Annotated[
        list[str] | None, _repeatable("The parameter; for several, commas or repeat it.", "NAME")
    ] = None,
    score: Annotated[
        list[str] | None, _repeatable("Your first derivatives, in the parameters' order.")
    ] = None,
    hessian: Annotated[
        list[str] | None, _repeatable("Your second derivatives; a ; or a repeat ends a row.")
    ] = None,
    information: Annotated[
        list[str] | None, _repeatable("Your Fisher information, as for --hessian.")
    ] = None,
    mle: Annotated[list[str] | None, _repeatable('Your estimators, as in "mean(y)".')] = None,
    shapes: Annotated[list[str] | None, _repeatable('As in "X: n x p, y: n, b: p".', "TEXT")] = None,
    where: Annotated[list[str] | None, _repeatable('Definitions, as in "p = expit(X*b)".', "TEXT")] = None,
    assume: Annotated[list[str] | None, _repeatable('As in "sigma > 0, 0 < p < 1".', "TEXT")] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Or -o. Write the marked derivation as HTML.")
    ] = None,
    as_json: Json = False,
    seed: Seed = 0,
) -> None:
    """Check a derivation in a file, or the score, Hessian, information or estimator of a log-density.

    Exit codes: 0 it all agrees, 2 it cannot be read, 3 something disagrees, 4 something is undecided.
    """
    claims = _joined(",", score=score, mle=mle) | _joined(";", hessian=hessian, information=information)
    options = _joined(",", wrt=wrt, shapes=shapes, where=where, assume=assume)
    inputs = [] if claims or subject == "-" else [Path(subject).expanduser()]
    if output is not None and output.suffix.lower() not in (".html", ".htm"):
        raise DataError(f"The marked derivation is a page, so {output.name} should end in .html.")
    require_writable([output])
    if claims and not wrt:
        raise DataError("Name the parameters with --wrt.")
    if claims:
        marked = linstat.check_derivation(subject, **claims, **options, seed=seed)
    else:
        marked = linstat.check_steps(_derivation(inputs), **options, seed=seed)
    show(json.dumps({"format": 1} | marked.as_dict(), indent=2, allow_nan=False) if as_json else repr(marked))
    if output is not None:
        from linstat.reporting.exports.document import Document
        from linstat.reporting.marking import marked_page

        Document(marked_page(marked, inputs[0].name if inputs else ""), inputs=tuple(inputs)).save(output)
        say(f"Wrote {output}")
    if marked.status != "agrees":
        raise typer.Exit(DISAGREES if marked.disagreeing else UNDECIDED)


def _joined(separator: str, **options: list[str] | None) -> dict[str, Any]:
    return {name: separator.join(values) for name, values in options.items() if values}


def _derivation(files: list[Path]) -> str:
    """The text of the file, or of standard input if there is none."""
    try:
        return files[0].read_text(encoding="utf-8-sig") if files else sys.stdin.read()
    except UnicodeDecodeError:
        raise DataError("The derivation is not plain text in UTF-8. Save it as that.") from None
    except FileNotFoundError:
        raise DataError(
            f"There is no file {files[0]}. If that is a log-density, there is nothing to check: "
            "give --score, --hessian, --information or --mle."
        ) from None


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
