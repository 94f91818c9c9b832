"""The text of a derivation becomes chains of expressions, with the prose and the LaTeX layout left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from linstat.design.notation.conditions import clauses
from linstat.design.notation.vocabulary import FUNCTIONS, GREEK

_SETTINGS = {"assume": "assume", "assuming": "assume", "shapes": "shapes", "where": "where", "wrt": "wrt"}
_SETTINGS |= {"parameter": "wrt", "parameters": "wrt"}
_SETTING = re.compile(rf"\s*({'|'.join(_SETTINGS)})\b\s*:?(.*)", re.IGNORECASE)
_RELATIONS = {
    "=": r"==|:=|=|≡|\\equiv|\\coloneqq|\\triangleq",
    "<=": r"<=|≤|\\leq?|\\preceq",
    ">=": r">=|≥|\\geq?|\\succeq",
    "<": r"<|≺|\\lt|\\prec",
    ">": r">|≻|\\gt|\\succ",
    "∝": r"∝|\\propto",
    "≈": r"≈|\\approx|\\simeq",
}
_RELATION = re.compile("|".join(rf"({pattern})(?!(?<=[a-z])[a-zA-Z])" for pattern in _RELATIONS.values()))
_LAYOUT = re.compile(
    r"""\#.*|(?<![*n\\])%(?!\*%|in%).*|\\begin\{(?:enumerate|problem|exercise|question)\}(?:\[[^]]*\]|\{[^}]*\})?
    |\\(?:begin|end|label|tag|(?:sub)*section|paragraph|[vh]space|documentclass|usepackage)\*?\{[^}]*\}
    |\$\$|(?<!\\)\\[\[\]]|&|```\w*|\\(?:item|question|part)\b(?:\[[^]]*\])?|(?<=\\\\)\[\d[^]]*\]
    |\\(?:notag|nonumber|maketitle|noindent|newpage|clearpage|(?:small|med|big)skip|hfill|qed|qedhere|par)\b
    |\\(?:textbf|textit|emph)\{[^}]{3,}\}
    |\\(?:inter)?text\{(?:[^}]*\s[^}]*|so|thus|hence|set|and)\}
    |\s\((?:[a-zA-Z][a-z]*\s)*(?:by|rule|since|as|of|to|the)\s[a-zA-Z\s]*\)\s*$|\s\(\d+\)\s*$""",
    re.VERBOSE,
)
_DOTS = r"(?:\\[lc]?dots|\.\.\.|…)"
_SUPPORT = re.compile(
    rf"""(?:^|(?<=[$,;:])|\\q?quad|\\[(\ ]|\b(?:for|with|where|and|[Ll]et))\s*(\\?[^\W\d_]+)(?:_i)?\s*
    (?:(?:\\in\b|∈|\bin\b)\s*(?:\\left)?(\\?\{{[^{{}}]*\}}|[(\[][^()\[\]]*,[^()\[\]]*[)\]]
        |(?:\\mathbb\s*\{{?[RNZ]\}}?|[ℝℕℤ])\s*(?:[_^](?:\{{[^{{}}]*\}}|\S))?)
    |=\s*(-?\d+(?:\.\d+)?(?:,\s*-?\d+(?:\.\d+)?)+(?:,\s*{_DOTS}(?:,\s*\w\b)?)?)(?=\s*(?:$|[$,;]|\.(?!\d)|\\[\\)q]|and\b)))""",
    re.VERBOSE,
)
"""As in p ∈ (0, 1) and x = 0, 1, 2, ..."""
_ENTRIES = r"([a-zA-Z])_\{{?1\}}?\s*{0}\s*(?:\1_\{{?2\}}?\s*{0}\s*)?{1}\s*{0}\s*\1_(?:n|\{{n\}})"
_REWRITTEN = {
    r"\\(?:overset|stackrel)\{(?:[^{}]|\{[^{}]*\})*\}\{=\}": "=",
    r"\\(?:text|mbox)\{\s*(?:for(?: all)?|if|when|where|with|and)\s*\}": r"\\qquad ",
    _ENTRIES.format(r"\+", _DOTS): r"{\\sum \1_i}",
    _ENTRIES.format(",", _DOTS): r"\1",
    r"\\(?:under|over)brace(\{(?:[^{}]|\{[^{}]*\})*\})\s*[_^](?:\{(?:[^{}]|\{[^{}]*\})*\}|\w)": r"\1",
    r"-\s*\\infty\s*<\s*\\?\w+\s*<\s*\+?\\infty|<\s*\+?\\infty|H_\{?[01aA]\}?\s*:[^$]*|\ufeff": "",
}
"""Other ways to write a thing, and what claims nothing: an infinite bound, or a hypothesis."""
_BESIDE = re.compile(r"\s(?:and|for|if|when|where|with)\s|\\qquad|\\quad(?!\s*\+)")
_NAME = r"\s*\\?[^\W\d]+\s*"
_SHARED_BOUND = re.compile(rf"((?:{_NAME},)+{_NAME})(>\s*0)")
"""As in a, b > 0."""
_ARROW = re.compile(
    r"<?=+>|<?-+>|[⇒⟹⇔⟺→∴]|\\(?:Rightarrow|Longrightarrow|Leftrightarrow|implies|iff|therefore|to)\b"
)
_OPENING = re.compile(
    r"""^\s*(?:\(?\d+[.)]\s+(?=\D))?(?:[A-Za-z][\w\s,'-]*:(?!=)
    |[A-Za-z\s,'-]*\b(?:so|hence|thus|therefore|then|let|set|setting|solve|solving|gives?|giving|yields?|get|have
        |is|are|and|that|obtain|find|finally|now|define)\b,?(?=\s))?""",
    re.VERBOSE | re.IGNORECASE,
)
_VARIABLE = (
    rf"\s*(?:[\\({{]|[^\x00-\x7f]|(?:{'|'.join(GREEK.values())}|[A-Za-z])(?![A-Za-z])|[A-Za-z]d[A-Za-z]\b)"
)
_D = r"(?:\\mathrm\{d\}|\\text\{d\}|d)"
_DERIVATIVE = re.compile(
    rf"""(?<![\w\\])(?P<top>{_D})(?P<body>(?:\^?2|²|\^\{{2\}})?(?:\s*(?:log\s*|ln\s*)?(?:[^\W_]{{1,8}}(?:_\w)?(?:\([^()]*\))?|\(.*?\)))?\s*/\s*\(?)
        (?P<under>{_D}(?={_VARIABLE})\s*[^\s()]*(?:\([^()]*\)\S*)?(?:\s{_D}(?={_VARIABLE})\s*\S*)?)
    |(?<=frac\{{)(?P<frac_top>{_D})(?P<frac_body>(?!_)(?:[^{{}}]|\{{[^{{}}]*\}})*\}}\s*\{{)(?P<frac_under>{_D}(?={_VARIABLE})(?:[^{{}}]|\{{[^{{}}]*\}})*)""",
    re.VERBOSE,
)


class ScriptPiece(NamedTuple):
    line: int
    relation: str
    """To the piece before it; "" for the first of a chain."""
    text: str


@dataclass
class WrittenSteps:
    settings: dict[str, str] = field(default_factory=lambda: dict.fromkeys(_SETTINGS.values(), ""))
    chains: list[list[ScriptPiece]] = field(default_factory=list)
    supports: dict[str, str] = field(default_factory=dict)
    """The conditions on each name that is said to lie in a set."""
    prose: list[int] = field(default_factory=list)
    """The lines that were taken for words, and not read."""


def read_script(text: str, first_line: int = 1) -> WrittenSteps:
    r"""
    >>> [[piece.text for piece in chain] for chain in read_script("So l = a\n = b => dl/da = 1").chains]
    [['l', 'a', 'b'], ['∂l/∂a', '1']]
    """
    script = WrittenSteps()
    for number, line in enumerate(text.splitlines(), first_line):
        for pattern, replacement in _REWRITTEN.items():
            line = re.sub(pattern, replacement, line)
        line = _LAYOUT.sub(" ", line)
        if (setting := _SETTING.match(line)) and (":" in line or _RELATION.search(line)):
            script.settings[_SETTINGS[setting[1].lower()]] += f"{setting[2].strip().rstrip('.')}\n"
            continue
        statements = list(_statements(_SUPPORT.sub(partial(_without_support, script.supports), line)))
        if not statements and re.search(r"\w", line):
            script.prose.append(number)
        for statement in statements:
            _add(script.chains, number, _DERIVATIVE.sub(_with_partials, statement))
    return script


def _without_support(supports: dict[str, str], match: re.Match[str]) -> str:
    """It is noted and taken out, unless it stands within brackets, as an indicator's does."""
    before = re.split(r"\$|\\[()]", match.string[: match.start(1)])[-1]
    if sum(map(before.count, "([{")) > sum(map(before.count, ")]}")):
        return match[0]
    if match[2] or re.match(r"(?:0,\s*1|-1,\s*1|1,\s*2)\b(?!\.)", match[3]):  # any other list is of data
        supports[match[1].lstrip("\\")] = rf"{match[1]} \in {match[2] or f'{{{match[3]}}}'}"
    return r"\(" if match[0].startswith(r"\(") else " "


def _statements(line: str) -> Iterator[str]:
    """The mathematics of a line. In a sentence, that stands between dollar signs and has a relation."""
    stretches = re.split(r"\$|\\[()]", line)
    if len(stretches) > 2 and re.search(r"[A-Za-z]{2}", " ".join(stretches[::2])):
        maths = [
            each
            for each in stretches[1::2]
            if _RELATION.search(each) and not re.search(r"dots|\.\.\.", each.partition("=")[2])
        ]
    else:
        maths = " ".join(stretches).split("\\\\")
    for part in (part for each in maths for part in _ARROW.split(each)):
        part = re.sub(r"(?:[\s.,;]|\\q?quad|\\[,; ])+$", "", _OPENING.sub("", part)).strip()
        several = clauses(_BESIDE.sub(",", part), ",;")
        if shared := _SHARED_BOUND.fullmatch(part):
            yield from (f"{word} {shared[2]}" for word in shared[1].split(","))
        elif len(several) > 1 and all(_RELATION.search(each) for each in several):
            yield from (_OPENING.sub("", each) for each in several)
        elif re.sub(r"\\q?quad|\\[,;]|\s", "", part) and not _is_prose(part):
            yield part


def _is_prose(text: str) -> bool:
    if _RELATION.search(text):
        return False
    words = re.findall(r"(?<![\\\w])[A-Za-z]{3,}(?![\w(])", text)
    plain = [
        word
        for word in words
        if word not in {*FUNCTIONS, *GREEK.values()} and not word.endswith(("bar", "hat"))
    ]
    return (
        bool(re.search(r"~|\\sim", text)) or len(plain) > 1 or bool(plain and not re.search(r"[*/^+(]", text))
    )


def _with_partials(match: re.Match[str]) -> str:
    """The d of a derivative becomes ∂, which no name can be mistaken for."""
    under = re.sub(rf"(?<![\\A-Za-z]){_D}(?={_VARIABLE})", "∂", match["under"] or match["frac_under"])
    under = re.sub(rf"(∂(?:{'|'.join(GREEK.values())}|[^\W\d_]))d(?={_VARIABLE})", r"\1∂", under)
    return f"∂{match['body'] or match['frac_body']}{under}"


def _add(chains: list[list[ScriptPiece]], line: int, statement: str) -> None:
    """A line that starts with a relation or a sign goes on from the one before. So does a bare expression."""
    pieces, start, relation, depth = [], 0, "", 0
    for match in re.finditer(rf"{_RELATION.pattern}|[(\[{{]|[)\]}}]", statement):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if match.lastindex and not depth:
            pieces.append(ScriptPiece(line, relation, statement[start : match.start()].strip()))
            start, relation = match.end(), list(_RELATIONS)[match.lastindex - 1]
    pieces.append(ScriptPiece(line, relation, statement[start:].strip()))
    first, *rest = pieces
    last = chains[-1][-1] if chains else None
    is_blank = not re.sub(r"\\q?quad|\\[,;]|[{}\s]", "", first.text)
    is_indented_sum = (
        last is not None
        and last.relation
        and not rest
        and re.sub(r"^(\\q?quad|\s)+", "", first.text)[:1] in "+-"
    )
    if last is None or (rest and not is_blank and last.text):
        chains.append(pieces)
    elif is_blank:
        chains[-1] += rest
    elif not last.text or last.text[-1] in "+-*" or is_indented_sum:
        chains[-1][-1:] = [
            last._replace(text=f"{last.text} {first.text}", line=last.line if last.text else line),
            *rest,
        ]
    elif all(piece.line != last.line for piece in chains[-1][:-1]):
        chains[-1].append(first._replace(relation="="))
    else:
        chains.append(pieces)
