"""The saved form of `local`."""

from linstat.models.local.fit import LocalFit
from linstat.models.records.forms import ARRAY, COUNT, FLAG, NUMBER, TEXT, Attribute, Record, optional
from linstat.models.records.shared import FIT
from linstat.solvers.local.points import Window
from linstat.solvers.local.rows import SmoothStatistics

_SUMMARY = Record(
    SmoothStatistics,
    rss=NUMBER,
    sigma=NUMBER,
    effective_df=NUMBER,
    residual_df=NUMBER,
    loo_rmse=NUMBER,
    reduced=COUNT,
    empty=COUNT,
    interpolation_error=NUMBER,
)
LOCAL = Record(
    LocalFit,
    **FIT,
    x=ARRAY,
    y=ARRAY,
    robustness_weights=Attribute("robustness", optional(ARRAY)),
    window=Record(Window, kernel=TEXT, degree=COUNT, bandwidth=optional(NUMBER), span=optional(NUMBER)),
    standardize=FLAG,
    summary=Attribute("smooth", _SUMMARY),
    search=optional(ARRAY),
)
