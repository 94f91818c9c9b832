"""Results as strict JSON, in which a number that is not finite is null."""

import json
import math
from collections.abc import Iterable
from typing import Any

import pandas as pd

from linstat.cli.inference import PLAIN
from linstat.models.abilities import has_cutpoints
from linstat.models.comparison import Comparison
from linstat.models.fit import Fit

FORMAT = 1


def dumps(content: dict[str, Any]) -> str:
    return json.dumps(_strict({"format": FORMAT} | content), indent=2, allow_nan=False)


def of_fit(fit: Fit, level: float, tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    """A fit with its tables, of which "coefficients" is empty for a model that has none."""
    account, response = fit.account, fit.design.response
    notes = [
        *account.origin.notes,
        *fit.notes,
        *(note for table in tables.values() for note in table.attrs.get("notes", ())),
    ]
    return {
        "model": fit.model,
        "formula": fit.formula,
        "options": fit.options,
        "nobs": fit.nobs,
        "rows": {"read": account.read, "used": account.used, "dropped": account.dropped},
        "event": response.event,
        "classes": response.levels,
        "references": fit.design.references,
        "level": level,
        "coefficients": [],
        **({"cutpoints": fit.constants(level)} if has_cutpoints(fit) else {}),
        **tables,
        "statistics": fit.statistics(),
        "notes": list(dict.fromkeys(notes)),
    }


def extras(
    scores: pd.Series | None, findings: Iterable[Any] | None, checks: Iterable[Any] | None
) -> dict[str, Any]:
    """Those of the held-out scores, the findings and the checks that were asked for."""
    content: dict[str, Any] = {} if scores is None else {"test": scores}
    for key, items, names in (
        ("findings", findings, ("name", "severity", "message", "remedy")),
        ("checks", checks, ("name", "status", "value", "reference", "tolerance", "reason")),
    ):
        if items is not None:
            content[key] = [{name: getattr(item, name) for name in names} for item in items]
    return content


def of_comparison(comparison: Comparison, level: float) -> dict[str, Any]:
    models = [
        {"name": name} | of_fit(fit, level, PLAIN.tables(fit, level, 0))
        for name, fit in comparison.fits.items()
    ]
    tests = comparison.tests().to_dict("records")
    return {
        "models": models,
        "statistics": comparison.statistics(),
        "tests": tests,
        "notes": comparison.notes,
    }


def _strict(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return _strict(value.reset_index(allow_duplicates=True).to_dict("records"))
    if isinstance(value, dict | pd.Series):
        return {str(key): _strict(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _strict(value.tolist())
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
