"""The columns that a model's options name."""

from dataclasses import dataclass

from linstat.design.language.expression import Node, parse_expression
from linstat.design.language.functions import data_nodes, read_call

_COMPUTABLE = ("trials", "offset", "exposure")
OF_INDEX = ("cluster", "time", "id")
"""The roles that an index, a level of one, or a file's row names may play."""


@dataclass(frozen=True)
class Roles:
    """The column that plays each role, or None. Trials, an offset or an exposure may be an `I(...)`."""

    weights: str | None = None
    frequencies: str | None = None
    trials: str | None = None
    offset: str | None = None
    exposure: str | None = None
    cluster: str | None = None
    time: str | None = None
    id: str | None = None

    @property
    def given(self) -> dict[str, str]:
        """The column of each role that has one.

        >>> Roles(weights="w").given
        {'weights': 'w'}
        """
        return {role: name for role, name in vars(self).items() if name is not None}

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
