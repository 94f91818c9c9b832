"""The derived score and information, summed over all rows wherever they are."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import NamedTuple

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrix
from linstat.core.parts import add
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.models.regression.fit import RegressionFit
from linstat.solvers.glm.dispersion import best_dispersion
from linstat.solvers.linear import inflation_of, lengths, whitening
from linstat.verification.audit.frame import Frame
from linstat.verification.check import TOLERANCE, Check, compared, not_comparable
from linstat.verification.derivation.rowwise import rowwise

SAFE_INFLATION = 1e5
"""Up to this variance inflation, inverting the information keeps about eleven digits."""
CLOSE = 1e4
"""When the terms of η are this many times the noise, their rounding begins to show."""
ROUNDING = 1e-6
"""No gap is set against less than this share of the terms that cancelled to give the value."""


class Sums(NamedTuple):
    """In the frame's columns, at the dispersion that maximises the likelihood."""

    loglik: float
    terms: float
    """The size of the log-likelihood's terms."""
    score: Array
    expected: Array
    observed: Array | None
    weight: float
    """The information about a constant added to η."""
    pearson: float
    nuisance: Array | None
    """The other parameter's score, its information, and the size of that score's terms."""


@dataclass(frozen=True, eq=False)
class Audit:
    """What the derivation alone says at a fit's estimates."""

    frame: Frame
    nuisance: float
    """linstat's value of the density's other parameter, in the frame's unit."""
    sums: Sums
    score: Array
    """Penalised, for Firth's fit."""
    nobs: int
    closeness: float
    """The size of η's terms over that of the noise. Residuals lose as many digits as it has."""

    @cached_property
    def root(self) -> Array | None:
        """U with UU′ the inverse information, or None if that is not positive definite."""
        return whitening(self.sums.expected) if np.isfinite(self.score).all() else None

    @property
    def curvature(self) -> Array:
        return self.sums.expected if self.sums.observed is None else self.sums.observed

    @cached_property
    def se(self) -> Array:
        """The classical standard errors."""
        residual_df = self.nobs - len(self.score)
        ratio = self.sums.pearson / residual_df if self.frame.family.has_dispersion and residual_df else 1
        return self._unit_se * np.sqrt(ratio)

    @cached_property
    def _unit_se(self) -> Array:
        assert self.root is not None
        return lengths(self.frame.to_design, self.root)

    @property
    def loglik(self) -> float:
        return self.sums.loglik - self.nobs * np.log(self.frame.unit)

    @property
    def loglik_scale(self) -> float:
        """What a gap in the log-likelihood is set against. Its units can put it near zero by chance."""
        return max(abs(self.loglik), self.nobs, ROUNDING * self.sums.terms)

    @cached_property
    def coef_scale(self) -> Array:
        """What a gap in a coefficient is set against: its size, or its standard error if that is larger."""
        rounding = ROUNDING * np.sqrt(self.sums.weight) * self._unit_se
        return np.maximum(np.abs(self.frame.coef.ravel("F")), np.maximum(self.se, rounding))

    def nuisance_check(self, name: str, reference: float, reason: str, against: str) -> Check:
        """The other parameter against a value for it, both in the frame's unit."""
        assert self.sums.nuisance is not None
        _, information, terms = self.sums.nuisance
        size, rounding = max(self.nuisance, abs(information) ** -0.5), ROUNDING * terms / abs(information)
        if rounding * TOLERANCE > 1e-3 * size:
            reason = "It is so near zero that the plain formula for its score is lost in rounding."
            return not_comparable(name, reason, against=against)
        unit = self.frame.dispersion_unit
        value, scale = self.nuisance * unit, max(size, rounding) * unit
        return compared(
            name,
            value,
            reference * unit,
            TOLERANCE,
            reason,
            against=against,
            scale=scale,
            noise=1e-15 * self.closeness,
        )


def audit(fit: RegressionFit) -> Audit:
    """One pass for most fits. Nearly dependent columns and very close fits take a few more."""
    frame, rows, solution = Frame.of(fit), fit.rows, fit.solution
    nuisance = 1.0 if fit.family.overdispersion is None else fit.family.overdispersion
    if fit.family.has_dispersion and not solution.is_exact:
        nuisance = best_dispersion(solution.model, rows, solution.deviance, fit.nobs) / frame.dispersion_unit
    sums = sums_at(frame, rows, nuisance)
    closeness = _closeness(frame, sums, fit.nobs)
    close = closeness > CLOSE or solution.is_exact
    for _ in range(4):
        gram = pooled(sums.expected, fit.family.predictors)
        inflation = inflation_of(gram)
        if not np.isfinite(abs(gram) @ np.ones(len(gram))).all() or gram.diagonal().min() <= 0:
            break
        if inflation < SAFE_INFLATION and (frame.exact or not close):
            break
        frame = frame.whitened(gram)
        frame = frame.compensated() if close or inflation > SAFE_INFLATION**2 else frame
        sums = sums_at(frame, rows, nuisance)
    found = _penalised(fit, Audit(frame, nuisance, sums, sums.score, fit.nobs, closeness))
    if frame.exact and found.root is not None:
        # Merely rounding such coefficients moves the fit, so go on to the maximum before measuring there.
        frame = replace(frame, step=found.root @ (found.score @ found.root))
        sums = sums_at(frame, rows, nuisance)
        found = _penalised(fit, replace(found, frame=frame, sums=sums, score=sums.score))
    return found


def sums_at(frame: Frame, rows: Rows, nuisance: float) -> Sums:
    """One pass at the frame's point."""

    def of(original: Block) -> Sums:
        with np.errstate(all="ignore"):  # wrong estimates may overflow, and then fail their checks
            block, panel, eta = frame.view(original)
            each, count = rowwise(frame.family, block, eta, nuisance), block.count
            score, expected, observed, other = each.score(), each.expected(), each.observed(), each.nuisance()
            pearson = score[:, 0] ** 2 / expected[:, 0, 0] if frame.family.has_dispersion else 0 * block.y
            return Sums(
                scaled(each.logdensity(), count).sum(),
                scaled(each.rounding(), count).sum(),
                panel.back(scaled(score, count)).ravel("F"),
                panel.gram(scaled(expected, count)),
                None if observed is None else panel.gram(scaled(observed, count)),
                scaled(expected[:, 0, 0], count).sum(),
                scaled(pearson, count).sum(),
                None if other is None else scaled(other, count).sum(axis=0),
            )

    return rows.sum(of, cells=frame.family.predictors**2)


def firth_score(frame: Frame, rows: Rows, nuisance: float, covariance: Array) -> Array:
    """The gradient of half the information's log determinant, by differences of each row's information."""

    def of(original: Block) -> Array:
        with np.errstate(all="ignore"):
            block, panel, eta = frame.view(original)
            spread = predictor_variance(panel, covariance)

            def traced(move: Array) -> Array:
                return (rowwise(frame.family, block, eta + move, nuisance).expected() * spread).sum(
                    axis=(1, 2)
                )

            h = 1e-3
            slopes = [
                (8 * (traced(h * axis) - traced(-h * axis)) - traced(2 * h * axis) + traced(-2 * h * axis))
                / (12 * h)
                for axis in np.eye(eta.shape[1])
            ]
            return panel.back(scaled(np.column_stack(slopes), block.count)).ravel("F") / 2

    return rows.sum(of, cells=frame.family.predictors**2)


def predictor_variance(panel: DesignMatrix, covariance: Array) -> Array:
    """The covariance of each row's predictors, of shape (n, m, m)."""
    spans = [slice(at, at + panel.width) for at in range(0, len(covariance), panel.width)]
    halves = [[panel.quadratic(covariance[a, b] + covariance[b, a]) for b in spans] for a in spans]
    return np.array(halves).transpose(2, 0, 1) / 2


def pooled(information: Array, predictors: int) -> Array:
    """The sum of its diagonal blocks: a Gram matrix of the columns."""
    rank = len(information) // predictors
    return reduce(
        add, (information[at : at + rank, at : at + rank] for at in range(0, len(information), rank))
    )


def _closeness(frame: Frame, sums: Sums, nobs: int) -> float:
    origin = np.append(frame.shift, np.zeros(len(frame.slopes) - len(frame.shift)))[frame.kept]
    with np.errstate(all="ignore"):
        norms = np.sqrt(pooled(sums.expected, frame.family.predictors).diagonal() + origin**2 * sums.weight)
        terms = np.abs(frame.slopes[frame.kept]).max(axis=1) @ norms * frame.stretch
        return float((terms + np.sqrt(sums.weight) * (frame.family.link == "log")) / np.sqrt(nobs))


def _penalised(fit: RegressionFit, found: Audit) -> Audit:
    if not fit.solution.model.firth or found.root is None:
        return found
    gradient = firth_score(found.frame, fit.rows, found.nuisance, found.root @ found.root.T)
    return replace(found, score=found.score + gradient)
