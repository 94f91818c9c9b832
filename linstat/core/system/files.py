"""Writing a file so that a failure leaves the earlier one whole."""

import os
import re
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from linstat.core.errors import DataError

STANDARD_INPUT = Path("-")
"""Among inputs, the file that standard input is redirected from, if there is one."""
IsOwn = Callable[[Path], bool]
"""Whether an existing file is of the kind that is to be written."""


def is_among(output: Path, inputs: Iterable[Path]) -> bool:
    """Whether writing to `output` would replace one of the `inputs`, under whatever name."""
    for source in inputs if output.is_file() else ():
        with suppress(OSError, ValueError):  # the input is gone, or is no file
            status = os.fstat(sys.stdin.fileno()) if source == STANDARD_INPUT else source.stat()
            if os.path.samestat(output.stat(), status):
                return True
    return False


def beginning_with(pattern: bytes) -> IsOwn:
    """Whether a file's first bytes match a regular expression."""

    def is_own(path: Path) -> bool:
        with path.open("rb") as file:
            return bool(re.match(pattern, file.read(4096)))

    return is_own


def write_atomically(
    path: str | os.PathLike[str], content: bytes, inputs: Iterable[Path] = (), is_own: IsOwn | None = None
) -> None:
    """Put `content` at `path` in one step, as `replacing` does."""
    with replacing(path, inputs, is_own) as file:
        file.write(content)


@contextmanager
def replacing(
    path: str | os.PathLike[str], inputs: Iterable[Path] = (), is_own: IsOwn | None = None
) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` only when it is complete.

    It never replaces one of the `inputs`. Data that came by a pipe or a frame are not among those, so an
    output that could have a data file's name also says what its own kind looks like.
    """
    target = Path(path).expanduser()
    try:
        if is_among(target, inputs):
            raise DataError(f"{target.name} is the input, and is never overwritten. Choose another name.")
        if is_own and target.is_file() and target.stat().st_size and not is_own(target):
            raise DataError(
                f"{target.name} holds something else, and is not overwritten. "
                "Choose another name, or delete it first."
            )
        is_device = target.exists() and not target.is_file()  # or a pipe: written to, never replaced
        with target.open("wb") if is_device else _draft(target.resolve()) as file:
            yield file
    except OSError as error:
        raise DataError(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def _draft(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)  # a private report stays private
            yield file
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
