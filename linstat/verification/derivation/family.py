"""From the density to the information matrix, each step against the solver's own code."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import sympy as sp

from linstat.core.block import Block, scaled
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.maximum import constants
from linstat.solvers.model import GlmModel
from linstat.verification.check import Check
from linstat.verification.derivation import densities
from linstat.verification.derivation.densities import Derived, derived_for, eta, mu, y
from linstat.verification.derivation.sheet import Sheet, formula_check
from linstat.verification.derivation.symbolic import (
    T,
    diag,
    entry,
    evaluate,
    magnitude,
    matrices,
    partial,
    total,
    unbounded,
    vector,
)

X, beta, scores, score, information, observed_information = matrices("X", r"\beta", "u", "U", "I", "J")
offset, count, density, row_loglik, loglik = sp.symbols(r"o_i c_i f(y_i) \ell_i \ell")
row_score, row_observed, row_expected = sp.symbols("u_i h_i w_i")

STEP_ROWS = 1000


class Trial(NamedTuple):
    """Some rows, and coefficients that are off the maximum: at it, any multiple of the score is zero."""

    model: GlmModel
    block: Block
    gamma: Array

    @classmethod
    def near(cls, model: GlmModel, block: Block, gamma: Array, away: Array) -> "Trial":
        """At `gamma + away`, or as far towards it as the family allows."""
        model = replace(model, firth=False)
        for _ in range(60):
            if model.evaluate(Rows.of(block), gamma + away, None).loss < np.inf:
                break
            away = away / 2
        predictor = model.predictor(block, gamma + away)[1]
        low, high = densities.LINKS[model.family.link].edges
        inside = np.flatnonzero(((low < predictor) & (predictor < high)).reshape(len(block), -1).all(axis=1))
        return cls(model, block[inside], gamma + away) if len(inside) else cls(model, block, 0 * gamma)


def row_steps(trial: Trial) -> Iterator[Check]:
    """For a family with one linear predictor."""
    model, block, gamma = trial
    derived = derived_for(model.family, block)
    panel, predictor = model.predictor(block, gamma)
    dispersion = 1.0
    if model.family.has_dispersion:
        dispersion = float(np.mean(model.family.pearson(block.y, predictor) ** 2)) or 1.0
    sheet = Sheet({X: panel.array(), beta: gamma, offset: block.offset, count: block.count})
    steps = _Steps(sheet, trial, derived, predictor, dispersion)
    for step in (steps.model, steps.loglik, steps.score, steps.information):
        yield from step()


@dataclass(frozen=True, eq=False)
class _Steps:
    sheet: Sheet
    trial: Trial
    derived: Derived
    predictor: Array
    dispersion: float

    def model(self) -> list[Check]:
        sheet, block, family, derived = self.sheet, self.trial.block, self.trial.model.family, self.derived
        shift = 0 if block.offset is None else offset
        linear = sheet.by_row("Linear predictor", self.predictor, eta, entry(X * beta) + shift)
        sheet.values[eta] = self.predictor
        mean = sheet.by_row("Mean", family.mean(self.predictor), mu, derived.link.mean)
        nuisance = self.dispersion if family.overdispersion is None else family.overdispersion
        sheet.values |= derived.values(block, self.predictor, nuisance)
        # A density's factors overflow floats, so SymPy's own numbers take a few rows.
        some = np.arange(0, len(block), -(-len(block) // 4))
        sheet.values[derived.density] = [
            unbounded(derived.density, sheet.values, row) for row in some.tolist()
        ]
        found = [float(sp.log(abs(value))) for value in sheet.let(density, derived.density)]
        check = formula_check("Density, by its logarithm", self._logs[some], found, self._sizes[some])
        return sheet.step("The model", _model_text(self.trial), linear, mean, check)

    def loglik(self) -> list[Check]:
        sheet, (model, block, gamma), rows = self.sheet, self.trial, Rows.of(self.trial.block)
        each = sheet.by_row("Log-density", self._logs, row_loglik, self.derived.logdensity, floor=1)
        solver = (
            constants(model, rows, self.dispersion) - model.evaluate(rows, gamma, None).loss / self.dispersion
        )
        found = sheet.let(loglik, total(count_in(block) * row_loglik))
        summed = formula_check("Log-likelihood", solver, found, scaled(self._sizes, block.count).sum())
        return sheet.step("The log-likelihood", loglik_text(block), each, summed)

    def score(self) -> list[Check]:
        sheet, (model, block, gamma), derived = self.sheet, self.trial, self.derived
        left = sp.Symbol(r"\frac{d\mu_i}{d\eta_i}")
        slope = sheet.by_row("Slope of the mean", model.family.slope(self.predictor), left, derived.slope)
        solver = self._per_row(model.family.expand(block.y, self.predictor).score)
        each = sheet.by_row("Score of a row", solver, row_score, derived.score, partial(r"\ell_i", r"\eta_i"))
        factor = count_in(block) * derived.score / (y - mu)
        if factor.free_symbols <= {derived.nuisance}:  # as with a canonical link, the score is X′(y - μ)
            responses, means = matrices("y", r"\mu")
            sheet.values[responses - means] = evaluate(y - mu, sheet.values)
            stacked = factor * T(X) * (responses - means)
        else:
            sheet.let(scores, vector(count_in(block) * row_score))
            stacked = T(X) * scores
        found = sheet.let(score, stacked, partial(r"\ell", r"\bm{\beta}"))
        sizes = np.abs(scaled(sheet.values[row_score], block.count))
        solver = model.evaluate(Rows.of(block), gamma, None).score / self.dispersion
        summed = formula_check("Score", solver, found, (sizes + sizes.mean()) @ np.abs(sheet.values[X]))
        text = (
            r"SymPy differentiates $\ell_i$ through the mean. The chain rule then stacks the rows, since "
            r"$\eta_i$ is linear in $\bm{\beta}$."
        )
        return sheet.step("The score", text, slope, each, summed)

    def information(self) -> list[Check]:
        sheet, family, derived = self.sheet, self.trial.model.family, self.derived
        observed = self._per_row(family.expand(self.trial.block.y, self.predictor).curvature)
        expected = self._per_row(family.information(self.predictor))
        second = r"-\frac{\partial^2\ell_i}{\partial\eta_i^2}"
        if derived.observed == derived.expected:
            each = sheet.by_row(
                "Information of a row", [observed, expected], row_expected, derived.expected, second
            )
            text = (
                "The second derivative is free of the response, so the observed information is the expected."
            )
            return sheet.step(
                "The information", text, each, self._gram("expected", information, row_expected)
            )
        text = (
            r"The observed information $\bm{J}$ depends on the response. Putting $\mu_i$ for $y_i$ gives its "
            r"expectation $\bm{I}$, which the standard errors use."
        )
        return sheet.step(
            "The information",
            text,
            sheet.by_row("Observed information of a row", observed, row_observed, derived.observed, second),
            sheet.by_row(
                "Expected information of a row", expected, row_expected, derived.expected, r"\mathbb{E}\,h_i"
            ),
            self._gram("observed", observed_information, row_observed),
            self._gram("expected", information, row_expected),
        )

    def _gram(self, kind: str, symbol: sp.Symbol, weight: sp.Symbol) -> Check:
        sheet, (model, block, gamma) = self.sheet, self.trial
        sheet.values[weight] = weights = np.broadcast_to(sheet.values[weight], len(block))
        solver, columns = model.evaluate(Rows.of(block), gamma, kind).curvature, sheet.values[X]
        assert solver is not None
        ones = np.ones(len(solver))
        # These rows lack most levels of a large factor, and both sides are then plainly zero.
        used = np.flatnonzero(columns.any(axis=0) | (abs(solver) @ ones + ones @ abs(solver) != 0))
        sheet.values[X], solver = columns[:, used], solver[np.ix_(used, used)] / self.dispersion
        found = sheet.let(symbol, T(X) * diag(count_in(block) * weight) * X)
        norms = np.sqrt(scaled(np.abs(weights) + np.abs(weights).mean(), block.count) @ sheet.values[X] ** 2)
        sheet.values[X] = columns
        return formula_check(f"{kind.capitalize()} information", solver, found, np.outer(norms, norms))

    def _per_row(self, values: Array) -> Array:
        return scaled(values, self.trial.block.precision) / self.dispersion

    @property
    def _logs(self) -> Array:
        block, family = self.trial.block, self.trial.model.family
        return family.logdensity(block.y, self.predictor, block.weight, block.trials, self.dispersion)

    @property
    def _sizes(self) -> Array:
        return 1 + magnitude(self.derived.logdensity, self.sheet.values)


def count_in(block: Block) -> sp.Expr:
    """The factor that frequencies put in a sum over rows."""
    return sp.S.One if block.count is None else count


def _model_text(trial: Trial) -> str:
    block, family = trial.block, trial.model.family
    at_edge = family.overdispersion == 0
    said = densities.DENSITIES["poisson" if at_edge else family.name].said
    if family.is_quasi:
        said += "" if block.trials is None else " over its $m_i$ trials"
        said += ". No distribution is assumed: the density below is a working one, with the right score"
    elif block.trials is not None:
        said = r"the share of events in $m_i$ trials, each an event with probability $\mu_i$"
    weighted = "divides the variance" if family.has_dispersion else "multiplies the log-density"
    offset = "" if block.offset is None else ", which includes the offset $o_i$"
    text = (
        rf"The response $y_i$ is {said}. The {family.link} link ties $\mu_i$ to the row's linear "
        rf"predictor $\eta_i${offset}."
    )
    if block.weight is not None:
        text += f" The weight $a_i$ {weighted}."
    if at_edge:
        text += r" This is the negative binomial at its estimate, $\alpha = 0$."
    return text


def loglik_text(block: Block) -> str:
    repeated = " Row $i$ stands for $c_i$ observations." if block.count is not None else ""
    return f"The rows are taken as independent, so their log-densities add. Every constant is kept.{repeated}"
