"""A finding's message or a fit's note, with the names that the report's tables use."""

import re
from typing import TYPE_CHECKING, Any

from linstat.core.errors import listing
from linstat.reporting.prose.naming import without_unit

if TYPE_CHECKING:
    from linstat.reporting.study import Study


def glossed(study: "Study[Any]", message: str) -> str:
    """A name such as `rows` may be a word of the prose, so it stays, and its label follows the message."""
    design = study.fit.design
    columns = dict.fromkeys([*design.response.variables, *design.variables])
    known = [*columns, *(name for part in design.parts for name in part.names)]
    known += [term.label for term in design.terms]
    if present := sorted({name for name in known if name in message}, key=len, reverse=True):
        # One that touches an operator is part of a formula, and is left for the reader to type.
        names = "|".join(map(re.escape, present))
        pattern = rf"(?<![\w`^*:])(?<!\w\()(?:(\w+):)??({names})(?![\w`^*\[]|:\w)"
        message = re.sub(pattern, lambda found: _spoken(study, found), message)
    unquoted = re.sub("“.*?”", "", message)
    meanings = [
        f"{name} is “{study.label(name)}”"
        for name in columns
        if _may_be_a_word(name)
        and name.casefold() not in study.label(name).casefold().split()
        and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", unquoted)
    ]
    message = re.sub(r"(?<=[ (])-(?=\d)", "−", message)
    return f"{message} Here {listing(meanings)}." if meanings else message


def _may_be_a_word(name: str) -> bool:
    return name.isalpha() and (name[1:] == name[1:].lower() or len(name) <= 4)


def _spoken(study: "Study[Any]", found: re.Match[str]) -> str:
    """A name, which may follow its class or its part, as in "Gentoo:mass_g"."""
    group, name = found.groups()
    if group in study.fit.design.variables or (_may_be_a_word(name) and not group):
        return found[0]
    text = study.phrase(name)
    if "[" in name and text != name:
        text = f"“{study.term(name)}”"
    elif not found.start() or found.string.endswith(". ", 0, found.start()):
        text = without_unit(study.term(name))[0]
    return f"{text} ({group})" if group else text
