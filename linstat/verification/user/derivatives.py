"""Checking the score, Hessian, information and estimator that the user worked out for a log-density."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from linstat.core.errors import DataError, listing, read_count
from linstat.design.language.expression import Node
from linstat.design.notation.trees import call, operation
from linstat.verification.check import Check
from linstat.verification.user.advice import answers
from linstat.verification.user.claims import called, cells, is_function, one_each, sides
from linstat.verification.user.comparison import ValueComparison
from linstat.verification.user.estimator import check_estimators
from linstat.verification.user.information import Information
from linstat.verification.user.likelihood import Likelihood, read_density, require_real
from linstat.verification.user.marked import Marked, Reading
from linstat.verification.user.numeric import calculus
from linstat.verification.user.numeric.arithmetic import Assignment
from linstat.verification.user.numeric.calculus import Parameter
from linstat.verification.user.numeric.operations import Evaluator
from linstat.verification.user.numeric.shapes import SCALAR
from linstat.verification.user.problem import MOST_PARAMETERS, Problem, as_tree, is_sympy

POINTS = 24
ARRAY_POINTS = 6
"""Each point of a vector or a matrix tries many numbers at once."""


@np.errstate(all="ignore")
def check_derivation(
    logdensity: Any,
    wrt: Any,
    *,
    score: Any = None,
    hessian: Any = None,
    information: Any = None,
    mle: Any = None,
    shapes: str | Mapping[str, Any] | None = None,
    where: str | Mapping[str, str] | None = None,
    assume: str | None = None,
    seed: int = 0,
) -> Marked:
    """Check what you derived from a log-density. Each expression is plain text, LaTeX or SymPy's.

    Args:
        logdensity: One observation's, as in "y*log(mu) - mu"; with `shapes` or a sum, the whole sample's.
        wrt: The parameters, as a list or with commas between them. One may be a square, as "sigma^2".
        score: The first derivatives, in the same order and form; or a function of the density's names.
        hessian: The second derivatives, as rows: a list of lists, or text with ";" between rows.
            One triangle is enough. It may be a function too.
        information: The Fisher information, in the Hessian's form.
        mle: The estimators, in which `n`, `sum` and `mean` run over the sample.
        shapes: As in "X: n x p, y: n, b: p, S: n x n positive definite". Other names are numbers.
        where: Definitions, as in "p = expit(X*b)".
        assume: Where the result need hold, as in "sigma > 0, 0 < p < 1, y in {0, 1}". By default it is
            wherever the log-density is real.
        seed: For the random points.

    >>> right, wrong, best = check_derivation(
    ...     "y*log(mu) - mu", "mu", score="(y - mu)/mu", hessian="y/mu^2", mle="mean(y)"
    ... )
    >>> right.status, right.against, best.status
    ('agrees', 'symbolically', 'agrees')
    >>> print(wrong.reason)
    It should be -y/mu^2. Yours has the opposite sign.
    """
    if all(claim is None for claim in (score, hessian, information, mle)):
        raise DataError("There is nothing to check. Give the score, the hessian, the information or the mle.")
    if is_function(information) or is_function(mle):
        raise DataError("A function may stand for the score or the hessian only.")
    read_count("seed", seed, 0)
    logdensity = sides(logdensity)[1]
    problem = _problem(logdensity, wrt, shapes, where, assume)
    density = read_density(problem, logdensity)
    marking = _Marking(problem, density, seed)
    if score is not None:
        marking.derivatives("Score", score)
    if hessian is not None:
        marking.derivatives("Hessian", hessian)
    if information is not None:
        marking.information(information)
    if mle is not None:
        marking.estimators(mle)
    reading = [Reading.of("log-density", density), *dict.fromkeys(marking.setting), *marking.claims]
    return Marked(marking.checks, reading, marking.notes)


def _problem(logdensity: Any, wrt: Any, shapes: Any, where: Any, assume: Any) -> Problem:
    if isinstance(where, Mapping):
        where = ", ".join(f"{word} = {body}" for word, body in where.items())
    if not isinstance(logdensity, str) and not is_sympy(logdensity):
        raise DataError('logdensity is text, as in "y*log(mu) - mu", or a SymPy expression.')
    if not all(isinstance(text, str | None) for text in (where, assume)) or not isinstance(
        shapes, str | Mapping | None
    ):
        raise DataError('shapes, where and assume are text, as in "y: n", "p = expit(x)" and "mu > 0".')
    if is_sympy(logdensity):
        from linstat.verification.user.advice.conversion import stated_assumptions, stated_shapes

        if not isinstance(shapes, Mapping):
            shapes = f"{stated_shapes(logdensity)}, {shapes or ''}"
        assume = f"{stated_assumptions(logdensity)}, {assume or ''}"
    texts = [logdensity] if isinstance(logdensity, str) else []
    problem = Problem.read(texts, wrt, shapes, where or "", assume or "")
    if not problem.parameters:
        raise DataError(f"wrt takes from 1 to {MOST_PARAMETERS} parameters, each named once.")
    return problem


class _Marking:
    """The checks of one call, as they are made."""

    def __init__(self, problem: Problem, density: Node, seed: int) -> None:
        self.problem, self.density, self.seed = problem, density, seed
        self.checks: list[Check] = []
        self.setting: list[Reading] = []
        self.claims: list[Reading] = []
        self.notes: list[str] = []

    def _likelihood(
        self, titles: Sequence[str], trees: Sequence[Node], estimating: bool = False
    ) -> Likelihood:
        likelihood = Likelihood(self.problem, self.density, trees, self.seed, estimating)
        for tree in likelihood.claims:
            require_real(tree, likelihood.scope)
        self.setting += likelihood.reading()
        self.claims += [Reading.of(t[0].lower() + t[1:], tree) for t, tree in zip(titles, trees, strict=True)]
        return likelihood

    def _title(self, kind: str, places: Sequence[int]) -> str:
        return f"{kind} in {listing(dict.fromkeys(self.problem.parameters[place] for place in places))}"

    def derivatives(self, kind: str, given: Any) -> None:
        if is_function(given):
            self.checks.append(_check_function(self._likelihood([], []), kind, given))
            return
        claims: list[tuple[tuple[int, ...], Node]]
        if kind == "Score":
            claims = [((i,), tree) for i, tree in enumerate(one_each(self.problem, "score", given))]
        else:
            claims = [((i, j), tree) for i, j, tree in cells(self.problem, "hessian", given)]
        titles = [self._title(kind, places) for places, _ in claims]
        likelihood = self._likelihood(titles, [tree for _, tree in claims])
        points = likelihood.points(POINTS if likelihood.is_of_one else ARRAY_POINTS)
        for title, (places, tree) in zip(titles, claims, strict=True):
            variables = [self.problem.parameters[place] for place in places]
            self.checks.append(_check_derivative(likelihood, title, variables, tree, points))

    def information(self, given: Any) -> None:
        claims = cells(self.problem, "information", given)
        titles = [self._title("Information", cell[:2]) for cell in claims]
        information = Information(self._likelihood(titles, [tree for *_, tree in claims]))
        checks = [information.check(title, cell) for title, cell in zip(titles, claims, strict=True)]
        if information.outcomes:
            whose = "one observation's" if information.likelihood.is_of_one else "the sample's"
            self.setting.append(
                Reading("information", f"{whose}, as an expectation over {listing(information.outcomes)}")
            )
        if all(check.status == "agrees" for check in checks):
            self.notes.append(information.variance(claims))
            checks[-1] = replace(checks[-1], reason=f"{checks[-1].reason} {self.notes[-1]}")
        self.checks += checks

    def estimators(self, given: Any) -> None:
        trees = one_each(self.problem, "mle", given)
        likelihood = self._likelihood(
            [f"Estimator of {each}" for each in self.problem.parameters], trees, True
        )
        if likelihood.is_of_one:
            self.setting.append(
                Reading("sample", "the estimator has no sum, so the log-density is all the data's")
            )
        self.checks += check_estimators(likelihood, trees)


def _check_derivative(
    likelihood: Likelihood, title: str, variables: Sequence[Parameter], tree: Node, points: list[Assignment]
) -> Check:
    right = call("diff", likelihood.tree, *map(as_tree, variables))

    def offers() -> Iterator[Node]:
        return answers.derivatives(likelihood.problem, likelihood.scope, right)

    def comparison(reference: Node) -> ValueComparison:
        return ValueComparison(likelihood.scope.term(reference), points, likelihood.domain, likelihood.build)

    kind = likelihood.scope.declared[variables[0].name].kind
    if len(variables) == 1 and kind in ("symmetric", "positive definite"):
        # Books differ on whether an entry and its mirror image count as one variable or as two.
        both = operation("+", right, call("transpose", right))
        for other in (
            operation("-", both, call("diag", call("diag", right))),
            operation("/", both, Node("number", "2")),
        ):
            if (convention := comparison(other)).agrees(tree):
                return convention.check(title, tree)
    check = comparison(right).check(title, tree, offers)
    if (
        check.status != "disagrees"
        and likelihood.is_of_one
        and answers.is_proved(likelihood.problem.plain(tree), right)
    ):
        return Check(
            title, "agrees", np.nan, np.nan, 0.0, "SymPy reduces the difference to zero.", "symbolically"
        )
    return check


def _check_function(likelihood: Likelihood, kind: str, function: Callable[..., Any]) -> Check:
    """Floats lose digits, so the points are tame and the tolerance is wide."""
    scope, parameters = likelihood.scope, likelihood.problem.parameters
    run = called(function, kind.lower(), [*scope.declared, *sorted(scope.dimensions)])
    differentiate = calculus.gradient if kind == "Score" else calculus.hessian

    def right(point: Assignment) -> np.ndarray:
        found = np.array(differentiate(likelihood.term.at, point, parameters), dtype=object)
        return found.reshape(len(found), -1)

    def given(point: Assignment) -> np.ndarray:
        flat, size = run(point), len(calculus.coordinates(parameters, point))
        wanted = size if kind == "Score" else size**2
        if len(flat) != wanted:
            raise DataError(
                f"The {kind.lower()} function gave {len(flat)} numbers, where {wanted} are needed."
            )
        return flat.reshape(size, -1)

    points = likelihood.points(POINTS if likelihood.is_of_one else ARRAY_POINTS, tame=True)
    comparison = ValueComparison(
        Evaluator(SCALAR, right), points, likelihood.domain, likelihood.build, 1e-7, floor=1e-10
    )
    gaps = comparison.gaps(Evaluator(SCALAR, given))
    return comparison.verdict(f"{kind} function", gaps, advice=comparison.slip_in(gaps))
