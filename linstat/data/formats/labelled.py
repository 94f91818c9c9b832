"""Stata, SPSS and SAS files, with their variable labels, value labels and codes for missing."""

import io
import re
from collections.abc import Iterator, Sequence
from functools import partial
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
from linstat.data.value_labels import code_text

_DURATION = re.compile(r"([DM]?TIME|HHMM|MMSS|HOUR|TOD|(E|IS)8601TM)[\d.]*|%-?t[cC]HH[:MSs.]*")
"""The formats of SPSS, SAS and Stata that show a length of time."""


class Labelled(Reader):
    """Its pieces hold codes. Whether labels replace them is decided for the whole table."""

    def __init__(self, stored: Stored, options: Options, kind: str) -> None:
        """`kind` is pyreadstat's name for the format, such as "dta"."""
        options.allow("a Stata, SPSS or SAS file", "encoding", "decimal", "na")
        self.stored, self.options, self.kind = stored, options, kind
        self.notation = options.notation(typed=True)
        about = self._read(metadataonly=True, **({"user_missing": True} if kind == "sav" else {}))[1]
        self.names, self.size = about.column_names, about.number_rows
        self.labels = {name: tidy(label) for name, label in about.column_names_to_labels.items() if label}
        formats = about.original_variable_types
        self.durations = {name for name in self.names if _DURATION.fullmatch(formats.get(name) or "")}
        self.missing_codes = {
            name: [code for code, label in labels.items() if self._is_missing(about, name, code, label)]
            for name, labels in about.variable_value_labels.items()
        }
        value_labels = {name: self._value_labels(about, name) for name in about.variable_value_labels}
        self.value_labels = {name: labels for name, labels in value_labels.items() if labels}

    def rows(self) -> int:
        return self.size or self.stored.size // (8 * len(self.names) or 1)

    def tasks(self, names: Sequence[str], size: Size) -> Iterator[Task]:
        yield partial(self._piece, names)

    def _piece(self, names: Sequence[str]) -> Piece:
        frame = self._read(usecols=list(names or self.names[:1]))[0]
        # pyreadstat makes a time of day of a duration, and so loses its whole days.
        if durations := [name for name in names if name in self.durations]:
            counts = self._read(usecols=durations, disable_datetime_conversion=True)[0]
            for name in durations:
                frame[name] = pd.to_timedelta(counts[name], unit="ms" if self.kind == "dta" else "s")
        for name in names:
            if codes := self.missing_codes.get(name):
                frame[name] = frame[name].mask(frame[name].isin(codes))
        columns = {name: as_arrow(frame[name]) for name in names}
        return Piece((self.stored.name, 0), len(frame), columns, self.notation)

    def _is_missing(self, about: Any, name: str, code: str | float, label: str) -> bool:
        """Whether the file or the user declares a labelled code to be missing, by itself or by its label."""
        if isinstance(code, str) and about.readstat_variable_types[name] != "string":
            return True  # Stata's .a to .z
        if any(span["lo"] <= code <= span["hi"] for span in about.missing_ranges.get(name, ())):
            return True
        declared = self.notation.missing - {""}
        return (
            code in self.notation.missing_numbers or code in self.notation.missing or tidy(label) in declared
        )

    def _value_labels(self, about: Any, name: str) -> dict[str, str]:
        labels = about.variable_value_labels[name]
        codes = sorted(set(labels) - set(self.missing_codes[name]))
        texts = distinct([tidy(labels[code]) or code_text(code) for code in codes])
        return {tidy(code_text(code)): text for code, text in zip(codes, texts, strict=True)}

    def _read(self, **options: Any) -> tuple[pd.DataFrame, Any]:
        source = self.stored.path or io.BytesIO(self.stored.content or b"")
        if self.options.encoding:
            options["encoding"] = self.options.encoding
        try:
            return getattr(pyreadstat, f"read_{self.kind}")(source, **options)
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
            raise damaged(self.stored.name, error, "; if its text is garbled, set --encoding") from error
