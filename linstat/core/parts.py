"""A table in parts: one part in memory, chunks of a large file, or partitions on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, Generic, TypeVar

T = TypeVar("T")
U = TypeVar("U")


def add(left: Any, right: Any) -> Any:
    """Add two summaries: numbers and arrays sum, lists join, tuples and dicts go item by item.

    >>> add((1, {"a": 2}, [7]), (10, {"a": 20, "b": 3}, [8]))
    (11, {'a': 22, 'b': 3}, [7, 8])
    """
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, tuple):
        sums = [add(*pair) for pair in zip(left, right, strict=True)]
        return type(left)(*sums) if hasattr(left, "_fields") else tuple(sums)
    if isinstance(left, dict):
        return {key: add(left.get(key), right.get(key)) for key in left | right}
    return left + right


class Parts(ABC, Generic[T]):
    """Consecutive parts of a table. The functions given to it must not change a part."""

    in_memory: ClassVar[bool] = False

    @abstractmethod
    def map(self, function: Callable[[T], U]) -> "Parts[U]":
        """`function` of each part. Out of memory, it may run again on every pass."""

    @abstractmethod
    def sum(self, function: Callable[[T], U], combine: Callable[[U, U], U] = add) -> U:
        """One pass: `function` of each part, combined in the parts' order. A part may be empty."""

    def first(self, function: Callable[[T], U | None]) -> U | None:
        """The first result that is not None, reading no further where that saves work."""
        return self.sum(function, lambda left, right: right if left is None else left)

    def results(self) -> Generator[T, None, None]:
        """Each part, in order, in this process."""
        yield from self.sum(lambda part: [part])

    def kept(self) -> "Parts[T]":
        """The same parts, stored where the many passes to come will find them cheaply."""
        return self


@dataclass(frozen=True)
class InMemory(Parts[T]):
    """Parts that are at hand, usually just one."""

    items: tuple[T, ...]
    in_memory: ClassVar[bool] = True

    def map(self, function: Callable[[T], U]) -> "InMemory[U]":
        return InMemory(tuple(map(function, self.items)))

    def sum(self, function: Callable[[T], U], combine: Callable[[U, U], U] = add) -> U:
        return reduce(combine, map(function, self.items))
