"""Options that several commands share are declared once, as the fields of a dataclass."""

import dataclasses
import inspect
import re
from collections.abc import Callable
from functools import wraps
from typing import Any

import typer

from linstat.core.errors import DataError


def option(default: Any, text: str, *names: str, metavar: str | None = None) -> Any:
    """A field that is an option. Its flag is the field's name, unless `names` are given."""
    return dataclasses.field(default=default, metadata={"help": text, "names": names, "metavar": metavar})


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of the command's dataclass parameters, and hand the command whole groups."""
    parameters = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in parameters if dataclasses.is_dataclass(each.annotation)
    }

    @wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{each.name: values.pop(each.name) for each in dataclasses.fields(group)})
        command(**values)

    flat = [each.replace(kind=each.KEYWORD_ONLY) for each in parameters if each.name not in groups]
    flat += [_parameter(group, each) for group in groups.values() for each in dataclasses.fields(group)]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run


def given(group: Any) -> dict[str, Any]:
    """The options of a group that are not None."""
    return {name: value for name, value in vars(group).items() if value is not None}


def accepts(function: Callable[..., Any], name: str) -> bool:
    return name in inspect.signature(function).parameters


def flag(name: str) -> str:
    """An option's name as it is typed.

    >>> flag("l1_ratio")
    '--l1-ratio'
    """
    return "--" + name.replace("_", "-")


def pairs(texts: list[str] | None, option: str, example: str) -> dict[str, str]:
    """The values of a repeated option that are written NAME=TEXT."""
    for text in texts or ():
        if "=" not in text:
            raise DataError(f'{option} cannot be {text!r}. Write it like "{example}".')
    return dict(text.split("=", 1) for text in texts or ())


def steps(texts: list[str] | None) -> dict[str, float]:
    """The values of --per.

    >>> steps(["age=10,dose=0.5", "mass=100"])
    {'age': 10.0, 'dose': 0.5, 'mass': 100.0}
    """
    singles = [each for text in texts or () for each in re.split(r"(?<=\d),\s*(?=[^=]+=)", text)]
    return {name: as_number(text, "--per") for name, text in pairs(singles, "--per", "age=10").items()}


def as_number(text: str, option: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise DataError(f"{option} needs a number, and {text!r} is none.") from None


def items(text: str) -> list[str]:
    """What commas separate."""
    return [item.strip() for item in text.split(",")]


def _parameter(group: Any, field: dataclasses.Field[Any]) -> inspect.Parameter:
    about = field.metadata
    declared = typer.Option(
        field.default,
        *(about["names"] or [flag(field.name)]),
        help=about["help"],
        metavar=about["metavar"],
        rich_help_panel=group.heading,
    )
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=declared, annotation=field.type
    )
