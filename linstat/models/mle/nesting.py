"""Whether one typed density is another with some parameters held, as an exponential is a Weibull."""

from itertools import product

import numpy as np

from linstat.inference.distributions import joint_test
from linstat.inference.testing.restriction import Test
from linstat.models.mle.fit import MleFit

ROWS = 200
MOST_HELD = 4


def held_test(small: MleFit, large: MleFit) -> tuple[Test, str] | None:
    """The likelihood-ratio test, if holding the further parameters at 0 or 1 gives the smaller density.

    The shared parameters must have the same names and links, and the smaller's terms be among the larger's.
    """
    inner, outer = small.family.density, large.family.density
    extra = [part for part in outer.parameters if part not in inner.parameters]
    designs = dict(zip(outer.parameters, large.design.parts, strict=True))
    is_within = all(
        part in designs and set(own.names) <= set(designs[part].names)
        for part, own in zip(inner.parameters, small.design.parts, strict=True)
    )
    alike = [(fit.account.signature, fit.design.roles.offset, fit.family.parts[0]) for fit in (small, large)]
    if not (is_within and 0 < len(extra) <= MOST_HELD and set(inner.columns) == set(outer.columns)):
        return None
    if alike[0][:2] != alike[1][:2] or (small.design.roles.offset and alike[0] != alike[1]):
        return None
    block = small.rows.sample(ROWS)
    theirs = large.rows.take(block.position)
    if not all(np.array_equal(values, theirs.columns.get(key, ())) for key, values in block.columns.items()):
        return None
    # Away from the estimates too, since two densities may agree at one point by chance.
    away = small.solution.gamma + small.solution.root.sum(axis=1) / np.sqrt(len(small.solution.gamma))
    eta = np.vstack([small.solution.model.predictor(block, at)[1] for at in (small.solution.gamma, away)])
    y = np.tile(large.family.response(theirs), (2, 1))
    wanted = inner(np.tile(small.family.response(block), (2, 1)).T, eta.T)
    choices = (
        (0.0, 1.0) if part.link == "identity" and designs[part].layout.intercept else (0.0,) for part in extra
    )
    for held in product(*choices):
        values = dict(zip(inner.parameters, eta.T, strict=True)) | dict(zip(extra, held, strict=True))
        at = np.column_stack(np.broadcast_arrays(*(values[part] for part in outer.parameters)))
        found = outer.expand(y, at)
        scores = found.score[:, [outer.parameters.index(part) for part in extra]]
        # A parameter that does nothing there, as a vanished component's, leaves the statistic no chi-square.
        is_regular = np.isfinite(scores).all() and scores.any(axis=0).all()
        if is_regular and np.allclose(-found.loss, wanted, rtol=1e-10, atol=1e-10):
            return _test(small, large)
    return None


def _test(small: MleFit, large: MleFit) -> tuple[Test, str]:
    df, gain = large.parameters - small.parameters, max(2 * (large.loglik - small.loglik), 0.0)
    if small.covariance.is_robust or large.covariance.is_robust:
        note = "their densities differ, so only the likelihood ratio applies, and it is not robust"
        return Test(df, np.nan, np.nan, np.nan, note=note), ""
    return Test(df, *joint_test(gain, df, np.inf), gain), "likelihood-ratio chi-square"
