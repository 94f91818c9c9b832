"""Checking an estimator: on random samples it must be the highest point, and not only a flat one."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from linstat.core.errors import FormulaError
from linstat.design.language.expression import Node
from linstat.design.notation.trees import call, names_in
from linstat.verification.check import Check, not_comparable
from linstat.verification.user.advice import answers
from linstat.verification.user.comparison import FEWEST_POINTS, ValueComparison, fitted, gap_between
from linstat.verification.user.likelihood import Likelihood
from linstat.verification.user.numeric.arithmetic import PRECISE, Assignment, Undefined
from linstat.verification.user.numeric.calculus import Parameter
from linstat.verification.user.numeric.domain import Domain
from linstat.verification.user.numeric.maximum import NumericPeak, Surface
from linstat.verification.user.numeric.operations import Evaluator
from linstat.verification.user.problem import Problem, as_tree

SAMPLES = 20
NO_MAXIMUM = "No sample was found on which the log-likelihood has a maximum."


def check_estimators(likelihood: Likelihood, trees: Sequence[Node]) -> list[Check]:
    """An estimator may use the others by name."""
    problem, domain = likelihood.problem, likelihood.domain
    parameters, titles = problem.parameters, [f"Estimator of {each}" for each in problem.parameters]
    claimed = _joint(likelihood, trees)
    passed, peaks, unbounded = 0, [], []
    wanted = SAMPLES if not problem.has_matrices else 6
    samples = domain.points([likelihood.term], 8 if problem.has_matrices else 2 * SAMPLES, tame=True)
    first = list(islice(samples, 6))
    beyond = domain.across_kinks(first, likelihood.claims, [likelihood.term])
    for point in chain(first[:3], beyond[:6], first[3:], samples):
        surface = Surface(likelihood.term, domain, parameters, point)
        estimate = claimed(point)
        higher = None if estimate is None else surface.beaten(estimate)
        if estimate is not None and higher is None:
            passed += 1
        elif (peak := surface.peak(higher)) is not None:
            peaks.append((surface, peak))
        elif estimate is not None and surface.height_at(estimate) > -np.inf:
            unbounded.append(estimate)
        if passed >= wanted or len(peaks) >= FEWEST_POINTS:
            break
    if not peaks and passed >= FEWEST_POINTS:
        reason = f"On {passed} random samples, no higher point was found, near it or far from it."
        return [Check(title, "agrees", np.nan, np.nan, 1e-14, reason, "as the maximum") for title in titles]
    if not peaks and not passed and len(unbounded) >= wanted:
        reason = (
            "The log-likelihood rises away from yours, and has no maximum. Is its sign right? "
            "If the data bound a parameter, say so with assume, as in 0 < x < theta."
        )
        where = domain.described(unbounded[0])
        return [
            Check(t, "disagrees", np.nan, np.nan, 1e-14, reason, "as the maximum", where=where)
            for t in titles
        ]
    if not peaks:
        return [
            not_comparable(
                title, f"{NO_MAXIMUM} Give the data's range with assume.", against="as the maximum"
            )
            for title in titles
        ]
    if len(peaks) < FEWEST_POINTS:
        peaks += find_peaks(likelihood.term, domain, parameters, count=FEWEST_POINTS - len(peaks))
    checks = [
        check_at_peaks(title, problem, likelihood.tree, parameter, tree, peaks)
        for title, parameter, tree in zip(titles, parameters, trees, strict=True)
    ]
    if any(check.status == "disagrees" for check in checks):
        return checks
    reason, where = (
        "It is close, but a point beside it is higher.",
        domain.described(peaks[0][1].point, likelihood.data),
    )
    return [
        Check(t, "disagrees", np.nan, np.nan, 1e-14, reason, "as the maximum", where=where) for t in titles
    ]


def _joint(likelihood: Likelihood, trees: Sequence[Node]) -> Callable[[Assignment], Assignment | None]:
    """From data to the point that has all the claimed estimates; None where they have no value."""
    problem, scope = likelihood.problem, likelihood.scope
    pending = dict(zip(problem.parameters, trees, strict=True))
    ordered: list[tuple[Parameter, Evaluator | None]] = []
    while pending:
        waiting = {each.name for each in pending}
        ready = [
            each for each, tree in pending.items() if not scope.base_names(problem.plain(tree)) & waiting
        ]
        if not ready:
            raise FormulaError(
                f"The estimator of {next(iter(pending))} rests on itself. Write it in the data alone."
            )
        for parameter in ready:
            tree, shape, term = pending.pop(parameter), scope.declared[parameter.name].shape, None
            with suppress(FormulaError):  # it is raised again, with advice, once the maximum is known
                term = fitted(
                    likelihood.build(call("sqrt", tree) if parameter.squared else tree), shape, tree
                )
            if term is None and not problem.has_matrices:
                likelihood.build(tree)
            ordered.append((parameter, term if term is not None and term.shape == shape else None))

    def claimed(point: Assignment) -> Assignment | None:
        with suppress(Undefined):
            for parameter, term in ordered:
                if term is None:
                    return None
                value = term.at(point)
                point = point.moved({parameter.name: np.add(value, point[parameter.name] * 0)})
            return point
        return None

    return claimed


def find_peaks(
    loglik: Evaluator, domain: Domain, parameters: Sequence[Parameter], count: int
) -> list[tuple[Surface, NumericPeak]]:
    """Random samples that have a maximum, each with it."""
    found = []
    for point in domain.points([loglik], (2 if domain.scope.has_matrices else 4) * count, tame=True):
        surface = Surface(loglik, domain, parameters, point)
        if (peak := surface.peak()) is not None:
            found.append((surface, peak))
        if len(found) == count:
            break
    return found


def peak_tolerance(peaks: Sequence[tuple[Surface, NumericPeak]]) -> float:
    return 1e-18 if all(peak.is_sharp for _, peak in peaks) else 1e-5


def check_at_peaks(
    title: str,
    problem: Problem,
    loglik: Node,
    parameter: Parameter,
    tree: Node,
    peaks: Sequence[tuple[Surface, NumericPeak]],
) -> Check:
    """One estimator against known maxima, with the other parameters at theirs."""
    domain, tolerance = peaks[0][0].domain, peak_tolerance(peaks)
    scope, surfaces = domain.scope, {id(peak.point): surface for surface, peak in peaks}
    right = scope.term(as_tree(parameter))

    def build(tree: Node) -> Evaluator:
        plain = problem.plain(tree)
        if parameter.name in scope.base_names(plain) and tree is not written:
            raise FormulaError("An estimator does not rest on itself.")
        term = fitted(scope.term(plain), right.shape, tree)

        def run(point: Assignment) -> Any:
            """A value that is as high as the maximum, as any median is, counts as the maximum."""
            value, surface = term.run(point), surfaces.get(id(point))
            if surface is None or gap_between(value, right.run(point)) <= tolerance:
                return value
            if parameter.squared and np.any(np.less(value, 0)):
                return value
            root = np.frompyfunc(PRECISE.functions["sqrt"], 1, 1)(value) if parameter.squared else value
            other = point.moved({parameter.name: np.add(root, point[parameter.name] * 0)})
            is_tied = surface.height_at(other) >= surface.height_at(point) - 1e-35
            return right.run(point) if is_tied else value

        return Evaluator(term.shape, run)

    written = tree
    points = sorted((peak.point for _, peak in peaks), key=domain.has_negative)
    comparison = ValueComparison(
        right,
        points,
        domain,
        build,
        tolerance,
        floor=tolerance / 100,
        failure="The maximum is elsewhere.",
        hidden=problem.names,
    )
    check = comparison.check(title, tree, lambda: answers.estimators(problem, scope, loglik, parameter))
    if check.status == "agrees":
        return replace(
            check, reason=f"It is the maximum on {len(peaks)} random samples.", against="as the maximum"
        )
    varying = sorted(scope.observed & set(names_in(problem.plain(tree))) - {"x", "y"})
    if check.status == "disagrees" and varying and len(scope.observed) > 1:
        note = (
            f" Here {varying[0]} differs between observations; if it does not, give the shape "
            f'"{varying[0]}: scalar".'
        )
        return replace(check, reason=check.reason + note)
    return check
