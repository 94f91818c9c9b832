"""A mixed model fitted again to a sample of whole groups, or with a changed formula."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from linstat.core.block import Block
from linstat.core.folds import uniform
from linstat.core.rows import Rows
from linstat.models.mixed.fit import MixedFit
from linstat.models.mixed.mixed import mixed
from linstat.models.mixed.solving import is_within

F = TypeVar("F", bound=MixedFit)

FEWEST_GROUPS = 20


def outermost(fit: MixedFit, rows: Rows) -> str | None:
    """The grouping that holds all the others' groups whole, if one does."""
    name = min(fit.groups, key=fit.group_counts.__getitem__)
    return name if all(is_within(rows, other, name) for other in fit.groups if other != name) else None


def sample_of_groups(fit: MixedFit, size: int) -> Block:
    """About `size` rows, in whole groups unless those are so large that too few would be left."""
    rows, counts = fit.rows, fit.group_counts
    if rows.size <= size:
        return rows.whole()
    share, name = size / rows.size, outermost(fit, rows)
    if name is None or counts[name] * share < FEWEST_GROUPS:
        name = fit.solution.structure.factors[0].name
    count = len(fit.groups[name])
    wanted = min(max(round(count * share), FEWEST_GROUPS), count)
    chosen, thinned = np.random.default_rng(0).permutation(count) < wanted, share * count / wanted
    kept = rows.where(lambda part: chosen[part.groups[name]] & (uniform(part.position, 0) < 1.05 * thinned))
    return kept.sample(2 * size)


def fitted_to(fit: F, block: Block) -> F:
    """The same model on these rows, which knows only their groups."""
    groups, codes = {}, dict(block.groups)
    for name, own in fit.groups.items():
        present, codes[name] = np.unique(codes[name], return_inverse=True)
        if own.cells is None:
            groups[name] = replace(own, levels=(tuple(own.labels[present]),))
        else:
            groups[name] = replace(own, cells=own.cells[present])
    return replace(fit, groups=groups).refit(Rows.of(replace(block, groups=codes)))


def with_formula(fit: MixedFit, formula: str, columns: dict[str, Any] | None = None) -> MixedFit:
    """Another model of the same rows, which may use further `columns`, by Laplace's approximation."""
    options = {name: value for name, value in fit.options.items() if name not in ("id", "time")}
    options["quadrature"] = 1
    return mixed(formula, fit.model_frame().assign(**columns or {}), **options)
