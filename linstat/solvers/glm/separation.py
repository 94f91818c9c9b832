"""Deciding exactly whether the likelihood has a maximum, by linear programming.

There is none when some direction of the coefficients lowers no row's likelihood and raises at least one.
The program starts from a sample's rules and adds those that its answer breaks, so it never holds all rows.
It runs only in doubt: a Newton step that has shrunk to nothing already proves that a maximum exists.
"""

from dataclasses import replace

import numpy as np

from linstat.core.block import Block
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.solvers.model import GlmModel, RegressionModel

RULES_A_ROUND = 500
SLACK = 1e-11
"""How far, as a share of its terms, rounding may leave a row on the wrong side."""
INFEASIBLE = 2


class Separated(Exception):
    """`direction` (in the design's coefficients, with few terms) makes `rows` outcomes ever more certain."""

    def __init__(self, direction: Array, rows: int) -> None:
        self.direction, self.rows = direction, rows


def rule_out_separation(model: RegressionModel, rows: Rows, scale: Array) -> None:
    """Raise `Separated` if there is no maximum. `scale` is the size of each coefficient's column."""
    if not isinstance(model, GlmModel) or model.firth or model.family.escapes(rows.glimpse(1).y) is None:
        return
    _search(model, rows, scale)
    if (basis := model.basis).mixed.size:
        # Separated rows often tie exactly in the given columns. Mixing nearly collinear ones blurs that.
        used = np.flatnonzero(basis.weights.any(axis=1))
        plain = replace(basis, plain=used, mixed=basis.mixed[:, :0], exact=False)
        squares = rows.sum(lambda block: plain.design_matrix(block).gram(None).diagonal())
        _search(replace(model, basis=plain), rows, np.resize(np.sqrt(squares / rows.size), model.size))


def _search(model: GlmModel, rows: Rows, scale: Array) -> None:
    def moves(block: Block) -> Array:
        return np.asarray(model.family.escapes(block.y))

    def rules(block: Block) -> Array:
        each = np.einsum("nrm,nj->nrmj", moves(block), model.basis.design_matrix(block).array())
        return each.reshape(-1, model.size) / scale

    gain = (
        rows.sum(lambda block: model.basis.design_matrix(block).back(moves(block).sum(axis=1)).ravel("F"))
        / scale
    )
    held = _distinct(rules(rows.sample(max(RULES_A_ROUND // model.family.predictors, 2 * model.basis.rank))))
    while (direction := _sparsest_direction(model, held, gain, scale)) is not None:
        weights = (direction / scale).reshape(model.family.predictors, -1).T
        size = np.abs(direction).sum()

        def test(block: Block, weights: Array = weights, size: float = size) -> tuple[Array, Array, int]:
            change = (
                np.einsum("nrm,nm->nr", moves(block), model.basis.design_matrix(block).times(weights)) / size
            )
            worst = change.min(axis=1)
            broken = np.flatnonzero(worst < -SLACK)
            return *_worst(worst[broken], block.position[broken]), int((change.max(axis=1) > 1e-7).sum())

        _, broken, certain = rows.sum(
            test, lambda a, b: (*_worst(np.append(a[0], b[0]), np.append(a[1], b[1])), a[2] + b[2])
        )
        if not len(broken):
            if certain:
                gamma = direction / scale * (np.abs(direction) > 1e-9 * size)
                beta, parts = model.to_design @ gamma, np.abs(model.to_design) @ np.abs(gamma)
                raise Separated(beta * (np.abs(beta) > 1e-7 * parts), certain)  # the rest only cancels
            return
        more = _distinct(np.vstack([held, rules(rows.take(np.sort(broken)))]))
        if len(more) == len(held):
            return  # the classes overlap, though by less than the program's tolerance
        held = more


def _distinct(rules: Array) -> Array:
    return np.unique(rules[rules.any(axis=1)], axis=0)


def _worst(changes: Array, positions: Array) -> tuple[Array, Array]:
    order = np.argsort(changes, kind="stable")[:RULES_A_ROUND]
    return changes[order], positions[order]


def _sparsest_direction(model: GlmModel, rules: Array, gain: Array, scale: Array) -> Array | None:
    """The direction of least L1 norm, the constant aside, that keeps the rules and gains something."""
    from scipy.optimize import linprog

    if not gain.any():
        return None
    cost = np.ones((model.family.predictors, model.basis.rank))
    cost[:, : int(model.basis.has_constant)] = 1e-6
    bounds = np.vstack([rules, gain / np.abs(gain).max()])
    # Tied rows make the program degenerate, and now and then the simplex method gives up or ends loosely.
    direction = None
    for method in ("highs-ds", "highs-ipm"):
        result = linprog(
            np.tile(cost.ravel(), 2),
            A_ub=np.hstack([-bounds, bounds]),
            b_ub=np.append(np.zeros(len(rules)), -1),
            method=method,
            options={"primal_feasibility_tolerance": 1e-10},
        )
        if result.status == INFEASIBLE:
            break
        if result.success:
            direction = result.x[: model.size] - result.x[model.size :]
            if (rules @ direction >= -SLACK * np.abs(direction).sum()).all():
                break
    return direction
