"""What the user wrote: a formula for each parameter, and a log-density whose other names are columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from linstat.core.errors import DataError, FormulaError, listing, suggestion
from linstat.data.table import DataTable
from linstat.design.language.expression import COMPARISONS, Node, parse
from linstat.design.language.tokens import quote
from linstat.design.notation.conditions import clauses
from linstat.design.notation.grammar import parse as parse_notation
from linstat.design.notation.trees import is_call, names_in
from linstat.design.notation.vocabulary import ELEMENTWISE, FUNCTIONS, GREEK
from linstat.likelihood.row import Part
from linstat.likelihood.typed.function import INVERSE_LINKS, LogDensity, read

MOST_PARAMETERS = 12
"""A row's information has a cell for each pair."""
_EXAMPLE = '"mu ~ x; log(sigma) ~ 1"'


@dataclass(frozen=True)
class Statement:
    density: LogDensity
    sides: tuple[str, ...]
    """The right side of each parameter's formula."""
    responses: tuple[str, ...]
    """The columns that may be the response, the likeliest first."""

    def with_response(self, response: str) -> "Statement":
        columns = tuple(dict.fromkeys([response, *self.density.columns]))
        return replace(self, density=replace(self.density, columns=columns))

    @property
    def formulas(self) -> list[str]:
        """As any other model would be given them. A dot leaves out the density's own columns."""
        response, *measured = map(quote, self.density.columns)

        def right(side: str) -> str:
            has_dot = any(node.kind == "dot" for node in parse(f"y ~ {side}").walk())
            return " - ".join([side, *measured]) if has_dot else side

        return [f"{response} ~ {right(side)}" for side in self.sides]


def read_statement(
    formula: str, table: DataTable, logdensity: str, where: str | None = None, response: str | None = None
) -> Statement:
    """Raises an error that says what to write instead."""
    for option, text in {"The formula": formula, "logdensity": logdensity, "where": where or ""}.items():
        if not isinstance(text, str):
            raise FormulaError(f"{option} is given as text, not as a {type(text).__name__}.")
    parts, sides = read_formulas(formula)
    parameters, written = [part.name for part in parts], f"{logdensity} {where}"
    if '"' in logdensity or re.search(r"=\s*'", logdensity):
        raise FormulaError("A log-density holds no text. Make the comparison a column of 0 and 1 first.")
    # A column called exp or t does not hide the function.
    called = FUNCTIONS & set(re.findall(r"(\w+)\s*\(", written))
    reading = read(logdensity, where or "", [*parameters, *(n for n in table.names if n not in called)])
    require_of_one_row(reading.tree)
    names = names_in(reading.tree)
    is_short = set(names) - {*parameters, *table.names}
    if is_short and (column := next((name for name in parameters if name in table.names), None)):
        raise FormulaError(
            f"{column} is a column, but the left of each formula is a parameter, such as {min(is_short)}. "
            f"The response is named in the log-density, as in {_EXAMPLE} for dnorm(y, mu, sigma)."
        )
    for name in parameters:
        if name not in names:
            hint = f" {suggestion(name, names)}" if names else ""
            raise FormulaError(f"{name} has a formula, but is not a name in the log-density.{hint}")
    columns = [name for name in names if name not in parameters]
    for name in columns:
        if name not in table.names:
            raise FormulaError(
                f"The log-density uses {name!r}, which is neither a parameter nor a column. If it is a "
                f'parameter, give it a formula, as in "{formula.strip(" ;")}; {name} ~ 1". '
                f"Otherwise: {table.unknown(name)}"
            )
    if not columns:
        raise FormulaError(
            "The log-density uses no column, so the data say nothing of it. The response is named there, "
            f"and the left of each formula is a parameter, as in {_EXAMPLE} for dnorm(y, mu, sigma)."
        )
    if response is not None and response not in columns:
        raise DataError(f"response must be a column of the log-density. {suggestion(str(response), columns)}")
    outcomes = [name for name in names_in(*reading.outcomes) if name in columns]
    ranked = tuple(
        sorted(dict.fromkeys([*outcomes, *columns]), key=lambda name: name not in (*outcomes, "y"))
    )
    predictors = names_in(*(parse(f"1 ~ {side}") for side in sides))
    responses = (
        (response,) if response else tuple(name for name in ranked if name not in predictors) or ranked
    )
    density = LogDensity(logdensity.strip(), where or "", parts, tuple(columns))
    return Statement(density, sides, responses).with_response(responses[0])


def read_formulas(formula: str) -> tuple[tuple[Part, ...], tuple[str, ...]]:
    """Each parameter with its link, and the right side of its formula.

    >>> parts, sides = read_formulas("mu ~ x + z; log(sigma) ~ 1")
    >>> [part[:2] for part in parts], sides
    ([('mu', 'identity'), ('sigma', 'log')], ('x + z', '1'))
    """
    parts, sides = [], []
    for clause in clauses(formula, ";" if ";" in formula or formula.count("~") == 1 else "\n"):
        left, _, right = (piece.strip() for piece in clause.partition("~"))
        if not left or not right or "~" in right:
            raise FormulaError(f"Give each parameter a formula, with ; between them, as in {_EXAMPLE}.")
        parts.append(_parameter(left))
        sides.append(right)
    names = [part.name for part in parts]
    if not 1 <= len(names) <= MOST_PARAMETERS:
        raise FormulaError(f"There are {len(names)} formulas, and there may be from 1 to {MOST_PARAMETERS}.")
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise FormulaError(f"There is more than one formula for {listing(twice)}. Keep one.")
    return tuple(parts), tuple(sides)


def written_formulas(parts: Sequence[Part], sides: Sequence[str]) -> list[str]:
    """What `read_formulas` reads."""
    return [f"{part.linked} ~ {side}" for part, side in zip(parts, sides, strict=True)]


def _parameter(left: str) -> Part:
    found = re.fullmatch(r"(?:(\w+)\s*\(\s*([^()]+?)\s*\)|([^()]+))", left)
    link, word = (found[1] or "identity", found[2] or found[3]) if found else ("", "")
    if link not in ("identity", *INVERSE_LINKS) or not re.fullmatch(r"\\?[^\W\d][\w.{}]*", word):
        raise FormulaError(
            f"{left!r} cannot be the left of a formula. That is a parameter's name, alone or inside "
            f"{listing(INVERSE_LINKS, 'or')}, as in {_EXAMPLE}."
        )
    is_spelt_out = word[0] != "\\" and word[0] not in {*GREEK, "µ"}
    return Part(word if is_spelt_out else parse_notation(word).value, link)


def require_of_one_row(tree: Node) -> None:
    """Refuse sums over the sample, and matrices."""
    for node in tree.walk():
        is_extreme = is_call(node, "max", "min") and len(node.args) > 1
        is_known = is_call(node, *ELEMENTWISE, "pi", "support", "whole") or is_extreme
        is_arithmetic = node.is_operator("+", "-", "*", "/", "^", "=", *COMPARISONS)
        if node.kind not in ("name", "number") and not (is_known or is_arithmetic):
            raise node.error(
                f"{node.value} has no meaning in one row. Give the log-density of a single observation, in "
                "numbers: linstat sums it over the rows, and the formulas supply the linear predictors."
            )
