"""Where else Firth's penalised likelihood may have a peak.

An outlying row holds much information while its outcome is in doubt, and none once it is certain. So the
penalty can make a peak for each choice of the rows that are left in doubt.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from linstat.core.block import Block, stack
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.linear import inverse_root
from linstat.solvers.model import GlmModel

LOOSE_VARIANCE = 2.0
"""Of a row's η. Where every row's is less, the penalty bends too little to make a second peak."""
MOST_ROWS = 8
"""Those whose doubt is reversed, one at a time."""
DOUBTFUL = 3.0
"""A row's outcome is in doubt where its η is nearer to zero."""


def other_starts(model: GlmModel, rows: Rows, gamma: Array, space: Array | None) -> Iterator[Array]:
    """Points that differ from the peak at `gamma`, along the columns of `space` only if it is given.

    Each of the loosest rows is put in doubt or, if it is so already, moved out by three standard errors. Then
    three and six unpenalised steps make several rows certain at once.
    """
    plain = replace(model, firth=False)

    def newton_step(at: Array) -> tuple[Array, Array] | None:
        """With the covariance."""
        loss, score, information = plain.evaluate(rows, at, "expected")
        assert information is not None
        root = inverse_root(information if space is None else space.T @ information @ space)
        if loss == np.inf or root is None:
            return None
        root = root if space is None else space @ root
        return root @ (score @ root), root @ root.T

    if (found := newton_step(gamma)) is None:
        return
    covariance = found[1]

    def loosest(block: Block) -> list[Block]:
        variances = model.variance(model.design_matrix(block), covariance).reshape(len(block), -1).max(axis=1)
        loose = np.flatnonzero(variances > LOOSE_VARIANCE)
        firsts = np.unique(np.log(variances[loose]).round(2), return_index=True)[1]  # one of a rare level's
        return [block[loose[firsts[-MOST_ROWS:]]]]

    if not len(loose := stack(rows.sum(loosest))):
        return
    matrix, etas = model.predictor(loosest(loose)[0], gamma)
    for columns, eta in zip(matrix.array(), etas, strict=True):
        row = model.for_each_predictor(columns[None])
        own = row @ covariance @ row.T
        move = np.where(np.abs(eta).max() < DOUBTFUL, 3 * np.sign(eta) * np.sqrt(own.diagonal()), -eta)
        yield gamma + covariance @ row.T @ np.linalg.pinv(own) @ move
    for steps in range(1, 7):
        gamma = gamma + found[0]
        if steps % 3 == 0:
            yield gamma
        if (found := newton_step(gamma)) is None:
            return
