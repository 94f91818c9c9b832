"""A fit as versioned JSON, which predicts without its data.

A file holds the fields of the fit's dataclasses. Every later release must read it, so renaming or
removing a saved field needs a new `FORMAT`, while a new field needs only a default. Nothing in a file
is run or imported: its tags only choose among the classes listed here.
"""

import dataclasses
import hashlib
import json
import math
import os
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import cattrs
import numpy as np
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from linstat.core.errors import DataError
from linstat.core.files import write_atomically
from linstat.core.layout import Factor, Levels, Numbers, Powers
from linstat.core.types import Array
from linstat.likelihood.catalogue import FAMILIES
from linstat.likelihood.family import Family
from linstat.likelihood.multinomial import Multinomial
from linstat.models.fit import Fit
from linstat.models.lda.fit import LdaFit
from linstat.models.local.fit import LocalFit
from linstat.models.penalised.lasso_fit import (
    BinomialElasticNetFit,
    BinomialLassoFit,
    ElasticNetFit,
    LassoFit,
)
from linstat.models.penalised.ridge import BinomialRidgeFit, RidgeFit
from linstat.models.regression.glm import BinomialFit, GlmFit
from linstat.models.regression.logistic import LogisticFit
from linstat.models.regression.multinomial import MultinomialFit
from linstat.models.regression.ols import OlsFit

FORMAT = 1

FITS: dict[str, type[Fit]] = {
    "ols": OlsFit,
    "logistic": LogisticFit,
    "glm": GlmFit,
    "binomial": BinomialFit,
    "multinomial": MultinomialFit,
    "ridge": RidgeFit,
    "binomial_ridge": BinomialRidgeFit,
    "lasso": LassoFit,
    "binomial_lasso": BinomialLassoFit,
    "elastic_net": ElasticNetFit,
    "binomial_elastic_net": BinomialElasticNetFit,
    "lda": LdaFit,
    "local": LocalFit,
}
_ELEMENTS = {"f": "float64", "i": "int64", "u": "int64", "b": "bool"}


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
    fields = _converter().unstructure(fit, Fit)
    document = {"format": FORMAT, "sha256": _checksum(fields), "fit": fields}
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
        case {"format": 1, "sha256": checksum, "fit": fields} if checksum == _checksum(fields):
            try:
                return _converter().structure(fields, Fit)  # type: ignore[type-abstract]
            except (cattrs.BaseValidationError, AttributeError, LookupError, TypeError) as error:
                raise DataError(
                    f"{file.name} holds a model that this linstat does not know. Upgrade linstat."
                ) from error
        case {"format": _, "coefficients": _}:
            raise DataError(f"{file.name} is a summary from --json, which cannot predict. Use --save.")
    raise DataError(damaged)


def _plain(value: Any) -> Any:
    """Nested numbers, text and sequences as strict JSON holds them, with "inf" and "nan" as text."""
    if hasattr(value, "items"):
        return {str(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    exact = math.isfinite(value) if isinstance(value, float) else isinstance(value, int | None)
    return value if exact else str(value)


def _checksum(fields: object) -> str:
    """A changed digit still parses, and would predict wrongly. Spacing and the order of keys may change."""
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()


@cache
def _converter() -> cattrs.Converter:
    converter = cattrs.Converter()

    def unsaved(cls: Any) -> dict[str, Any]:
        fields = dataclasses.fields(cls)
        return {field.name: override(omit=True) for field in fields if not field.metadata.get("saved", True)}

    converter.register_unstructure_hook_factory(
        dataclasses.is_dataclass, lambda cls: make_dict_unstructure_fn(cls, converter, **unsaved(cls))
    )
    converter.register_structure_hook_factory(
        dataclasses.is_dataclass, lambda cls: make_dict_structure_fn(cls, converter, **unsaved(cls))
    )
    loose = (Any, str | int | list[str])
    converter.register_unstructure_hook_func(lambda kind: kind in loose, _plain)
    for number in (int, float, bool):
        converter.register_unstructure_hook(number, _plain)
    converter.register_structure_hook(
        float, lambda value, _: float(value) if isinstance(value, str) else value
    )
    converter.register_structure_hook(str | int | list[str], lambda value, _: value)
    converter.register_unstructure_hook_func(lambda kind: kind == Array, _from_array)
    converter.register_structure_hook_func(lambda kind: kind == Array, _to_array)
    _tag(converter, Fit, FITS)
    _tag(converter, Family, {**FAMILIES, Multinomial.name: Multinomial})
    _tag(converter, Factor, {"numbers": Numbers, "powers": Powers, "levels": Levels})
    return converter


def _tag(converter: cattrs.Converter, base: Any, classes: Mapping[str, type]) -> None:
    """Save each of the `classes` that may stand for `base` with its tag."""
    tags = {cls: tag for tag, cls in classes.items()}
    converter.register_unstructure_hook_func(
        lambda kind: kind == base, lambda value: {"class": tags[type(value)], **converter.unstructure(value)}
    )
    converter.register_structure_hook_func(
        lambda kind: kind == base, lambda fields, _: converter.structure(fields, classes[fields["class"]])
    )


def _from_array(array: Array) -> dict[str, Any]:
    # BLAS rounds differently for the two orders, and a loaded fit is to predict the very same floats.
    order: Any = "F" if np.isfortran(array) else "C"
    values = array.ravel(order).tolist()
    return {
        "type": _ELEMENTS[array.dtype.kind],
        "shape": list(array.shape),
        "order": order,
        "values": values if np.isfinite(array).all() else _plain(values),
    }


def _to_array(fields: dict[str, Any], _: object) -> Array:
    dtype = {name: np.dtype(name) for name in _ELEMENTS.values()}[fields["type"]]
    return np.array(fields["values"], dtype).reshape(fields["shape"], order=fields["order"])
