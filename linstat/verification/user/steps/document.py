"""A whole document becomes a script for each of its problems. Every line keeps its number."""

import re

from linstat.core.errors import DataError
from linstat.verification.user.steps.macros import document_body
from linstat.verification.user.steps.script import WrittenSteps, read_script

MOST_LINES = 200
_PROBLEM = re.compile(
    r"\W*(?:\\\w+\*?\W*)*(?:problem|question|exercise)\s*\d|\s*\\(?:begin\{(?:problem|exercise|question)\}|question\b)",
    re.IGNORECASE,
)
_HEADING = re.compile(r"\s*(?:\\(?:(?:sub)*section|paragraph|item)\b|\d+[.)]\s+[A-Z][a-z]+\s)")
_FUNCTION = re.compile(r"(?:\\?(?:log|ln)\s*)?(\\?\w+(?:\{\w+\})?)\s*(?:\\left)?\([^()]*\)$")
_MODELS = {"f", "L", "l", "ℓ", r"\ell", r"\mathcal{L}"}


def read_problems(text: str) -> list[WrittenSteps]:
    r"""One starts at a "Problem 2" that defines a function, or at any heading that redefines the likelihood.

    >>> [script.chains[0][0].line for script in read_problems("l(a) = a\nProblem 2\nl(b) = b")]
    [1, 3]
    """
    lines = document_body(text).splitlines()

    def between(start: int, end: int) -> WrittenSteps:
        return read_script("\n".join(lines[start:end]), first_line=start + 1)

    marks = [place for place, line in enumerate(lines) if _PROBLEM.match(line) or _HEADING.match(line)]
    starts, defined, opening = [0], _functions(between(0, marks[0])) if marks else set(), None
    for start, end in zip(marks, [*marks[1:], len(lines)], strict=False):
        part = between(start, end)
        opening = start if opening is None else opening
        if _PROBLEM.match(lines[start]):
            close = next((each for each in marks if each > start and _PROBLEM.match(lines[each])), len(lines))
            whole, opening = between(start, close), start
            is_new = bool(_functions(whole) or any(whole.settings.values()) or not defined)
        else:
            is_new = bool(_functions(part) & defined & _MODELS)
        if is_new:
            starts.append(opening)
            defined = set()
        defined |= _functions(part)
        if any(piece.relation == "=" for chain in part.chains for piece in chain):
            opening = None  # until then, headings and conditions lead in to what follows
    scripts = [between(start, end) for start, end in zip(starts, [*starts[1:], len(lines)], strict=True)]
    if sum(len(chain) for script in scripts for chain in script.chains) > MOST_LINES:
        raise DataError(f"The derivation has more than {MOST_LINES} steps, which is the limit. Split it.")
    if not scripts[0].chains:  # settings above the first problem hold for all
        for script in scripts[1:]:
            script.settings = {key: each + script.settings[key] for key, each in scripts[0].settings.items()}
    return scripts


def _functions(script: WrittenSteps) -> set[str]:
    """The names of those that start a chain, but for the information, which follows from a likelihood."""
    heads = (_FUNCTION.match(chain[0].text) for chain in script.chains if chain[1:])
    return {head[1] for head in heads if head} - {"I"}
