"""A fit as a file of versioned JSON, which predicts without its data. Nothing in a file is run."""

import hashlib
import json
import os
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from linstat.core.errors import DataError
from linstat.core.system.files import write_atomically
from linstat.models.catalogue import MODELS
from linstat.models.fit import Fit
from linstat.models.records.format1 import migrate
from linstat.models.records.forms import Record, RecordError

FORMAT = 2


def save(fit: Fit, path: str | os.PathLike[str]) -> None:
    """Write a fit as JSON. The file holds no rows, except those of a local fit, which predicts from them.

    >>> import linstat, pathlib, tempfile
    >>> fit = linstat.ols("y ~ x", {"x": [1, 2, 3, 4], "y": [1, 3, 2, 4]})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(fit, pathlib.Path(folder, "fit.json"))
    ...     load(pathlib.Path(folder, "fit.json")).predict({"x": [5]}).round(1).tolist()
    [4.5]
    """
    if not isinstance(fit, Fit):
        raise DataError(f"save takes a fit and then a path, not a {type(fit).__name__} first.")
    record = {"model": fit.spec.name} | _record_of(fit.spec.name).to_record(fit)
    document = {"format": FORMAT, "sha256": _checksum(record), "fit": record}
    text = json.dumps(document, allow_nan=False, separators=(",", ":")) + "\n"
    write_atomically(path, text.encode(), fit.dataset.loaded.paths if fit.dataset else ())


def load(path: str | os.PathLike[str]) -> Fit:
    """Read a fit that `save` wrote (see its example). It predicts and prints, but has no rows to diagnose."""
    file = Path(path).expanduser()
    damaged = f"{file.name} is damaged, or is not a fit that linstat saved. Fit the model and save it again."
    try:
        document = json.loads(file.read_bytes())
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise DataError(damaged) from error
    match document:
        case {"format": int(version), "fit": _} if version > FORMAT:
            raise DataError(
                f"{file.name} is in format {version}, from a newer linstat; this one reads up to format "
                f"{FORMAT}. Upgrade linstat."
            )
        case {"format": 1 | 2 as version, "sha256": digest, "fit": record, **others} if (
            digest == _checksum(record) and not others
        ):
            try:
                return _fit_of(migrate(record) if version == 1 else record)
            except RecordError as error:
                raise DataError(
                    f"{file.name} holds a fit that this linstat does not know: it {error}. Upgrade linstat, "
                    "or fit the model and save it again."
                ) from error
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise DataError(damaged) from error
        case {"format": _, "coefficients": _}:
            raise DataError(f"{file.name} is a summary from --json, which cannot predict. Use --save.")
    raise DataError(damaged)


def _fit_of(record: dict[str, Any]) -> Fit:
    if (model := record.pop("model")) not in MODELS:
        raise RecordError(f"has the unknown model {model!r}")
    return _record_of(model).from_record(record)


def _record_of(model: str) -> Record:
    return resolve_name(f"linstat.models.{MODELS[model].record}")


def _checksum(record: object) -> str:
    """A changed digit still parses, and would predict wrongly. Spacing and the order of keys may change."""
    return hashlib.sha256(json.dumps(record, sort_keys=True).encode()).hexdigest()
