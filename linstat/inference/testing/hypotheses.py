"""Linear hypotheses written with the coefficients' names, as in "x = 2*z, g[b] = g[c]"."""

import re
from collections.abc import Collection

import numpy as np

from linstat.core.errors import DataError, FormulaError, suggestion
from linstat.core.types import Array
from linstat.design.language.expression import Node, parse_expression
from linstat.inference.estimate import Estimate
from linstat.inference.testing.restriction import Restriction


def restriction_from(estimate: Estimate, hypothesis: str) -> Restriction:
    """Read equations separated by commas. One with no equals sign is set to zero."""
    labels = estimate.labels
    equations = np.array([_equation(text, labels) for text in mark_names(hypothesis, labels).split(",")])
    weights, values = equations[:, :-1], -equations[:, -1]
    if not np.isfinite(equations).all() or not weights.any(axis=1).all():
        raise FormulaError(
            f"Each equation of {hypothesis!r} must involve a coefficient, with finite numbers."
        )
    require_estimates(estimate, weights, "test")
    kept: list[int] = []
    scaled = equations / np.maximum(np.abs(equations).max(axis=0), 1e-300)
    for row in range(len(equations)):
        if np.linalg.matrix_rank(scaled[[*kept, row], :-1]) > len(kept):
            kept.append(row)
        elif np.linalg.matrix_rank(scaled[[*kept, row]]) > len(kept):
            raise FormulaError(f"The equations of {hypothesis!r} contradict each other.")
    return Restriction.of(estimate.solution, weights[kept] @ estimate.contrasts, values[kept])


def require_estimates(estimate: Estimate, weights: Array, verb: str) -> None:
    """Coefficients that are confounded can still be tested in a combination that the data determine."""
    model, labels = estimate.solution.model, estimate.labels
    ties = model.diagonal(lambda basis: basis.dependencies[:, list(basis.arbitrary)])[estimate.places]
    used, confounded = weights.any(axis=0), ties.any(axis=1)
    if (aliased := used & ~estimate.known & ~confounded).any():
        raise DataError(
            f"{labels[int(aliased.argmax())]} is aliased, so it has no estimate to {verb}. Leave it out."
        )
    if (np.abs(weights @ ties) > 1e-8 * (np.abs(weights) @ np.abs(ties))).any():
        raise DataError(
            f"{labels[int((used & confounded).argmax())]} is confounded with other coefficients, so it has "
            f"no estimate to {verb}. Leave it out, or merge the levels that overlap."
        )


def mark_names(text: str, labels: list[str], functions: Collection[str] = ()) -> str:
    """Replace each label by a plain name, because labels such as I(x^2) and g[a, b] look like syntax."""
    spellings = {spelling: place for place, label in enumerate(labels) for spelling in (label, f"`{label}`")}
    spellings |= {
        label.replace("`", ""): place for place, label in enumerate(labels) if label.count("`") == 2
    }
    names = "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))
    known = re.compile(rf"(?<![\w.])(?:{names})(?![\w.\[(:])")
    rest = re.sub(
        r"(?<![\w.])(\w+)\(", lambda call: " " if call[1] in functions else call[0], known.sub(" ", text)
    )
    for word in re.findall(r"(?<![\w.])[^\W\d][^\s+*/=,]*|`[^`]*`", rest):
        word = word if "(" in word else word.rstrip(")")
        raise FormulaError(f"The fit has no coefficient {word!r}. {suggestion(word.strip('`'), labels)}")
    return known.sub(lambda match: f" b{spellings[match[0]]} ", text)


def unmarked(text: str, labels: list[str]) -> str:
    """A part of a marked text, as it was written."""
    return re.sub(r" b(\d+) ", lambda match: labels[int(match[1])], text).strip()


def _equation(text: str, labels: list[str]) -> Array:
    """Left side less right side: a weight a coefficient, then the constant."""
    sides = re.split("==?", text)
    try:
        if len(sides) <= 2:
            left, right = (_linear(parse_expression(side), len(labels)) for side in [*sides, "0"][:2])
            return left - right
    except FormulaError:
        pass  # its message would show the marked names
    written = unmarked(text, labels)
    raise FormulaError(f'{written!r} is not a linear equation in the coefficients, such as "a = 2*b + 1".')


def _linear(node: Node, size: int) -> Array:
    form = np.zeros(size + 1)
    if node.kind == "number":
        form[-1] = node.number
        return form
    if node.kind == "name":
        form[int(node.value[1:])] = 1
        return form
    if node.is_operator("+", "-", "*", "/"):
        left, right = [form, *(_linear(part, size) for part in node.args)][-2:]
        if node.value in "+-":
            return left + right if node.value == "+" else left - right
        if not right[:-1].any() and (node.value == "*" or right[-1]):
            return left * right[-1] if node.value == "*" else left / right[-1]
        if not left[:-1].any() and node.value == "*":
            return right * left[-1]
    raise node.error("not linear")
