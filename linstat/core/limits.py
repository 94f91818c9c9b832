"""The stated limits. Each is well above real use, and is checked before the work that it bounds."""

from linstat.core.errors import DataError

FORMULA_LENGTH = 200_000
"""Characters in a formula or an expression."""
NESTING = 50
"""Brackets, signs and powers inside one another."""
EXPRESSION_DEPTH = 200
"""Operations in a chain, as in `I(a + b + ...)`."""
INTERACTIONS = 10_000
"""Terms that one `:`, `*`, `/` or `^` may give."""
EXPANSION_STEPS = 1_000_000
"""Pairs of terms multiplied or copied while a formula is expanded."""
DEGREE = 100
"""Of a polynomial or a spline."""
SPLINE_COLUMNS = 100
LEVELS = 5_000
"""Of a factor among the predictors. Clusters and ids may have any number."""
LONE_LEVELS = 30
"""A factor with more levels than this, and a single observation in each, is an id column."""
CLASSES = 1_000
"""Of a response."""
FACTOR_COLUMNS = 10_000
"""Design columns from all factors and their interactions."""
COLUMNS = 200_000
"""Design columns in all."""
SQUARE_COLUMNS = 10_000
"""Coefficients of a model that needs their whole covariance, which then takes 800 MB."""
LOCAL_TERMS = 300
"""Of a local polynomial, or predictors of a local mean."""
LOCAL_WORK = 10**11
"""Rows² × (terms + predictors) of a local regression on four or more predictors."""
LOCAL_SPAN_ROWS = 10**6
"""Of one on three predictors, unless its kernel is a Gaussian of fixed width."""
GROUP_CELLS = 10_000_000
"""Clusters or times, by coefficients, whose sums a fit out of memory brings back."""
SURPLUS_COLUMNS = 1_000
"""By how many a model with no penalty may have more numeric columns than observations."""


def require_square(coefficients: int) -> None:
    """Refuse a model whose coefficients-by-coefficients matrices would be too large."""
    if coefficients > SQUARE_COLUMNS:
        raise DataError(
            f"The model has {coefficients:,} coefficients, and the limit is {SQUARE_COLUMNS:,}. "
            "Use fewer terms, or a lasso."
        )
