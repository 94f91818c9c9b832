"""Running the solver on a dataset, with its refusals put in the formula's words."""

import numpy as np

from linstat.core.block import Block, scaled
from linstat.core.errors import ConvergenceError, DataError, LinstatError, SeparationError, listing
from linstat.core.groups import RowGroups, sum_by_group
from linstat.core.limits import require_square
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.design.dataset import Dataset
from linstat.inference.covariances.covariance import Covariance
from linstat.inference.covariances.satterthwaite import Satterthwaite
from linstat.likelihood.family import ScalarFamily
from linstat.models.failures import named_failures, require_support
from linstat.models.mixed.groups import Groups, components_of, wanted_terms
from linstat.solvers.mixed.identification import Unidentified
from linstat.solvers.mixed.solution import MixedSolution
from linstat.solvers.mixed.solve import solve_mixed

DENSE_COPIES = 8
"""Of the dense block, at the peak of a fit."""


def require_room(dataset: Dataset, groups: dict[str, Groups], memory: int) -> None:
    """Refuse a model whose dense block, or whose sums by group, would pass the memory budget."""
    require_square(fixed := dataset.design.layout.width)
    sizes, widths = dict.fromkeys(groups, 0), dict.fromkeys(groups, 0)
    for component in components_of(dataset.design):
        widths[component.grouping] += len(component.names)
        sizes[component.grouping] += len(component.names) * len(groups[component.grouping])
    first, *rest = sorted(sizes, key=lambda name: -sizes[name])
    dense = sum(sizes[name] for name in rest)
    # A small budget is meant for the rows, and should not stop a model whose sums are small by any standard.
    room = max(memory, 2**28)
    if (needed := 8 * DENSE_COPIES * dense**2) > room:
        raise DataError(
            f"Beside {first}, the {dense:,} random effects of {listing(rest)} make a dense block that needs "
            f"{needed / 1e9:,.1f} GB, and the memory budget is {room / 1e9:,.1f} GB. Drop a random term, "
            "merge groups, or raise memory."
        )
    if (needed := 8 * DENSE_COPIES * sum(sizes.values()) * (fixed + widths[first])) > max(room, 2**30):
        raise DataError(
            f"The sums of {fixed:,} fixed columns in the groups of {first} need {needed / 1e9:,.1f} GB, more "
            "than the memory budget. Use fewer terms, or raise memory."
        )


def solve(
    dataset: Dataset, groups: dict[str, Groups], family: ScalarFamily, reml: bool, nodes: int | None
) -> tuple[MixedSolution, Covariance]:
    """The maximum and its covariance, or an error that names the cause and the remedy."""
    announce("Fitting")
    require_support(dataset, family)
    wanted = wanted_terms(dataset.design, groups)
    try:
        with named_failures(dataset, family):
            solution = solve_mixed(dataset.rows, family, wanted, dataset.account.nobs, reml, nodes)
    except Unidentified as failure:
        raise _refusal(dataset, groups, failure) from None
    except SeparationError as failure:  # Firth's penalty is no remedy here
        cause = str(failure).partition(" Use firth")[0]
        raise SeparationError(f"{cause} Drop the term, or merge its levels.") from None
    except ConvergenceError as failure:
        cause = str(failure).partition(". Try")[0]
        raise ConvergenceError(f"{cause}. Try fewer random terms, or uncorrelated ones with ||.") from None
    if dataset.design.roles.cluster:
        return solution, _clustered(solution, dataset)
    return solution, _classical(solution)


def _classical(solution: MixedSolution) -> Covariance:
    if solution.slopes is None:
        return Covariance("classical", np.inf)
    # σ² is profiled out of the other parameters, so its own error is independent of theirs.
    size, whiten = len(solution.point), np.linalg.inv(solution.root) / np.sqrt(solution.variance)
    slopes = np.concatenate([whiten @ solution.slopes @ whiten.T, np.eye(len(whiten))[None]])
    spread = np.zeros((size + 1, size + 1))
    spread[:size, :size] = solution.spread
    spread[size, size] = 2 / (solution.residual_df if solution.reml else solution.nobs)
    return Covariance("classical", solution.residual_df, small_sample=Satterthwaite(slopes, spread))


def _clustered(solution: MixedSolution, dataset: Dataset) -> Covariance:
    """The sandwich. V⁻¹ times the marginal residuals is the weights times the conditional ones."""
    rows, cluster = dataset.rows, dataset.design.roles.cluster
    for factor in solution.structure.factors:
        if not is_within(rows, factor.name, str(cluster)):
            raise DataError(
                f"Some groups of {factor.name} lie in several clusters of {cluster}, which are then not "
                "independent. Cluster by a column that holds whole groups, or leave cluster out."
            )

    def scores(block: Block, by: RowGroups) -> Array:
        residuals = scaled(block.y - solution.predictor(block), block.mass)
        return solution.model.design_matrix(block).totals(by.weighing(residuals))

    sums = sum_by_group(rows, lambda block: np.asarray(block.cluster), scores).sums @ solution.root
    count, meat = len(sums), sums.T @ sums
    sizes, axes = np.linalg.eigh(meat)
    blind = axes[:, sizes < 1e-12 * solution.variance]
    meat *= count / (count - 1) * (solution.nobs - 1) / solution.residual_df
    return Covariance(
        "cluster", count - 1, meat, blind if blind.size else None, groups=count, clusters={cluster: count}
    )


def is_within(rows: Rows, inner: str, outer: str) -> bool:
    """Whether each group of one grouping lies in a single group of another."""

    def pairs(part: Block) -> Array:
        return np.unique(part.groups[inner].astype(np.int64) << 32 | part.groups[outer])

    return bool(np.diff(rows.parts.sum(pairs, np.union1d) >> 32).all())


def _refusal(dataset: Dataset, groups: dict[str, Groups], failure: Unidentified) -> LinstatError:
    design, nobs = dataset.design, dataset.account.nobs
    response = design.response.label
    if failure.cause == "exact":
        return DataError(
            f"The model fits {response} exactly, so there is no residual variance. If {response} is constant "
            "within groups, keep one row for each and use ols."
        )
    components = [components_of(design)[term] for term in failure.terms]
    first, texts = components[0], list(dict.fromkeys(each.term.text for each in components))
    name, text, effect = first.grouping, first.term.text, first.names[failure.column]
    if failure.cause == "separated groups":
        return SeparationError(
            f"Separation: within each group of {name}, the model predicts {response} perfectly, so the "
            f"likelihood keeps rising with the variance of {text}. Keep one row for each group, or drop the "
            f"term."
        )
    messages = {
        "one level": f"{name} has one level in the rows used, and a variance between groups needs several. "
        f"Remove {text}.",
        "a level a row": f"{name} has a different level in each of the {nobs:,} rows, so {text} cannot be "
        f"told from the rows' own variation. Group by a column that repeats, or remove the term.",
        "too many effects": f"{text} has {len(first.names)} effects for each of {len(groups[name]):,} "
        f"groups, and there are only {nobs:,} rows, so they are confounded with the residuals. Remove a "
        "slope.",
        "constant slope": f"{effect} never varies within a group of {name}, so it can have no slope there. "
        f"Remove it from {text}, and keep it among the fixed terms.",
        "aliased": f"In {text}, {effect} is determined by the other columns. Remove it from that term.",
        "out of range": f"The values of a slope in {text} are too large or too small to be squared. Change "
        "its units.",
        "fixed too": f"The fixed terms already give each group of {name} an effect of its own, which leaves "
        f"nothing for {text}. Remove {name} from one or the other.",
        "overlap": f"The variances of {listing(texts)} cannot be told apart: an effect is there twice, or no "
        f"group of {name} has rows that would show a correlation. Remove one, or write || for |.",
        "same groups": f"{name} and {components[-1].grouping} divide the rows into the same groups, so their "
        "variances cannot be told apart. Keep one of them.",
    }
    return DataError(messages[failure.cause])
