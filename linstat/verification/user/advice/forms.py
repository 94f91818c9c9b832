"""Right answers for scalar parameters, each in the shortest form that a few rewritings find."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import sympy as sp

from linstat.core.errors import FormulaError
from linstat.design.language.expression import Node
from linstat.design.notation.spelling import spelled
from linstat.verification.user.advice.algebra import (
    SIZE,
    NotSymbolic,
    derivative,
    expit,
    is_affordable,
    to_sympy,
    total,
)
from linstat.verification.user.advice.conversion import from_sympy
from linstat.verification.user.numeric.calculus import Parameter
from linstat.verification.user.problem import Problem

LONGEST = 400
"""Operations in an expression that is still worth printing."""


class Forms:
    """Its methods raise `NotSymbolic` where SymPy cannot help."""

    def __init__(self, problem: Problem, observed: set[str], size: str = "n") -> None:
        self.observed, self.size = observed, sp.Symbol(size)
        self.defined: dict[sp.Symbol, sp.Expr] = {}
        for word, body in problem.definitions.bodies.items():
            if word not in problem.definitions.arguments:
                with suppress(NotSymbolic):
                    self.defined[sp.Symbol(word)] = self.symbolic(problem.plain(body))

    def symbolic(self, tree: Node) -> sp.Expr:
        return to_sympy(tree, self.observed)

    def simplest(self, expr: sp.Expr, with_names: bool = True) -> Node:
        """With the user's defined names, where they make it shorter."""
        if sp.count_ops(expr) > LONGEST:
            raise NotSymbolic
        trees = []
        for form in self._rewritings(expr, with_names):
            with suppress(FormulaError):
                trees.append(
                    from_sympy(form.xreplace({SIZE: self.size}), last=[s.name for s in self.defined])
                )
        if not trees:
            raise NotSymbolic
        return min(trees, key=_length)

    def _rewritings(self, expr: sp.Expr, with_names: bool) -> Iterator[sp.Expr]:
        for start in dict.fromkeys((_in_expit(expr), expr)):
            forms = [start]
            if start.has(total):
                forms = [self._each_total(start, _tidied), self._apart(start)]
            for form in dict.fromkeys(forms):
                named = self._named(form) if with_names else form
                for each in dict.fromkeys((named, form)):
                    terms = sp.Add.make_args(sp.expand_mul(each, deep=False))
                    for tidy in (_tidied(each), sp.Add(*map(_tidied, terms)), sp.together(each), each):
                        yield self._named(tidy) if with_names else tidy

    def _named(self, expr: sp.Expr) -> sp.Expr:
        for symbol, body in reversed(self.defined.items()):
            if not body.is_Atom:
                expr = expr.subs(_in_expit(body), symbol).subs(body, symbol)
        return expr

    def _is_observed(self, expr: sp.Expr) -> bool:
        """Whether it differs between observations."""
        if isinstance(expr, total):
            return False
        return expr.name in self.observed if expr.is_Symbol else any(map(self._is_observed, expr.args))

    def _each_total(self, expr: sp.Expr, tidy: object) -> sp.Expr:
        return expr.replace(total, lambda body: self._pulled_out(tidy(body)))  # type: ignore[operator]

    def _pulled_out(self, body: sp.Expr) -> sp.Expr:
        factors = sp.Mul.make_args(body)
        varying = sp.Mul(*(factor for factor in factors if self._is_observed(factor)))
        return (total(varying) if varying != 1 else SIZE) * body / varying

    def _apart(self, expr: sp.Expr, deep: bool = False) -> sp.Expr:
        """Each sum taken term by term. Squares are multiplied out only if `deep`."""

        def apart(body: sp.Expr) -> sp.Expr:
            spread = (
                body
                if not is_affordable(body, 60)
                else sp.expand(body)
                if deep
                else sp.expand_mul(body, deep=False)
            )
            return sp.Add(*map(self._pulled_out, sp.Add.make_args(spread)))

        return expr.replace(total, apart)

    def estimators(self, loglik: sp.Expr, parameter: Parameter) -> Iterator[Node]:
        """The root of the score, where that is linear in the parameter or in its square."""
        symbol, unknown = sp.Symbol(parameter.name), sp.Dummy()
        score = derivative(loglik, [parameter])
        for deep in (False, True):
            spread = self._apart(score, deep)
            sums = {each: sp.Dummy() for each in spread.atoms(total)}
            if any(each.has(symbol) for each in sums) or not is_affordable(spread, 100):
                continue
            for factor in sp.Mul.make_args(sp.factor(spread.xreplace(sums)).as_numer_denom()[0]):
                for power in (1, 2):
                    root = _linear_root(factor.subs(symbol**power, unknown), unknown)
                    if root is not None and root != 0 and not root.has(symbol):
                        root = root.xreplace({value: key for key, value in sums.items()})
                        yield self.simplest(root ** sp.Rational(2 if parameter.squared else 1, power))
            return

    def informations(
        self,
        loglik: Node,
        pair: Sequence[Parameter],
        parameters: Sequence[Parameter],
        outcomes: Sequence[str],
    ) -> Iterator[Node]:
        """Guesses: minus the Hessian, with each statistic of the outcome at the value that zeroes a score."""
        density, symbols = self.symbolic(loglik), [sp.Symbol(word) for word in outcomes]
        per_row = density.args[0] if isinstance(density, total) else density
        curvature = -derivative(per_row, pair)
        guesses = [curvature]
        for score in (derivative(per_row, [each]) for each in parameters):
            for statistic in dict.fromkeys(
                part for part in sp.preorder_traversal(score) if part.has(*symbols)
            ):
                unknown = sp.Dummy()
                if (
                    statistic != score
                    and (root := _linear_root(score.subs(statistic, unknown), unknown)) is not None
                    and not root.has(*symbols)
                ):
                    guesses.append(curvature.subs(statistic, root))
        for guess in dict.fromkeys(guesses[:12]):
            if not (guess := _tidied(_in_expit(guess))).has(*symbols, sp.zoo, sp.nan):
                yield self.simplest(total(guess) if per_row != density else guess)

    def variances(self, information: Sequence[Sequence[Node]], per_observation: bool) -> list[Node]:
        """The diagonal of the inverse."""
        matrix = sp.Matrix([[self.symbolic(entry) for entry in row] for row in information])
        determinant = matrix.det(method="berkowitz") if len(information) <= 3 else sp.S.Zero
        if not is_affordable(determinant, 200) or _tidied(determinant) == 0:
            raise NotSymbolic
        minors = [
            matrix.minor(i, i, method="berkowitz") if matrix.rows > 1 else 1 for i in range(matrix.rows)
        ]
        size = sp.Symbol("N" if matrix.has(SIZE) else "n") if per_observation else 1
        return [self.simplest(minor / determinant / size) for minor in minors]


def _length(tree: Node) -> int:
    """A product is worth a few more characters than a sum: p*(1 - p) and not p - p^2."""
    is_sum = tree.is_operator("+", "-") and len(tree.args) == 2
    return len(spelled(tree).replace(" ", "")) + (2 if is_sum else 0)


def _linear_root(expr: sp.Expr, unknown: sp.Symbol) -> sp.Expr | None:
    slope = expr.diff(unknown)
    return None if slope == 0 or slope.has(unknown) else -expr.subs(unknown, 0) / slope


def _tidied(expr: sp.Expr) -> sp.Expr:
    """Factored, if that is affordable. The insides of functions stay as they are."""
    kept = {each: sp.Dummy() for each in expr.atoms(sp.Function)}
    kept |= {each: sp.Dummy() for each in expr.atoms(sp.Pow) if not each.exp.is_Integer}
    plain = expr.xreplace(kept)
    if not is_affordable(plain, 300) or any(abs(n) > 1000 for n in plain.atoms(sp.Rational)):
        return expr
    with sp.core.parameters.distribute(False):
        return sp.factor(plain).xreplace({value: key for key, value in kept.items()})


def _in_expit(expr: sp.Expr) -> sp.Expr:
    """Where 1 + exp(z) stands, exp(z) is written as the odds p/(1 - p) of p = expit(z)."""
    predictors = {each.args[0] for each in expr.atoms(expit)}
    for constant, rest in (each.as_coeff_Add() for each in expr.atoms(sp.Add)):
        if constant == 1 and isinstance(rest, sp.exp):
            predictors.add(rest.args[0])
    for z in sorted({-z if z.could_extract_minus_sign() else z for z in predictors}, key=str):
        p = expit(z)
        powers = {each: sp.cancel(each.args[0] / z) for each in expr.atoms(sp.exp) if is_affordable(each, 40)}
        odds = {each: (p / (1 - p)) ** k for each, k in powers.items() if k.is_Integer and abs(k) < 9}
        expr = _tidied(expr.xreplace(odds | {expit(-z): 1 - p}))
    return expr
