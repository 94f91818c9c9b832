"""A table drawn from a typed log-density, of which nothing is known but its text."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

import linstat
from linstat.core.errors import DataError, listing
from linstat.core.types import Array
from linstat.design.notation.conditions import clauses
from linstat.design.notation.spelling import latex
from linstat.design.notation.trees import name as name_node
from linstat.design.notation.trees import names_in
from linstat.likelihood.links import LINKS
from linstat.likelihood.row import Part
from linstat.likelihood.typed.function import LogDensity, read
from linstat.likelihood.typed.integral import Integral, integrate
from linstat.likelihood.typed.quadrature import FINE
from linstat.models.mle.statement import read_formulas, require_of_one_row, written_formulas
from linstat.verification.derivation.simulation import Experiment, of_likelihood

USUAL_RESPONSES = ("y", "x", "t", "k")
TRUTH = {"identity": 0.5, "log": 1.2, "logit": -0.5, "probit": -0.3}
"""The linear predictor of each parameter after the first, by its link."""
_RESPONSES = (
    (-1.5, 0.4, 2.5),
    (0.4, 1.3, 2.5),
    (0.2, 0.4, 0.8),
    (0, 1, 3),
    (0, 0, 1),
    (1, 2, 3),
    (11.5, 13, 17),
)
"""Some values from each range that a response may have."""


def experiment(
    rng: np.random.Generator, logdensity: str | None = None, wrt: str | None = None, where: str | None = None
) -> Experiment:
    if not isinstance(logdensity, str) or not isinstance(wrt or "", str) or not isinstance(where or "", str):
        raise DataError('derive takes a model, such as ols, or a log-density, such as "y*log(mu) - mu".')
    density = _density(logdensity, wrt, where or "")
    (response,), parts = density.columns, density.parameters
    y, integral = _range(density)
    chances: dict[bytes, tuple[Array, Array]] = {}

    def draw(eta: Array) -> Array:
        """By inverting the distribution function, which is integrated once."""
        if (key := eta.tobytes()) not in chances:
            found = integral.masses(density, np.full((len(eta), 1), y), eta, FINE)
            chances[key] = found.nodes, found.shares().cumsum(axis=1)
        nodes, below = chances[key]
        return nodes[np.arange(len(eta)), (below[:, :-1] < rng.random((len(eta), 1))).sum(axis=1)]

    def model(formula: str, table: Any) -> Any:
        table = pd.DataFrame(table).rename(columns={"y": response})
        sides = [formula.partition("~")[2].strip(), *["1"] * len(parts[1:])]
        return linstat.mle(
            "; ".join(written_formulas(parts, sides)), table, logdensity=logdensity, where=where
        )

    constants = [TRUTH[part.link] for part in parts[1:]]
    first, *others = (latex(name_node(name)) for name in density.names)
    fixed = [
        f"${name} = {float(LINKS[part.link].inverse(np.array(eta))):.3g}$"
        for name, part, eta in zip(others, parts[1:], constants, strict=True)
    ]
    linked = first if parts[0].link == "identity" else rf"\mathrm{{{parts[0].link}}}({first})"
    setting = f"which is ${linked}$, with {listing(fixed)}" if fixed else f"which is ${linked}$"
    return of_likelihood(model, draw, constants, setting, rng)


def _density(text: str, wrt: str | None, where: str) -> LogDensity:
    """Unless the parameters are named, they are all but the response. Each gets the link that it needs."""
    given = read_formulas("; ".join(f"{each} ~ 1" for each in clauses(wrt)))[0] if wrt else ()
    reading = read(text, where, [part.name for part in given])
    names = [re.sub("_i$", "", name) for name in names_in(reading.tree)]
    reading = read(text, where, names)
    require_of_one_row(reading.tree)
    free = [name for name in dict.fromkeys(names) if name not in [part.name for part in given]]
    ranked = [name for name in (*names_in(*reading.outcomes), *USUAL_RESPONSES) if name in free]
    columns = free if given else ranked[:1]
    parts = given or tuple(Part(name) for name in free if name not in columns)
    if len(columns) != 1 or not parts or {part.name for part in parts} - set(names):
        raise DataError(
            f"The log-density has {listing(names) or 'no names'}. One must be the response and the rest "
            'parameters. Name those, as in wrt="mu, sigma", and fix any other, as in where="n = 10".'
        )
    density = LogDensity(text, where, parts, tuple(columns))
    return replace(density, parameters=tuple(_linked(density, k) for k in range(len(parts))))


def _linked(density: LogDensity, place: int) -> Part:
    part, y = density.parameters[place], np.unique(_RESPONSES)

    def at(value: float) -> Array:
        return density([y], np.where(np.arange(len(density.parameters)) == place, value, 0.6))

    def allows(value: float) -> bool:
        return bool(np.isfinite(at(value)).sum() >= np.isfinite(at(0.4)).sum())

    # A scale enters some densities by its square alone, but is still meant to be positive.
    if part.link != "identity" or (allows(-0.4) and not np.array_equal(at(-0.4), at(0.4))):
        return part
    return part._replace(link="log" if allows(1.7) else "logit")


def _range(density: LogDensity) -> tuple[float, Integral]:
    """A possible response, and a reading under which it is a density."""
    found = []
    for values in _RESPONSES:
        y = np.array(values, float)[:, None]
        eta = np.tile([TRUTH[part.link] for part in density.parameters], (len(y), 1))
        if np.isfinite(density(y.T, eta.T)).all():
            integral = integrate(density, y, eta, np.full(eta.shape[1], 0.5))
            if integral.is_sound and integral.support:
                found.append((values[1], integral))
    if not found:
        raise DataError(
            f"No table can be drawn from this: over no range of {density.columns[0]} is its integral free of "
            f"{listing(density.names)}. Look for a missing term, and fix any name that is no parameter, as "
            'in where="n = 10".'
        )
    return min(found, key=lambda each: (not each[1].is_complete, each[1].omission is not None))
