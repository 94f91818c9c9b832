"""Right answers to offer. They are guesses until compared, and SymPy is loaded only when one is wanted."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from linstat.core.errors import FormulaError
from linstat.design.language.expression import Node
from linstat.design.notation.trees import call, name, substituted
from linstat.verification.user.numeric.calculus import Parameter
from linstat.verification.user.numeric.evaluation import Namespace
from linstat.verification.user.numeric.shapes import UNNAMED_SIZE
from linstat.verification.user.problem import Problem, as_parameter

if TYPE_CHECKING:
    from linstat.verification.user.advice.forms import Forms
    from linstat.verification.user.advice.matrices import MatrixForms


def in_scalars(
    problem: Problem, scope: Namespace, ask: Callable[["Forms"], Iterable[Node]]
) -> Iterator[Node]:
    if not scope.has_matrices and scope.sample != UNNAMED_SIZE:
        from linstat.verification.user.advice.algebra import NotSymbolic
        from linstat.verification.user.advice.forms import Forms

        with suppress(NotSymbolic):
            yield from ask(Forms(problem, scope.observed, scope.sample or "n"))


def in_matrices(problem: Problem, scope: Namespace, ask: Callable[["MatrixForms"], Node]) -> Iterator[Node]:
    if scope.has_matrices:
        from linstat.verification.user.advice.algebra import NotSymbolic
        from linstat.verification.user.advice.matrices import MatrixForms

        with suppress(NotSymbolic, FormulaError):
            yield ask(MatrixForms(problem, scope))


def derivatives(problem: Problem, scope: Namespace, tree: Node) -> Iterator[Node]:
    """A `diff` tree, worked out."""
    body, *variables = tree.args
    parameters = list(filter(None, map(as_parameter, variables)))
    if len(parameters) == len(variables):
        yield from in_scalars(problem, scope, lambda forms: [forms.simplest(forms.symbolic(tree))])
        yield from in_matrices(problem, scope, lambda forms: forms.derivative(body, parameters))


def estimators(problem: Problem, scope: Namespace, loglik: Node, parameter: Parameter) -> Iterator[Node]:
    """The usual summaries of a sample, and the root of the score."""
    for word, declared in scope.declared.items():
        if declared.shape.is_vector and word not in problem.names:
            yield from (call(function, name(word)) for function in ("mean", "max", "min", "median"))
            yield call("max", call("abs", name(word)))
    hats = {word: name(f"{word}_hat") for word in problem.names}
    roots = (
        *in_scalars(problem, scope, lambda forms: forms.estimators(forms.symbolic(loglik), parameter)),
        *in_matrices(problem, scope, lambda forms: forms.solution(loglik, parameter)),
    )
    yield from (substituted(root, hats) for root in roots)


def is_proved(given: Node, right: Node) -> bool:
    """Whether SymPy reduces the difference of two scalar trees to zero."""
    from linstat.verification.user.advice.algebra import NotSymbolic, is_provably_zero, to_sympy

    with suppress(NotSymbolic):
        return is_provably_zero(to_sympy(given) - to_sympy(right))
    return False
