"""What `means` gives."""

from dataclasses import dataclass

import pandas as pd

from linstat.models.text import Printable, plain, text_table


@dataclass(frozen=True, eq=False, repr=False)
class Means(Printable):
    """`means` has a row a level, on the response's scale; `contrasts` a row a pair, on the link's."""

    means: pd.DataFrame
    contrasts: pd.DataFrame
    test: pd.Series | None = None
    """With `by` or `at`: `df`, `statistic` and `p` of the test that the contrasts differ."""

    def __repr__(self) -> str:
        notes = [*self.means.attrs["notes"], *self.contrasts.attrs["notes"]]
        tables = [
            f"{title}{table.attrs.get('qualifier', '')}\n{text_table(table, named=True)}"
            for title, table in (("Adjusted means", self.means), ("Pairwise contrasts", self.contrasts))
        ]
        return "\n\n".join([*tables, *map(plain, notes)])
