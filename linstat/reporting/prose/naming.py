"""Terms and design columns under the names that a reader knows."""

import re
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from linstat.core.errors import FormulaError
from linstat.core.layout import Factor, Levels
from linstat.design.design import Design, Term
from linstat.design.language.expression import Node, parse, parse_expression
from linstat.design.language.shifts import shift_named

Label = Callable[[str], str]

_MEASURE = (
    r"[kcdmµμn]?(?:m|g|[lL]|s|mol|Pa|W|Wh|J|Hz|V|cal)|IU|U|mm ?Hg|bpm|°[CF]|lbs?|oz|ft|in|ha|h|min|mph|mpg|hp"
    r"|(?:year|month|week|day|hour|minute|second|mile|point|dollar|euro|pound|tonne|ton|gram|metre|meter)s?"
    r"|USD|EUR|GBP"
)
_PEOPLE = "mother|father|parent|child|infant|wife|husband|partner|patient|respondent|student|teacher|worker"
_THING = re.compile(
    r"(\w{3}(ing|ion|ment|ness|ity|[ae]nce|ship|apy|ory|mia|[st]is|etes)|\b(use|plan|disease|drug))$"
)
_CATEGORY = re.compile(
    r"(ethnicity|nationality|religion|region|location|occupation|education|condition|residence|setting|version"
    r"|session|position|orientation|assignment|allocation|category|department|severity|city|density)$"
)
"""These end like things that one may lack, but their 0 is just another kind."""
_MEMBER = re.compile(r"(smok|drink|own|\bus|memb|vot|farm|\bmoth)er$|(veteran|immigrant|student|graduate)$")
_STATE = re.compile(
    r"\b(female|male|(un)?(married|employed|insured|treated|exposed|vaccinated)|divorced|retired|infected"
    r"|white|black|hispanic|urban|rural|foreign|obese|overweight|diabetic|hypertensive|pregnant|preterm)$"
)
_WITH_UNIT = re.compile(rf"(.+?) \((%|(?:{_MEASURE})[²³]?(?:/(?:{_MEASURE})[²³]?)*)\)")


class ColumnFactor(NamedTuple):
    """What one factor of a term gives to one design column."""

    factor: str
    suffix: str | None
    """Its level, or its place in a basis; None for a lone number."""
    coding: Factor


def parts_of(design: Design, place: int) -> Iterator[tuple[ColumnFactor, ...]]:
    """The parts of each design column of the term at this place."""
    term, codings = design.terms[place], design.layout.terms[place]
    names, stride, suffixes = design.names[term.span], 1, []
    first = _suffixes(term, names[0], codings)
    for which, coding in enumerate(codings):
        # Columns that are a stride apart differ in this factor alone, so the rest of their names is known.
        before = sum(len(_spelt(*pair)) + 1 for pair in zip(term.factors[:which], first, strict=False))
        after = sum(
            len(_spelt(*pair)) + 1 for pair in zip(term.factors[which + 1 :], first[which + 1 :], strict=True)
        )
        start = before + len(term.factors[which]) + 1
        own = [name[start : len(name) - after - 1] for name in names[::stride][: coding.width]]
        suffixes.append([None] if first[which] is None else own)
        stride *= coding.width
    for combination in product(*suffixes[::-1]):
        yield tuple(map(ColumnFactor, term.factors, combination[::-1], codings))


def _spelt(factor: str, suffix: str | None) -> str:
    return factor if suffix is None else f"{factor}[{suffix}]"


def _suffixes(term: Term, name: str, codings: tuple[Factor, ...]) -> list[str | None]:
    """What stands in brackets after each factor in a column's name."""
    found: list[str | None] = []
    for which, factor in enumerate(term.factors):
        name = name[len(factor) :]
        if not name.startswith("["):
            found.append(None)
            name = name[1:]
            continue
        end = len(name) - 1 if which == len(codings) - 1 else name.index(f"]:{term.factors[which + 1]}")
        found.append(name[1:end])
        name = name[end + 2 :]
    return found


def readable_names(design: Design, label: Label) -> dict[str, str]:
    """A name for the response, and for each factor, term and design column."""
    names = {design.response.label: expression_name(design, design.response.label, label)}
    for place, term in enumerate(design.terms):
        names |= {factor: expression_name(design, factor, label) for factor in term.factors}
        names[term.label] = " × ".join(names[factor] for factor in term.factors)
        for column, parts in zip(design.names[term.span], parts_of(design, place), strict=True):
            names[column] = " × ".join(_part_name(part, names[part.factor]) for part in parts)
    return names


def _part_name(part: ColumnFactor, factor: str) -> str:
    return f"{factor}: {part.suffix}" if isinstance(part.coding, Levels) else _spelt(factor, part.suffix)


def expression_name(design: Design, text: str, label: Label) -> str:
    """A factor or a response with labels for its variables: "I(x^2)" is "x²" and "log(x)" is "log(Age)"."""
    if text in design.variables or text in design.response.variables or label(text) != text:
        return _variable_name(text, label)
    try:
        node = parse_expression(text)
    except FormulaError:
        return text
    return reworded(node.args[0] if node.kind == "call" and node.value in ("I", "C") else node, label)


def _variable_name(name: str, label: Label) -> str:
    """A lag or a difference with no label of its own takes that of its column."""
    if label(name) == name and shift_named(name) and (call := parse(name).call):
        return reworded(call, label)
    return label(name)


def without_unit(label: str) -> tuple[str, str]:
    """A label and the unit that it ends with, if that is a common one.

    >>> without_unit("Body mass (g)"), without_unit("Weight (at baseline)")
    (('Body mass', 'g'), ('Weight (at baseline)', ''))
    """
    found = _WITH_UNIT.fullmatch(label)
    return (found[1], found[2]) if found else (label, "")


def lowered(label: str) -> str:
    """A label within a sentence. A second capital or a possessive marks a name, which keeps its own.

    >>> lowered("Death by 1992"), lowered("BMI"), lowered("Apgar Score"), lowered("Crohn's disease")
    ('death by 1992', 'BMI', 'Apgar Score', "Crohn's disease")
    """
    lower = label[:1].lower() + label[1:]
    is_name = re.match(rf"\w\b|\w*[A-Z\d]|(?!{_PEOPLE})\w+['’]s\b|.*[ -][A-Z][a-z]", lower)
    return label if is_name else lower


def with_and_without(name: str) -> tuple[str, str] | None:
    """The rows where a column of 1 and 0, or yes and no, holds, and the others; if its name tells.

    >>> with_and_without("smoking"), with_and_without("current smoker")
    (('with smoking', 'without'), ('for current smokers', 'for the rest'))
    >>> with_and_without("married"), with_and_without("sex"), with_and_without("ethnicity")
    (('in the married group', 'in the rest'), None, None)
    """
    if _MEMBER.search(name.lower()):
        return f"for {name}s", "for the rest"
    if _STATE.search(name.lower()):
        return f"in the {name} group", "in the rest"
    if _THING.search(name) and not _CATEGORY.search(name.lower()):
        return f"with {'a ' if name.endswith(('plan', 'drug')) else ''}{name}", "without"
    return None


def reworded(node: Node, label: Label) -> str:
    parts = [f"({reworded(arg, label)})" if arg.bracketed else reworded(arg, label) for arg in node.args]
    if node.kind == "name":
        return _variable_name(node.value, label)
    if node.kind == "call":
        return f"{node.value}({', '.join(parts)})"
    if node.is_operator("^") and parts[1] in ("2", "3"):
        return parts[0] + {"2": "²", "3": "³"}[parts[1]]
    if node.kind == "operator" and len(parts) == 2:
        return ("^" if node.value == "^" else f" {node.value} ").join(parts)
    if node.kind == "keyword":
        return f"{node.value}={parts[0]}"
    return node.value + parts[0] if parts else node.text
