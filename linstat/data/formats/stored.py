"""The bytes of one file: on disk or from a pipe, compressed or not."""

import bz2
import gzip
import hashlib
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from linstat.core.errors import DataError, listing
from linstat.core.system.files import read_standard_input

_COMPRESSIONS: dict[tuple[bytes, ...], Any] = {
    (b"\x1f\x8b",): gzip.open,
    tuple(b"BZh%d1AY&SY" % level for level in range(1, 10)): bz2.open,
    (b"\xfd7zXZ",): lzma.open,
    (b"\x28\xb5\x2f\xfd",): lambda stream: io.BufferedReader(pa.CompressedInputStream(stream, "zstd")),
}
_WRAPPERS = (".gz", ".bz2", ".xz", ".zst", ".zip")
_WORKBOOK_MEMBERS = {"[Content_Types].xml", "content.xml"}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


@dataclass(frozen=True)
class Stored:
    name: str
    path: Path | None = None
    content: bytes | None = None
    """All of a pipe, which can be read only once."""

    @classmethod
    def of(cls, path: Path, name: str) -> "Stored":
        """A file, or what a named pipe gives."""
        if path.is_file():
            return cls(name, path.resolve())
        with _reporting(name):
            return cls(name, content=path.read_bytes())

    @classmethod
    def standard_input(cls) -> "Stored":
        return cls("standard input", content=read_standard_input())

    @property
    def size(self) -> int:
        """The bytes as stored."""
        return self.path.stat().st_size if self.path else len(self.content or b"")

    @property
    def suffix(self) -> str:
        """The extension that tells the format, under any that tells the compression."""
        suffixes = [suffix for suffix in Path(self.name.lower()).suffixes if suffix not in _WRAPPERS]
        return suffixes[-1] if suffixes else ""

    @cached_property
    def compressed(self) -> bool:
        with self.open() as plain, self._raw() as raw:
            return plain.read(16) != raw.read(16)

    @cached_property
    def plain_size(self) -> int:
        """The uncompressed bytes, estimated from how far the first megabyte expands."""
        if not self.compressed:
            return self.size
        with self._raw() as raw, self.open(raw) as plain:
            expanded = len(plain.read(1 << 16))
            while raw.tell() < 1 << 20 and expanded < 1 << 27 and (more := len(plain.read(1 << 18))):
                expanded += more
            return self.size * expanded // raw.tell()

    def stamp(self) -> tuple[int, int] | None:
        """What changes when the file does."""
        status = self.path.stat() if self.path and self.path.exists() else None
        return status and (status.st_size, status.st_mtime_ns)

    def sha256(self) -> str:
        with _reporting(self.name), self._raw() as raw:
            return hashlib.file_digest(raw, "sha256").hexdigest()

    @contextmanager
    def open(self, raw: IO[bytes] | None = None) -> Iterator[IO[bytes]]:
        """The uncompressed bytes. Damage found while they are read becomes a `DataError`."""
        with _reporting(self.name), ExitStack() as stack:
            stream: Any = raw or stack.enter_context(self._raw())
            magic = stream.read(10)
            stream.seek(0)
            for starts, unpack in _COMPRESSIONS.items():
                if magic.startswith(starts):
                    stream = stack.enter_context(unpack(stream))
            if magic.startswith(b"PK\x03\x04"):
                stream = stack.enter_context(self._member(stream))
            yield stream

    def unpacked(self) -> "Stored":
        """The same file, fit for readers that jump about in it."""
        if not self.compressed:
            return self
        with self.open() as stream:
            return replace(self, path=None, content=stream.read())

    @contextmanager
    def open_for_arrow(self) -> Iterator[pa.NativeFile]:
        """An uncompressed file as Arrow's own, which it reads without holding up Python."""
        with (
            _reporting(self.name),
            pa.OSFile(str(self.path)) if self.path else pa.BufferReader(self.content) as file,
        ):
            yield file

    def _raw(self) -> io.BufferedReader | io.BytesIO:
        return self.path.open("rb") if self.path else io.BytesIO(self.content or b"")

    def _member(self, stream: IO[bytes]) -> IO[bytes]:
        archive = zipfile.ZipFile(stream)
        if _WORKBOOK_MEMBERS & set(archive.namelist()):
            stream.seek(0)
            return stream
        members = [
            x for x in archive.infolist() if not x.is_dir() and not Path(x.filename).name.startswith(".")
        ]
        if len(members) != 1 or members[0].flag_bits & 1:
            held = listing(member.filename for member in members) or "nothing"
            raise DataError(f"{self.name} holds {held}, not one table without a password. Unzip it first.")
        return archive.open(members[0])


@contextmanager
def _reporting(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        if isinstance(error, FileNotFoundError | PermissionError):
            raise DataError(f"Cannot read {name}: {error.strerror}.") from error
        if isinstance(error, pa.ArrowNotImplementedError):
            remedy = "Save a column of an unusual type, such as polars' Int128, as text."
            raise DataError(f"Cannot read {name}: {str(error).rstrip('.')}. {remedy}") from error
        raise damaged(name, error) from error


def damaged(name: str, error: Exception, remedy: str = "") -> DataError:
    """The error for a file that its library gave up on."""
    reason = str(error).partition("\n")[0].rstrip(".")
    return DataError(f"{name} is damaged or cut short ({reason}). Save or copy it again{remedy}.")
