"""Write api.md from the docstrings: `python docs/make_api.py`."""

import inspect
import re
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import NoReturn

import linstat

FUNCTIONS = {
    "Models": "ols logistic glm multinomial ordinal tobit mixed mle ridge lasso elastic_net lda local",
    "Data and saved fits": "read omit save load",
    "Tables": "describe table compare performance",
    "Findings, checks and reports": "diagnose verify report plot",
    "Derivations and solvers": "check_derivation check_steps derive climb Solver",
}
ERRORS = "LinstatError DataError FormulaError ConvergenceError SeparationError"
BASES = {"ABC", "Generic", "Printable", "DataTable", "object", "list", "tuple", "str"}
INTERNAL = re.compile(r"\b(Rows|Block|Dataset)\b")
FURTHER = ("models.absorbed.fit:AbsorbedFit", "models.fit:Classifier", "diagnostics.finding:Finding")
"""Results that no signature names."""


def signature(name, function):
    """The call as a user writes it, and the name of what it gives."""
    found = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in found.parameters.values() if each.name != "self"]
    return f"`{name}{inspect.Signature(bare)}`{result(found.return_annotation)}"


def result(annotation):
    if annotation in (inspect.Signature.empty, None):
        return ""
    text = re.sub(r"ForwardRef\('(.*?)'\)|['\"]", r"\1", inspect.formatannotation(annotation))
    text = re.sub(r"Optional\[(.*)\]", r"\1 | None", re.sub(r"(\w+\.)+", "", text))
    return f" → `{text}`"


def explanation(subject):
    """A docstring without its example, and with its arguments as a list."""
    text = re.split(r"^>>> ", inspect.getdoc(subject) or "", flags=re.M)[0]
    prose, _, arguments = text.partition("Args:\n")
    arguments = re.sub(r"^    (\w[\w, ]*):", r"- `\1`:", arguments, flags=re.M)
    return (prose + re.sub(r"^ +", "  ", arguments, flags=re.M)).strip()


def members(kind, manual):
    """A class's own methods and properties that the manual speaks of. The rest serve linstat's layers."""
    for name, member in sorted(vars(kind).items()):
        function = member.func if isinstance(member, cached_property) else getattr(member, "fget", member)
        if name.startswith("_") or not inspect.isfunction(function) or not function.__doc__:
            continue
        if not re.search(rf"[`.]{name}[`(\[.]|\.{name}\b", manual):
            continue
        if function.__annotations__.get("return") is NoReturn:
            continue
        # An override that passes its arguments on is shown with those of the method that takes them.
        passes_on = inspect.getfullargspec(inspect.unwrap(function)).varkw
        shown = getattr(super(kind, kind), name) if passes_on else function
        called = function is member
        head = (
            signature(name, shown) if called else f"`{name}`{result(function.__annotations__.get('return'))}"
        )
        if INTERNAL.search(str(function.__annotations__)):
            continue
        yield "- " + f"{head}. {explanation(function)}".replace("\n\n", "\n").replace("\n", "\n  ")


def result_classes():
    """What the functions give, each after the classes that it extends."""
    functions = [getattr(linstat, name) for names in FUNCTIONS.values() for name in names.split()]
    given = [inspect.signature(function).return_annotation for function in functions]
    given += [resolve_name(f"linstat.{name}") for name in FURTHER]
    own = [kind for kind in given if inspect.isclass(kind) and kind.__module__.startswith("linstat")]
    return dict.fromkeys(base for kind in own for base in kind.__mro__[::-1] if base.__name__ not in BASES)


def page():
    folder = Path(__file__).parent
    manual = "".join(
        each.read_text("utf-8") for each in folder.glob("*.md") if each.stem not in ("api", "architecture")
    )
    parts = [
        "# API reference",
        "Made from the docstrings by `python docs/make_api.py`. `help()` shows their examples.",
    ]
    for heading, names in FUNCTIONS.items():
        parts.append(f"## {heading}")
        for name in names.split():
            subject = getattr(linstat, name)
            parts += [f"### {name}", signature(f"linstat.{name}", subject), explanation(subject)]
    parts.append("## Results")
    for kind in result_classes():
        bases = " and ".join(f"`{base.__name__}`" for base in kind.__bases__ if base.__name__ not in BASES)
        about = explanation(kind) + (f" It extends {bases}." if bases else "")
        parts += [f"### {kind.__name__}", about, "\n".join(members(kind, manual))]
    errors = (f"- `{name}`. {explanation(getattr(linstat, name))}" for name in ERRORS.split())
    return "\n\n".join(filter(None, [*parts, "## Errors", "\n".join(errors)])) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), "utf-8")
