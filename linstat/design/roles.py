"""The columns that a model's options name."""

from dataclasses import dataclass
from typing import Any

from linstat.core.errors import DataError
from linstat.design.language.expression import Node, parse_expression
from linstat.design.language.functions import data_nodes, read_call

_COMPUTABLE = ("trials", "offset", "exposure")
OF_INDEX = ("cluster", "second_cluster", "time", "id")
"""The roles that an index, a level of one, or a file's row names may play."""


@dataclass(frozen=True)
class Roles:
    """The column that plays each role, or None. Trials, an offset or an exposure may be an `I(...)`."""

    weights: str | None = None
    frequencies: str | None = None
    trials: str | None = None
    offset: str | None = None
    exposure: str | None = None
    cluster: Any = None
    """A column. Given a list of two, it keeps the first, and the other becomes `second_cluster`."""
    time: str | None = None
    id: str | None = None
    second_cluster: str | None = None
    sampling_weights: str | None = None
    """Weights that are declared to be a sample's. `weights` then names the same column."""

    def __post_init__(self) -> None:
        if self.sampling_weights is not None:
            if self.weights is not None and str(self.weights) != str(self.sampling_weights):
                raise DataError("Give weights or sampling_weights, not both.")
            object.__setattr__(self, "weights", self.sampling_weights)
        if isinstance(names := self.cluster, list | tuple) and all(isinstance(name, str) for name in names):
            if not 1 <= len(set(names)) == len(names) <= 2:
                raise DataError(f"cluster takes one column, or two different ones, not {len(names)} names.")
            object.__setattr__(self, "cluster", names[0])
            object.__setattr__(self, "second_cluster", names[1] if names[1:] else None)

    @property
    def clusters(self) -> tuple[str, ...]:
        """The columns that the errors are clustered by: none, one or two."""
        return tuple(name for name in (self.cluster, self.second_cluster) if name is not None)

    @property
    def options(self) -> dict[str, Any]:
        """The roles as a model takes them.

        >>> Roles(cluster=["firm", "year"], sampling_weights="w").options
        {'cluster': ['firm', 'year'], 'sampling_weights': 'w'}
        """
        options: dict[str, Any] = self.given
        return options | {"cluster": list(self.clusters)} if options.pop("second_cluster", None) else options

    def require_one_clustering(self, model: str) -> None:
        """For a model that has no two-way form."""
        if self.second_cluster:
            raise DataError(f"{model} takes one column as cluster, not two.")

    @property
    def given(self) -> dict[str, str]:
        """The column of each role that has one.

        >>> Roles(weights="w").given
        {'weights': 'w'}
        """
        given = {role: name for role, name in vars(self).items() if name is not None}
        if self.sampling_weights is not None:
            del given["weights"]
        return given

    def expression(self, role: str) -> Node | None:
        """What a role is computed by, or None if it is a column or absent."""
        text = getattr(self, role)
        if role not in _COMPUTABLE or not (isinstance(text, str) and text.startswith("I(")):
            return None
        tree = parse_expression(text)
        for node in data_nodes(tree):
            if node.kind == "call" and read_call(node).learns:
                raise node.error(f"{node.value} depends on the other rows, so it cannot give the {role}.")
        return tree

    def columns(self, *roles: str) -> list[str]:
        """The columns behind some roles, or else behind all of them.

        >>> Roles(weights="w", trials="I(s + f)").columns()
        ['w', 's', 'f']
        """
        names = []
        for role, name in self.given.items():
            if role in roles or not roles:
                tree = self.expression(role)
                names += [node.value for node in data_nodes(tree) if node.kind == "name"] if tree else [name]
        return names
