"""The user's test data, with a fit's predictions of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from linstat.core.block import Block
from linstat.core.errors import DataError
from linstat.core.rows import Rows
from linstat.core.system.progress import announce
from linstat.core.types import Array
from linstat.data.sources import open_table
from linstat.diagnostics.evidence.examination import family_of, has_outcomes
from linstat.inference.scores import Forecast, numeric_scores
from linstat.models.abilities import has_fixed_effects
from linstat.models.fit import Fit


@dataclass(frozen=True, eq=False)
class Holdout:
    file: str | None
    paths: tuple[Path, ...]
    block: Block
    """Its complete rows."""
    expected: Array
    scores: pd.Series
    forecast: Forecast | None
    """For events and classes."""
    left_out: str = ""
    """A sentence on the rows that it cannot score, where groups may be the cause."""

    @classmethod
    def of(cls, fit: Fit, data: Any) -> "Holdout":
        if not fit.predicts_response:
            raise DataError(
                "This model's first parameter is not the response's mean, so it has no predictions to test. "
                "fit.score(data) gives its log loss on other rows."
            )
        announce("Scoring the test data")
        table = open_table(data, na=fit.design.na)
        block, loaded = fit.rows_to_score(table), table.load([])
        expected = Rows.of(block).collect(fit.expected)
        forecast = Forecast.of(block, fit.design.response.levels, expected) if has_outcomes(fit) else None
        scores = scores_of(fit, block, expected)
        left_out = ""
        if has_fixed_effects(fit) and (read := loaded.chunks.sum(lambda chunk: len(chunk.index))) > len(
            block
        ):
            left_out = (
                f"The scores leave out {read - len(block):,} of its {read:,} rows, for being incomplete or "
                "having no fitted fixed effect."
            )
        return cls(loaded.origin.name, loaded.paths, block, expected, scores, forecast, left_out)

    @property
    def name(self) -> str:
        """What a sentence calls it."""
        return self.file or "the test data"

    @property
    def nobs(self) -> int:
        return len(self.block) if self.block.count is None else int(self.block.count.sum())


def scores_of(fit: Fit, block: Block, expected: Array) -> pd.Series:
    """The scores that `validate` gives, for these predictions of a block."""
    if has_outcomes(fit):
        return pd.Series(Forecast.of(block, fit.design.response.levels, expected).scores())
    family = family_of(fit)
    return pd.Series(numeric_scores(block, expected, None if family.is_least_squares else family))
