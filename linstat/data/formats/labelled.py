"""Stata, SPSS and SAS files, with their variable labels, value labels and codes for missing."""

import io
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import pyreadstat

from linstat.data.columns.cells import as_arrow
from linstat.data.columns.spelling import tidy
from linstat.data.formats.reader import Reader, Size, Task
from linstat.data.formats.stored import Stored, damaged
from linstat.data.options import Options
from linstat.data.pieces import Piece
from linstat.data.table import distinct


class Labelled(Reader):
    def __init__(self, stored: Stored, options: Options, kind: str) -> None:
        """`kind` is pyreadstat's name for the format, such as "dta"."""
        options.allow("a Stata, SPSS or SAS file", "encoding", "decimal", "na")
        self.stored, self.options, self.kind = stored, options, kind
        about = self._read(metadataonly=True)[1]
        self.names, self.size = about.column_names, about.number_rows
        self.labels = {name: tidy(label) for name, label in about.column_names_to_labels.items() if label}

    def rows(self) -> int:
        return self.size or self.stored.size // (8 * len(self.names) or 1)

    def tasks(self, names: Sequence[str], size: Size) -> Iterator[Task]:
        def read() -> Piece:
            frame, about = self._read(usecols=list(names or self.names[:1]))
            columns, notes = {}, []
            for name in names:
                values, labels = frame[name], about.variable_value_labels.get(name, {})
                codes = sorted(set(values.dropna()) - {""}) if labels else []
                if codes and set(codes) <= set(labels):
                    levels = distinct([tidy(labels[code]) or str(code) for code in codes])
                    places = pd.Index(codes).get_indexer(values)
                    values = pd.Series(pd.Categorical.from_codes(places, levels, ordered=True))
                elif shown := [code for code in codes if code in labels]:
                    example = f"{shown[0]!r} is {labels[shown[0]]!r}".replace(".0 is", " is", 1)
                    notes.append(
                        f"Only some values of {name!r} have labels ({example}), so it keeps its codes."
                    )
                columns[name] = as_arrow(values)
            notation = self.options.notation(typed=True)
            return Piece((self.stored.name, 0), len(frame), columns, notation, notes=tuple(notes))

        yield read

    def _read(self, metadataonly: bool = False, usecols: list[str] | None = None) -> tuple[pd.DataFrame, Any]:
        source = self.stored.path or io.BytesIO(self.stored.content or b"")
        encoding = {"encoding": self.options.encoding} if self.options.encoding else {}
        read = getattr(pyreadstat, f"read_{self.kind}")
        try:
            return read(source, metadataonly=metadataonly, usecols=usecols, **encoding)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
            raise damaged(self.stored.name, error, "; if its text is garbled, set --encoding") from error
