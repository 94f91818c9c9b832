"""The forms in which claims are handed in: text with commas, lists, matrices, and Python functions."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from linstat.core.errors import DataError, listing, suggestion
from linstat.design.language.expression import Node
from linstat.design.notation.conditions import clauses
from linstat.design.notation.trees import call, number, operation
from linstat.verification.user.numeric.arithmetic import Assignment, TooLarge, as_floats
from linstat.verification.user.problem import Problem, as_parameter, is_sympy, without_hat

_MATRIX = re.compile(r"\s*\$*\s*(-?)\s*\\begin\{[pbB]?matrix\}(.*)\\end\{[pbB]?matrix\}\s*\$*\s*", re.DOTALL)


def is_function(given: Any) -> bool:
    return callable(given) and not is_sympy(given)


def _entries(given: Any) -> list[Any]:
    """Of a list, or of text such as "a, b", "[a, b]" or "c(a, b)"."""
    if not isinstance(given, str):
        is_listed = isinstance(given, Iterable) and not hasattr(given, "is_MatrixExpr")
        return list(given) if is_listed or (hasattr(given, "tolist") and np.ndim(given)) else [given]
    if matrix := _MATRIX.fullmatch(given):
        return [
            f"-({each})" if matrix[1] else each for each in re.split(r"\\\\|&", matrix[2]) if each.strip()
        ]
    parts = clauses(given)
    wrapped = re.fullmatch(r"c?[(\[](.*)[)\]]'?", parts[0], re.DOTALL) if len(parts) == 1 else None
    inner = clauses(wrapped[1]) if wrapped and len(clauses(f"({wrapped[1]})", ")]")) == 1 else []
    return inner if len(inner) > 1 else parts


def sides(entry: Any) -> tuple[str, Any]:
    """An entry may start with its name, as in "mu_hat = mean(x)"."""
    parts = clauses(entry, "=") if isinstance(entry, str) else []
    return (parts[0], parts[-1]) if len(parts) == 2 and parts[0][-1] not in "<>!" else ("", entry)


def one_each(problem: Problem, option: str, given: Any) -> list[Node]:
    """An expression for each parameter, in their order or under their names."""
    pairs = list(given.items()) if isinstance(given, Mapping) else list(map(sides, _entries(given)))
    if len(pairs) != len(problem.parameters):
        raise DataError(
            f"{option} has {len(pairs)} {'entry' if len(pairs) == 1 else 'entries'}, and needs one "
            f"for each of "
            f"{listing(problem.parameters)}."
        )
    trees = [problem.parse(entry) for _, entry in pairs]
    if not all(label for label, _ in pairs) or not (option == "mle" or isinstance(given, Mapping)):
        return trees
    found = {}
    for (label, _), tree in zip(pairs, trees, strict=True):
        named = as_parameter(problem.parse(label))
        word = without_hat(named.name) if named else str(label)
        if named is None or word not in problem.names or word in found:
            raise DataError(
                f"{option} names {word!r}, and takes each parameter once. {suggestion(word, problem.names)}"
            )
        squared = problem.parameters[problem.names.index(word)].squared
        if option == "mle" and named.squared != squared and not (isinstance(given, Mapping) and squared):
            tree = operation("^", tree, number(2)) if squared else call("sqrt", tree)
        found[word] = tree
    return [found[word] for word in problem.names]


def cells(problem: Problem, option: str, given: Any) -> list[tuple[int, int, Node]]:
    """The row, column and expression of each entry of a square or a triangle."""
    size = len(problem.parameters)
    if isinstance(given, str) and (matrix := _MATRIX.fullmatch(given)):
        rows = [
            _entries(rf"{matrix[1]}\begin{{matrix}}{row}\end{{matrix}}")
            for row in matrix[2].split("\\\\")
            if row.strip()
        ]
    elif isinstance(given, str):
        inner = re.fullmatch(r"\s*\[(\s*\[.*\]\s*|[^\[\]]*;.*)\]\s*", given, re.DOTALL)
        lines = (
            clauses(inner[1], "," if inner[1].lstrip()[0] == "[" else ";") if inner else clauses(given, ";\n")
        )
        rows = [_entries(line) for line in lines]
    else:
        rows = [
            _entries(row)
            for row in (given.tolist() if hasattr(given, "tolist") and np.ndim(given) else _entries(given))
        ]
    lengths, rising = [len(row) for row in rows], list(range(1, size + 1))
    if lengths not in ([size] * size, rising, rising[::-1]):
        raise DataError(
            f"{option} needs {size} {'row' if size == 1 else 'rows'} of {size}, or one triangle of "
            f"them, but its "
            f"rows have {', '.join(map(str, lengths)) or 'no'} entries. Put commas within a row, and "
            f"; between rows."
        )
    is_upper = lengths == rising[::-1]
    return [
        (i, i + j if is_upper else j, problem.parse(sides(entry)[1]))
        for i, row in enumerate(rows)
        for j, entry in enumerate(row)
    ]


def called(
    function: Callable[..., Any], option: str, names: Iterable[str]
) -> Callable[[Assignment], np.ndarray]:
    """A user's function at a point, as flat floats. Its arguments are taken by name; lambda_ is lambda."""
    known = list(names)
    wanted: dict[str, str] = {}
    for argument in inspect.signature(function).parameters.values():
        word = argument.name if argument.name in known else argument.name.removesuffix("_")
        if argument.kind == argument.VAR_KEYWORD:
            wanted |= {each: each for each in known if each not in wanted.values()}
        elif word in known:
            wanted[argument.name] = word
        elif argument.default is argument.empty:
            raise DataError(
                f"The {option} function takes {word!r}, which the log-density lacks. "
                f"{suggestion(word, known)}"
            )

    def native(value: Any) -> Any:
        array = as_floats(value)
        return float(array) if not array.ndim else array.ravel() if array.shape[1] == 1 else array

    def run(point: Assignment) -> np.ndarray:
        try:
            with np.errstate(all="ignore"):
                result = function(**{argument: native(point[word]) for argument, word in wanted.items()})
        except (OverflowError, ZeroDivisionError) as error:
            raise TooLarge from error
        parts = result if isinstance(result, list | tuple) else [result]
        flat = np.concatenate([np.ravel(np.asarray(part, float), order="F") for part in parts])
        if not np.isfinite(flat).all():
            raise TooLarge
        return flat

    return run
