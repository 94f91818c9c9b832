"""A fit's log-likelihood, score and covariance over all its rows, from the derived density alone."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.types import Array
from linstat.models.likelihood.fit import LikelihoodFit
from linstat.solvers.linear import inverse_root
from linstat.solvers.solution import Solution
from linstat.verification.audit.clusters import cluster_factor, cluster_meat, df_checks
from linstat.verification.audit.sandwich import LEVERAGE_POWERS
from linstat.verification.check import Check
from linstat.verification.likelihood.density import CaseDensity


@dataclass(frozen=True, eq=False)
class LikelihoodAudit:
    """It works in the fit's own well-conditioned columns, which a check of their own ties to the design."""

    fit: LikelihoodFit
    density: CaseDensity

    @cached_property
    def sums(self) -> tuple[float, Array, Array]:
        """The log-likelihood, the score and the observed information."""
        solution, density = self.fit.solution, self.density

        def of(block: Block) -> tuple[float, Array, Array]:
            columns, (logdensity, score, curvature) = _derived(solution, density, block)
            total = scaled(_spread(columns, score), block.mass).sum(axis=0)
            weights = scaled(curvature, block.mass)
            information = np.vstack(
                [own.T @ _spread(columns, weights[:, k]) for k, own in enumerate(columns)]
            )
            return scaled(logdensity, block.mass).sum(), total, information

        return self.fit.rows.sum(of, cells=2 * len(solution.gamma))

    @cached_property
    def bread(self) -> Array | None:
        """The inverse information, if that is positive definite."""
        root = inverse_root(self.sums[2])
        return None if root is None else root @ root.T

    def meat(self) -> Array:
        """Of the fit's sandwich, with its small-sample factor."""
        kind, n, p = self.fit.covariance.kind, self.fit.nobs, len(self.fit.solution.gamma)
        if (covariance := self.fit.covariance).clusters:
            derivatives = partial(_weighted, self.fit.solution, self.density)
            meat, groups = cluster_meat(self.fit.rows, covariance, derivatives, p)
            meat = meat * cluster_factor(covariance, groups, n, p)
        elif kind == "HAC":
            totals, lags = self._time_totals(), self.fit.covariance.lags or 0
            meat = totals.T @ totals
            for lag in range(1, lags + 1):
                lagged = totals[lag:].T @ totals[:-lag]
                meat += (1 - lag / (lags + 1)) * (lagged + lagged.T)
        else:
            factor = {"HC1": n / (n - p), "survey": n / (n - 1)}.get(kind, 1)
            meat = factor * self._squares(LEVERAGE_POWERS.get(kind))
        return meat

    def df_checks(self) -> list[Check]:
        fit, derivatives = self.fit, partial(_weighted, self.fit.solution, self.density)
        return df_checks(fit.estimate, fit.rows, derivatives, fit.solution.model.to_design)

    def _squares(self, power: float | None) -> Array:
        solution, density, bread = self.fit.solution, self.density, self.bread
        assert bread is not None

        def of(block: Block) -> Array:
            columns, (_, score, curvature) = _derived(solution, density, block)
            if power:
                spans = solution.model.spans
                shares = [own @ bread[span] for own, span in zip(columns, spans, strict=True)]
                variance = np.array(
                    [[(a[:, s] * b).sum(axis=1) for b, s in zip(columns, spans, strict=True)] for a in shares]
                )
                hat = scaled(curvature, block.weight) @ variance.transpose(2, 0, 1)
                leverages, axes = (part.real for part in np.linalg.eig(hat))
                factors = np.where(
                    leverages < 1 - 1e-9, np.abs(1 - leverages) ** -power, leverages > 1 + 1e-6
                )
                score = (axes @ (factors[:, :, None] * np.linalg.solve(axes, score[:, :, None])))[:, :, 0]
            scores = scaled(_spread(columns, score), block.weight)
            return scaled(scores, block.count).T @ scores

        return self.fit.rows.sum(of, cells=2 * len(bread))

    def _time_totals(self) -> Array:
        solution, density = self.fit.solution, self.density

        def of(block: Block) -> list[pd.DataFrame]:
            columns, (_, score, _) = _derived(solution, density, block)
            return [pd.DataFrame(scaled(_spread(columns, score), block.mass)).groupby(block.time).sum()]

        pieces = self.fit.rows.sum(of, cells=2 * len(solution.gamma))
        return pd.concat(pieces).groupby(level=0).sum().to_numpy()


def _derived(solution: Solution, density: CaseDensity, block: Block) -> tuple[list[Array], Any]:
    model = solution.model
    matrix, eta = model.predictor(block, solution.gamma)
    return [own.array() for own in model.each(matrix)], density.expand(model.family.response(block), eta)


def _weighted(
    solution: Solution, density: CaseDensity, block: Block
) -> tuple[list[DesignMatrix], Array, Array]:
    columns, (_, score, curvature) = _derived(solution, density, block)
    return list(map(DesignMatrix, columns)), scaled(score, block.mass), scaled(curvature, block.mass)


def _spread(columns: list[Array], values: Array) -> Array:
    """Each row's values for the predictors, times its columns for each."""
    return np.hstack([own * values[:, [k]] for k, own in enumerate(columns)])
