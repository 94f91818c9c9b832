"""R's B-splines and natural splines."""

import numpy as np

from linstat.core.errors import DataError
from linstat.core.types import Array
from linstat.design.language.functions import FunctionCall, inner_knot_count
from linstat.design.transforms.quantiles import Learner, quantiles


def learn_knots(label: str, call: FunctionCall) -> Learner:
    """Learn the knots, with the boundaries first and last."""
    inner, ends = call.options["knots"], call.options["Boundary.knots"]
    wanted = inner_knot_count(call) if inner is None else 0
    found = yield from quantiles(np.linspace(0, 1, wanted + 2), ends)
    if not found:
        raise DataError(f"{label} has no values between its boundary knots. Move them.")
    low, high = ends or (found[0], found[-1])
    knots = found[1:-1] if inner is None else inner
    if low == high:
        raise DataError(f"{label} is undefined, because the values do not vary. Remove it from the formula.")
    if not all(low < knot < high for knot in knots):
        remedy = "Too many values are tied: lower df, or give knots." if inner is None else "Move them."
        raise DataError(f"The knots of {label} must lie strictly between {low:g} and {high:g}. {remedy}")
    return (low, *knots, high)


def spline(x: Array, call: FunctionCall, knots: tuple[float, ...]) -> Array:
    """The basis at `x`. Beyond the boundaries `bs` continues its last piece, and `ns` a straight line."""
    from scipy.interpolate import BSpline

    degree = call.options.get("degree", 3)
    padded = np.pad(knots, degree, mode="edge")
    columns = np.eye(len(padded) - degree - 1)[:, 0 if call.options["intercept"] else 1 :]
    if call.function == "bs":
        return BSpline(padded, columns, degree)(x)
    ends = [knots[0], knots[-1]]
    # Keep the combinations that have no curvature at either boundary.
    straight = np.linalg.qr(BSpline(padded, columns, degree)(ends, nu=2).T, mode="complete").Q[:, 2:]
    natural = BSpline(padded, columns @ straight, degree)
    inside = np.clip(x, knots[0], knots[-1])
    basis, beyond = natural(inside), np.flatnonzero(x != inside)
    basis[beyond] += (x - inside)[beyond, None] * natural(inside[beyond], nu=1)
    return basis
