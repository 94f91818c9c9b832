"""A discriminant worked out again by plain formulas, since statsmodels has none."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import linalg

from linstat.core.block import Block
from linstat.core.types import Array
from linstat.models.lda.fit import LdaFit
from linstat.verification.audit.noise import UNIT


@dataclass(frozen=True, eq=False)
class Second:
    """The same model by plain formulas, on columns z = (x - centre)·turn that are safe for them."""

    fit: LdaFit

    @cached_property
    def block(self) -> Block:
        return self.fit.rows.whole()

    @cached_property
    def kept(self) -> Array:
        return self.fit.directions.iloc[:, 0].notna().to_numpy()

    @cached_property
    def x(self) -> Array:
        return self.block.matrix()[:, 1:][:, self.kept]

    @cached_property
    def centre(self) -> Array:
        return np.median(self.x, axis=0)

    @cached_property
    def spreads(self) -> Array:
        return (self.x - self.centre).std(axis=0)

    @cached_property
    def turn(self) -> Array:
        """Shrinkage is defined on standardised columns. Without it, an orthonormal basis serves."""
        if self.fit.shrinkage:
            return np.diag(1 / self.spreads)
        scaled = (self.x - self.centre) / self.spreads
        return np.linalg.inv(np.linalg.qr(scaled - scaled.mean(axis=0), mode="r")) / self.spreads[:, None]

    @cached_property
    def z(self) -> Array:
        return (self.x - self.centre) @ self.turn

    @cached_property
    def estimates(self) -> tuple[Array, Array]:
        return self.estimate(np.ones(len(self.z), dtype=bool))

    @cached_property
    def noise(self) -> float:
        """What rounding can do: the turn's condition number, and then the covariance's."""
        turning = np.linalg.cond(self.turn * self.spreads[:, None])
        bends = np.linalg.eigvalsh(self.estimates[1])
        return float(UNIT * len(bends) * turning * max(bends[-1], self.z.var(axis=0).max()) / abs(bends[0]))

    @cached_property
    def level(self) -> float:
        """The variance that shrinkage aims at: the mean of the variances within classes, or else 1."""
        residuals, df = self.residuals(np.ones(len(self.z), dtype=bool))[1:]
        level = float((residuals**2).sum(axis=0).mean() / df)
        return level if level > 1e-24 else 1.0

    def residuals(self, used: Array) -> tuple[Array, Array, int]:
        z, y, classes = self.z[used], self.block.y[used], len(self.fit.classes)
        means = np.array([z[y == code].mean(axis=0) for code in range(classes)])
        return means, z - means[y], len(z) - classes

    def estimate(self, used: Array) -> tuple[Array, Array]:
        """The class means and the covariance, from some of the rows."""
        (means, residuals, df), amount = self.residuals(used), self.fit.shrinkage
        target = self.level * np.eye(self.z.shape[1])
        return means, (1 - amount) * residuals.T @ residuals / df + amount * target

    def log_joint(self, z: Array, means: Array, covariance: Array) -> Array:
        """The log of each class's prior times its density, a row a point."""
        lower = np.linalg.cholesky(covariance)
        z, means = (linalg.solve_triangular(lower, part.T, lower=True).T for part in (z, means))
        squares = np.column_stack([((z - mean) ** 2).sum(axis=1) for mean in means])
        constant = np.log(lower.diagonal()).sum() + len(lower) * np.log(2 * np.pi) / 2
        return np.log(self.fit.priors.to_numpy()) - squares / 2 - constant

    def log_odds(self, means: Array, covariance: Array, priors: Array) -> Array:
        """A row of coefficients, the intercept first, for each class after the first."""
        slopes = np.linalg.solve(covariance, (means[1:] - means[0]).T).T
        level = np.log(priors[1:] / priors[0]) - ((means[1:] + means[0]) * slopes).sum(axis=1) / 2
        return np.column_stack([level - slopes @ self.turn.T @ self.centre, slopes @ self.turn.T])


class Reported(Second):
    """The same from the fit's own means and covariance, which `_moments` checks. It reads no rows."""

    @cached_property
    def centre(self) -> Array:
        return self.fit.class_means.to_numpy()[:, self.kept].mean(axis=0)

    @cached_property
    def turn(self) -> Array:
        return np.diag(np.diag(self.fit.pooled_covariance)[self.kept] ** -0.5)

    @cached_property
    def estimates(self) -> tuple[Array, Array]:
        means = self.fit.class_means.to_numpy()[:, self.kept] - self.centre
        return means @ self.turn, self.turned(self.fit.pooled_covariance)

    @cached_property
    def noise(self) -> float:
        far = np.abs(self.fit.class_means.to_numpy()[:, self.kept] @ self.turn).max()
        return float(UNIT * len(self.turn) * np.linalg.cond(self.estimates[1]) * (1 + far))

    def turned(self, square: pd.DataFrame) -> Array:
        return self.turn @ square.to_numpy()[np.ix_(self.kept, self.kept)] @ self.turn
