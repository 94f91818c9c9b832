"""Starting values for a density of which nothing is known but how to compute it.

Each parameter has candidates taken from the data, such as a mean, a spread, their reciprocals and a line
through the logarithms. The likelihood itself chooses among them, so the data's units do not matter.
"""

from collections.abc import Callable, Sequence

import numpy as np

from linstat.core.types import Array
from linstat.likelihood.links import LINKS
from linstat.likelihood.typed.function import LogDensity

ROWS = 150
"""Those on which candidates are judged."""
DRAWS, RIVALS, SWEEPS = 300, 6, 3
"""Random combinations of candidates; the best that are improved, a parameter at a time; and how often."""
_PLAIN = (1.0, 0.5, 2.0, 5.0, 0.1, 0.9, 20.0, 0.01, 100.0, -0.01, -0.1, -1.0)
"""Zero is not among them, since so many densities divide by a parameter."""


def guesses(density: LogDensity, y: Array, smooths: Sequence[Callable[[Array], Array]]) -> list[Array]:
    """Several rough η for these rows, the likeliest first."""
    with np.errstate(all="ignore"):
        candidates = [
            _candidates(y, part.link, smooth)
            for part, smooth in zip(density.parameters, smooths, strict=True)
        ]
    # The extremes decide whether a parameter that bounds the support is possible.
    judged = np.unique([*np.linspace(0, len(y) - 1, ROWS).astype(int), *y.argmin(axis=0), *y.argmax(axis=0)])
    few, columns = [each[:, judged] for each in candidates], y[judged].T

    def merit(choices: Array) -> Array:
        """The log-likelihood of each combination. One with fewer impossible rows is always better."""
        values = density(columns, [each[chosen] for each, chosen in zip(few, choices.T, strict=True)])
        values = np.broadcast_to(values, (len(choices), len(judged)))
        return values.clip(-1e200, 1e200).sum(axis=1)

    rng = np.random.default_rng(0)
    drawn = np.column_stack([rng.integers(len(each), size=DRAWS) for each in few])
    drawn = np.unique(np.vstack([np.zeros_like(drawn[0]), drawn]), axis=0)
    rough = drawn[np.argsort(-merit(drawn), kind="stable")[:RIVALS]]
    improved = np.array([_improved(choice, merit, [len(each) for each in few]) for choice in rough])
    improved = improved[np.argsort(-merit(improved), kind="stable")]
    # Improving can merge a mixture's components, which the rough ones still hold apart.
    distinct = list(dict.fromkeys(map(tuple, [*improved, *rough])))[:RIVALS]
    return [np.array([each[k] for each, k in zip(candidates, choice, strict=True)]).T for choice in distinct]


def _improved(choice: Array, merit: Callable[[Array], Array], counts: list[int]) -> Array:
    for _ in range(SWEEPS):
        before = choice
        for k, count in enumerate(counts):
            trials = np.tile(choice, (count, 1))
            trials[:, k] = np.arange(count)
            choice = trials[merit(trials).argmax()]
        if (choice == before).all():
            break
    return choice


def _candidates(y: Array, link: str, smooth: Callable[[Array], Array]) -> Array:
    """A row for each: values of one predictor, which its design can give."""
    response, forward = y[:, 0], LINKS[link].forward
    positive = response[response > 0]
    logs = np.log(np.maximum(response, positive.min() / 2)) if len(positive) else np.zeros(len(y))
    line, log_line = smooth(response), smooth(logs)
    spreads = np.array([np.std(response - line), np.median(abs(response - line)), np.std(logs - log_line)])
    sizes = [abs(response).mean(), *spreads, *spreads[::2] ** 2, (response.mean() / spreads[0]) ** 2]
    sizes += [response.mean() / spreads[0] ** 2]
    for other in y.T[1:]:  # a rate per exposure, a slope, or a place along a curve
        sizes += [abs(other).mean(), abs(response).mean() / abs(other).mean()]
    low, high = response.min(), response.max()
    places = [*np.quantile(response, [0.5, 0.2, 0.8]), low - spreads[1] / 2, high + spreads[1] / 2, low / 2]
    values = np.array([*_PLAIN, *places, *sizes, *np.reciprocal(sizes), -sizes[0]])
    constants = forward(values)
    constants = np.array(list(dict.fromkeys(constants[np.isfinite(constants)])))
    flat = smooth(np.zeros(len(y)))
    unit = smooth(np.ones(len(y))) - flat
    lines = [] if link in ("logit", "probit") else [log_line, smooth(-logs)]
    if link == "identity":
        lines += [line + shift * spreads[0] * unit for shift in (0, -1, 1)]
    elif link != "log" and 0 <= low <= high <= 1:
        lines.append(smooth(forward(0.05 + 0.9 * response)))
    return np.vstack([flat + np.outer(constants, unit), *lines])
