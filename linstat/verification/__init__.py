"""From a fit to its checks. Only this folder imports SymPy and statsmodels.

- `verify` runs a model's checks, each a `check.Check`.
- `symbolic`, `densities` and `softmax` derive formulas, and `rowwise` evaluates them on a block.
  The `*_steps` modules write them on a `sheet`, each beside its check.
- `regression` checks the likelihood models: `audit`, `frame` and `filling` over all rows, and `cross_check`
  against statsmodels' `peer`, on a `sample` if need be. `noise` bounds their rounding.
- `handwork` checks a user's own derivatives, with `algebra` and `domain`.
- `simulation` serves the page of `derive`.
"""
