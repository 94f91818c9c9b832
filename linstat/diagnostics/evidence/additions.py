"""What more columns would do to a fit: exact for least squares, and one Newton step otherwise."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.layout import Layout, Numbers
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import deletions, sample_of
from linstat.models.regression.fit import RegressionFit
from linstat.solvers.glm.edge import OnEdge
from linstat.solvers.glm.separation import Separated
from linstat.solvers.glm.solve import solve_glm
from linstat.solvers.linear import inverse_of, root_of
from linstat.solvers.newton import Stalled

_ADDED = "\0added"


class Addition(NamedTuple):
    columns: Array
    gain: float
    """The score statistic at unit dispersion: for least squares, the fall in the residual sum of squares."""
    df: int
    p: float
    """By the model's own variance."""
    whiten: Array
    """Mixes the columns, for each predictor, so that what the model lacks of them has unit information."""
    along: Array
    """The part of the mixed columns that the model already has, as values of gamma."""
    step: Array
    """The mixed columns' coefficients."""

    @property
    def moves(self) -> Array:
        """The change in gamma."""
        return -self.along @ self.step


@dataclass(frozen=True, eq=False)
class Working:
    """A fit on its sample, as a weighted least-squares problem with m linear predictors a row."""

    fit: RegressionFit
    panel: DesignMatrix
    score: Array
    """Of shape (n, m)."""
    weight: Array
    """Of shape (n, m, m)."""
    bread: Array
    """The inverse of the sample's own information."""
    leverage: Array
    square: float
    """The sum of squared Pearson residuals."""
    groups: Array | None
    """Codes of the rows that may be correlated."""

    @classmethod
    def of(cls, fit: RegressionFit) -> "Working":
        block, deletion, family, m = sample_of(fit), deletions(fit), fit.family, fit.family.predictors
        panel, eta, bread = deletion.matrix, deletion.eta, fit.solution.bread
        score = scaled(family.expand(block.y, eta).score, block.precision).reshape(-1, m)
        weight = np.ascontiguousarray(scaled(family.information(eta), block.precision).reshape(-1, m, m))
        if len(block) < fit.nobs:  # a sample may lack a rare level, whose place a trace of the whole keeps
            own = panel.gram(weight) + 1e-7 * len(block) / fit.nobs * fit.solution.information
            bread = inverse_of(own, lambda: root_of(own))
        if len(block) < fit.nobs or fit.solution.model.firth:  # the scores must sum to zero
            step = fit.solution.model.arrange(bread @ panel.back(score).ravel("F"))
            score = score - np.einsum("nab,nb->na", weight, panel.times(step).reshape(-1, m))
        square = float((score[:, 0] ** 2 / weight[:, 0, 0].clip(min=1e-300)).sum())
        return cls(fit, panel, score, weight, bread, deletion.leverage, square, _groups(block))

    @property
    def residual_df(self) -> int:
        return self.score.size - len(self.bread)

    def dispersion(self, gain: float = 0, df: int = 0) -> float:
        """After an addition. Counts may vary more than their family allows, which is no curve."""
        if self.fit.design.response.levels:
            return 1.0
        left = max(self.square - gain, 1e-14 * self.square) / (self.residual_df - df)
        return left if self.fit.family.has_dispersion else max(left, 1.0)

    def add_each(self, each: Sequence[Array]) -> list[Addition | None]:
        """Each set of columns alone. They share their products, since a wide design is slow to read."""
        ends = np.cumsum([columns.shape[1] for columns in each])
        cross = self._products(self.panel, np.hstack(each))
        along = (self.bread @ cross.reshape(len(self.bread), -1)).reshape(cross.shape)
        shares = (np.split(whole, ends[:-1], axis=3) for whole in (cross, along))
        return list(map(self._addition, each, *shares))

    def _products(self, known: DesignMatrix, columns: Array) -> Array:
        """Z′WX, shaped (predictor, column of Z, predictor, column of X), by the smaller array of products."""
        (n, m), q = self.score.shape, columns.shape[1]
        if known.is_thin_for(m):
            pairs = (known.dense[:, :, None] * columns[:, None]).reshape(n, -1)
            sums = pairs.T @ self.weight.reshape(n, -1)
        else:
            sums = known.back((columns[:, :, None, None] * self.weight[:, None]).reshape(n, -1))
        return sums.reshape(-1, q, m, m).transpose(2, 0, 3, 1)

    def _addition(self, columns: Array, cross: Array, along: Array) -> Addition | None:
        """None if the model spans the columns already, or has too few rows for them."""
        m, q = self.score.shape[1], columns.shape[1]
        cross, along = cross.reshape(-1, m * q), along.reshape(-1, m * q)
        own = self._products(DesignMatrix(columns), columns).reshape(m * q, m * q)
        sizes, axes = np.linalg.eigh(own - cross.T @ along)
        new = sizes > 1e-6 * own.diagonal().max()
        if not 0 < (df := int(new.sum())) <= self.residual_df - 3:
            return None
        whiten = axes[:, new] / np.sqrt(sizes[new])
        step = (self.score.T @ columns).ravel() @ whiten
        gain = float(step @ step)
        p = special.fdtrc(df, self.residual_df - df, gain / df / self.dispersion(gain, df))
        return Addition(columns, gain, df, float(p), whiten, along @ whiten, step)

    def confirmed(self, addition: Addition) -> float:
        """The larger of its p-value and a sandwich's, so that unequal variance or one row is no evidence."""
        m, df = self.score.shape[1], addition.df
        parts = zip(addition.whiten.reshape(m, -1, df), addition.along.reshape(m, -1, df), strict=True)
        new = np.stack([addition.columns @ mix - self.panel.times(known) for mix, known in parts], axis=1)
        weighted = self.weight @ new
        leverage = self.leverage + np.einsum("nad,nad->n", new, weighted)
        left = (self.score - weighted @ addition.step) / np.maximum(1 - leverage / m, 0.02)[:, None]
        scores, free = np.einsum("nad,na->nd", new, left), self.residual_df - df
        if self.groups is not None:
            scores = np.column_stack([np.bincount(self.groups, column) for column in scores.T])
            free = min(free, len(scores) - df)
        if free < 1:
            return 1.0
        meat = scores.T @ scores + 1e-14 * self.square / len(self.score) * np.eye(df)
        wald = addition.step @ np.linalg.solve(meat, addition.step)
        if self.groups is not None:  # Hotelling's scaling, since the meat has few terms
            wald *= free / (len(scores) - 1)
        return max(addition.p, float(special.fdtrc(df, free, wald / df)))


def separates(fit: RegressionFit, columns: Array) -> bool:
    """Whether the likelihood would lose its maximum with these columns added. A sample cannot tell."""
    block = sample_of(fit)
    if fit.family.is_least_squares or fit.solution.model.firth or len(block) < fit.nobs:
        return False
    layout = Layout(block.layout.intercept, (*block.layout.terms, (Numbers(_ADDED, columns.shape[1]),)))
    wider = replace(block, layout=layout, columns=block.columns | {_ADDED: columns})
    try:
        solve_glm(Rows.of(wider), fit.family, len(block))
    except (Separated, Stalled, OnEdge):
        return True
    return False


def _groups(block: Block) -> Array | None:
    """Clusters, or else stretches of time long enough to be nearly independent."""
    if block.cluster is not None:
        return np.unique(block.cluster, return_inverse=True)[1]
    if block.time is None:
        return None
    times, order = np.unique(block.time, return_inverse=True)
    return order * min(len(times), max(15, int(len(times) ** 0.5))) // len(times)
