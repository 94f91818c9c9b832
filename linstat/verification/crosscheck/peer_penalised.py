"""A penalised problem as statsmodels sees it, on columns that are scaled here afresh."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linstat.core.block import Block
from linstat.core.types import Array
from linstat.models.penalised.fit import PenalisedFit
from linstat.verification.audit.noise import UNIT
from linstat.verification.crosscheck.peer_regression import NoReference, their_family


@dataclass(frozen=True, eq=False)
class PenalisedProblem:
    """Columns come in the design's order, the intercept's included."""

    fit: PenalisedFit
    block: Block
    columns: Array
    """Z."""
    centre: Array
    scale: Array

    @classmethod
    def of(cls, fit: PenalisedFit) -> "PenalisedProblem":
        block, free = fit.rows.whole(), int(fit.design.layout.intercept)
        columns = block.matrix()
        centre, deviation = columns.mean(axis=0), columns.std(axis=0)
        flat = np.ptp(columns, axis=0) <= UNIT * np.abs(centre)
        scale = np.where(flat, 1 if free else np.abs(centre) + (centre == 0), deviation)
        scale, centre[:free] = scale if fit.standardize else np.ones(len(scale)), 0
        columns -= centre * free
        columns[:, free:] *= ~flat[free:] if free else 1
        return cls(fit, block, columns / scale, centre * free, scale)

    @property
    def charged(self) -> Array:
        """1 for each penalised column, and 0 for the intercept."""
        return 1.0 * (np.arange(len(self.scale)) >= self.fit.design.layout.intercept)

    @property
    def offset(self) -> Array:
        return np.zeros(len(self.block)) if self.block.offset is None else self.block.offset

    @cached_property
    def family(self) -> Any:
        return their_family(self.fit.family)

    @cached_property
    def reported(self) -> Array:
        """linstat's estimates, as coefficients of Z."""
        coef = self.fit.coef.to_numpy()
        return coef * self.scale + (1 - self.charged) * (self.centre @ coef)

    @cached_property
    def size(self) -> float:
        """The spread of the response, against which scores are set."""
        if not self.fit.family.is_least_squares:
            return float(np.sqrt(np.mean(self.block.y**2)))
        y = self.block.y - self.offset
        return float(np.sqrt(np.mean((y - y.mean() * self.fit.design.layout.intercept) ** 2))) or 1.0

    @cached_property
    def lengths(self) -> Array:
        """The root mean square of each column, or 1 for an empty one."""
        lengths = np.sqrt(np.mean(self.columns**2, axis=0))
        return np.where(lengths > 0, lengths, 1)

    @property
    def unit(self) -> float:
        """The size of the linear predictor's variation."""
        return self.size if self.fit.family.is_least_squares else 1.0

    @cached_property
    def noise(self) -> float:
        """What rounding does to the linear predictor, as a share of `unit`."""
        terms = np.abs(self.fit.coef.to_numpy()) @ (np.abs(self.centre) + self.lengths * self.scale)
        return UNIT * (1 + terms / self.unit)

    def to_design(self, b: Array) -> Array:
        """From coefficients of Z, or a column for each set of them."""
        beta = (b.T / self.scale).T
        return beta - np.multiply.outer(1 - self.charged, self.centre @ beta)

    def coefficient_sizes(self) -> Array:
        """What a gap in each coefficient is set against: its own size, or one that moves η by a unit."""
        sizes = self.unit / (self.lengths * self.scale)
        return np.maximum(np.abs(self.fit.coef), sizes + (1 - self.charged) * (np.abs(self.centre) @ sizes))

    def mean(self, b: Array) -> Array:
        return self.family.fitted(self.columns @ b + self.offset)

    def deviance(self, b: Array) -> float:
        return float(self.family.deviance(self.block.y, self.mean(b)))

    def loglik(self, b: Array) -> float:
        """statsmodels' own, with a Gaussian's variance at RSS/n."""
        variance = self.deviance(b) / len(self.block) if self.fit.family.has_dispersion else 1.0
        return float(self.family.loglike(self.block.y, self.mean(b), scale=variance))

    def model(self, columns: Array) -> Any:
        from statsmodels.genmod.generalized_linear_model import GLM

        return GLM(self.block.y, columns, self.family, offset=self.offset, hasconst=False)

    def minimum(self, columns: Array, pull: Array, slope: Array) -> tuple[Array, Array]:
        """The minimum of deviance/2 + pull·b²/2 + slope·b from zero, and the information there.

        The steps are Newton's on statsmodels' own derivatives, since its penalised solvers stop early.
        """
        model, b = self.model(columns), np.zeros(columns.shape[1])

        def objective(at: Array) -> float:
            return self.family.deviance(self.block.y, model.predict(at)) / 2 + pull @ at**2 / 2 + slope @ at

        for _ in range(200):
            information = -model.hessian(b, scale=1.0, observed=False)
            step = solve(information + np.diag(pull), model.score(b, scale=1.0) - pull * b - slope)
            moved, limit = np.abs(columns @ step).max(), objective(b) + 1e-9 * abs(objective(b))
            while moved > 1e-4 * self.unit and not objective(b + step) <= limit:
                step, moved = step / 2, moved / 2
            b = b + step
            if moved <= max(1e-11, 10 * self.noise) * self.unit:
                return b, -model.hessian(b, scale=1.0, observed=False)
        raise NoReference("statsmodels' derivatives did not lead to a minimum on these data.")


def solve(matrix: Array, right: Array) -> Array:
    """A solve that units do not affect. Raises `NoReference` if the matrix is nearly singular."""
    if not np.isfinite(right).all() or not condition(matrix) < 1e11:
        raise NoReference(
            "The penalised information is too near singular for a second solution to be trusted."
        )
    scale = np.sqrt(matrix.diagonal())
    return (np.linalg.solve(matrix / np.outer(scale, scale), (right.T / scale).T).T / scale).T


def condition(matrix: Array) -> float:
    """Of a positive definite matrix scaled to a unit diagonal."""
    scale = np.sqrt(matrix.diagonal())
    if not (np.isfinite(matrix).all() and scale.all()):
        return np.inf
    values = np.linalg.eigvalsh(matrix / np.outer(scale, scale))
    return values[-1] / values[0] if values[0] > 0 else np.inf
