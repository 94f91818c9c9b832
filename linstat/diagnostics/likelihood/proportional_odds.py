"""Does each term have one slope at every cutpoint? A score test of each, against a slope a cutpoint."""

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.block import Block, scaled
from linstat.core.design_matrix import DesignMatrices, DesignMatrix
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import EVIDENCE, Unanswerable, sample_of, sampling
from linstat.diagnostics.finding import NO_REMEDY, Finding, Remedy, severity
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import evidence
from linstat.likelihood.links import LINKS
from linstat.models.likelihood.ordinal import OrdinalFit

MATERIAL_CHANCE = 0.04
"""The root mean square change in the chance of being above a cutpoint, where that is greatest."""
MOST_CLASSES, MOST_COLUMNS = 20, 200
ROWS_A_SLOPE = 5
"""With fewer for each slope that a test adds, its statistic is not chi-square."""


def ask(fit: OrdinalFit) -> Finding | None:
    classes, kept = fit.family.classes, fit.solution.model.bases[0].kept
    terms = {term.label: np.arange(term.start, term.stop)[kept[term.span]] for term in fit.design.terms}
    terms = {label: columns for label, columns in terms.items() if len(columns)}
    if classes == 2 or not terms:
        return None
    if classes > MOST_CLASSES or len(kept) > MOST_COLUMNS:
        raise Unanswerable(f"it takes up to {MOST_CLASSES} classes and {MOST_COLUMNS} coefficients")
    block = sample_of(fit)
    tested = [name for name, own in terms.items() if ROWS_A_SLOPE * len(own) * (classes - 2) <= len(block)]
    if not tested:
        raise Unanswerable("there are too few rows to give any term a slope at each cutpoint")
    columns, test = block.matrix(), _ScoreTest(fit, block)
    table = pd.DataFrame(
        [test.of(columns[:, terms[name]]) for name in tested],
        pd.Index(tested, name="term"),
        ["df", "statistic", "p", "change"],
    )
    ending = sampling(fit)
    if untested := len(terms) - len(tested):
        ending += f" Too few rows leave {untested:,} of the {len(terms):,} terms untested."
    if not len(found := table[table["p"] * len(table) < EVIDENCE]):
        return Finding("ok", f"No term's slope clearly differs among the cutpoints.{ending}", table=table)
    worst = found["change"].idxmax()
    p, change = found.loc[worst, ["p", "change"]]
    message = (
        f"The slope of {worst} differs among the cutpoints ({evidence(p * len(table))}), so one coefficient "
        f"is an average of unlike effects. A slope for each would move the chance of a higher class by about "
        f"{100 * change:.1f} percentage points in a typical row.{ending}"
    )
    consequence = change / MATERIAL_CHANCE
    remedy = _remedy(fit) if consequence >= 1 else NO_REMEDY
    return Finding(severity(consequence), message, remedy, consequence, table=table)


def _remedy(fit: OrdinalFit) -> Remedy:
    advice = "Try another link, or the multinomial model, which gives each class slopes of its own."
    if fit.design.roles.weights or fit.design.roles.offset:
        return Remedy("Try another link, or a logistic regression for each cutpoint.")
    return Remedy(advice, Call.of(fit).changed({"link": None, "order": None}, model="multinomial"))


class _ScoreTest:
    """It uses the expected information, which unlike the observed is positive away from a maximum."""

    def __init__(self, fit: OrdinalFit, block: Block) -> None:
        model, family = fit.solution.model, fit.family
        matrices, eta = model.predictor(block, fit.solution.gamma)
        slopes = family.slope(eta) / np.sqrt(family.mean(eta).clip(1e-300))[:, :, None]
        self.information = scaled(slopes.mT @ slopes, block.mass)
        self.scores = scaled(model.expand(block, eta).score, block.mass)
        self.densities = LINKS[family.link].slope(family.cuts(eta))
        self.location, self.family = model.each(matrices)[0], family
        self.robust, self.cluster = fit.covariance.is_robust, block.cluster

    def of(self, columns: Array) -> tuple[int, float, float, float]:
        """The df, statistic and p-value for these columns, and what one Newton step does to the chances."""
        columns = (columns - columns.mean(axis=0)) / columns.std(axis=0).clip(1e-300)
        spacing, cuts = DesignMatrix(np.column_stack([np.ones(len(columns)), columns])), len(self.densities)
        wider = DesignMatrices((self.location, *[spacing] * (cuts - 1)))
        new = np.append(np.zeros(self.location.width), np.tile(np.arange(spacing.width), cuts - 1)) > 0
        information = wider.gram(self.information)
        # Each new score, less what the old parameters account for. A sample's old scores are not zero.
        efficient = np.eye(len(new))[:, new]
        efficient[~new] = -_inverse(information[np.ix_(~new, ~new)])[0] @ information[np.ix_(~new, new)]
        score, variance = wider.back(self.scores) @ efficient, efficient.T @ information @ efficient
        moved = self.family.cuts(wider.times(efficient @ _inverse(variance)[0] @ score)) * self.densities
        if self.robust:
            rows = np.hstack([own.array() * self.scores[:, [k]] for k, own in enumerate(wider.each)])
            rows = rows @ efficient
            if self.cluster is not None:
                rows = pd.DataFrame(rows).groupby(self.cluster).sum().to_numpy()
            variance = rows.T @ rows
        inverse, df = _inverse(variance)
        statistic = float(score @ inverse @ score)
        return df, statistic, special.chdtrc(max(df, 1), statistic), np.sqrt((moved**2).mean(axis=1).max())


def _inverse(matrix: Array) -> tuple[Array, int]:
    """A generalised inverse and the rank, since a sample may lack a level."""
    scale = np.sqrt(matrix.diagonal().clip(0)) + (matrix.diagonal() <= 0)
    values, axes = np.linalg.eigh(matrix / np.outer(scale, scale))
    root = axes[:, values > 1e-10] / np.sqrt(values[values > 1e-10]) / scale[:, None]
    return root @ root.T, root.shape[1]
