"""The columns that a model's options name."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Roles:
    """The column that plays each role, or None."""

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
