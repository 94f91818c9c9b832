"""Writing a file so that a failure leaves the earlier one whole."""

import hashlib
import os
import sys
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from linstat.core.errors import DataError

STANDARD_INPUT = Path("-")
"""Among inputs, any file that holds just what came from standard input. A pipe has no name to go by."""
_piped: set[tuple[int, bytes]] = set()
"""The size and digest of that."""


def read_standard_input() -> bytes:
    content = sys.stdin.buffer.read()
    _piped.add((len(content), hashlib.sha256(content).digest()))
    return content


def is_among(output: Path, inputs: Iterable[Path]) -> bool:
    """Whether writing to `output` would replace one of the `inputs`, under whatever name."""
    for source in inputs if output.is_file() else ():
        with suppress(OSError):  # the input is gone
            if _was_piped(output) if source == STANDARD_INPUT else output.samefile(source):
                return True
    return False


def _was_piped(path: Path) -> bool:
    return any(
        path.stat().st_size == size and hashlib.sha256(path.read_bytes()).digest() == digest
        for size, digest in _piped
    )


def write_atomically(path: str | os.PathLike[str], content: bytes, inputs: Iterable[Path] = ()) -> None:
    """Put `content` at `path` in one step, refusing to replace any of the `inputs`."""
    with replacing(path, inputs) as file:
        file.write(content)


@contextmanager
def replacing(path: str | os.PathLike[str], inputs: Iterable[Path] = ()) -> Iterator[BinaryIO]:
    """A file to write to, which takes the place of `path` only when it is complete."""
    target = Path(path).expanduser()
    try:
        if is_among(target, inputs):
            raise DataError(f"{target.name} is the input, and is never overwritten. Choose another name.")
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
