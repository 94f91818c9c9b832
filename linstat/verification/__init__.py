"""From a fit to its checks. Only this folder imports SymPy and statsmodels.

`verify` runs a model's checks, each a `check.Check`; `regression` orders those of the likelihood models.
The other files are named for their kind, and then for the model or the part that they serve.

- `cross_*` set a fit beside a second solution, on a `sample` if need be. `peer_*` run statsmodels for them.
- `steps_*` write a derivation on a `sheet`, each formula beside its check.
- `audit*` sum the derived score and information over all rows, and bound their rounding.
- `densities` and `softmax` derive the formulas, in the notation of `symbolic`; `rowwise` evaluates them.
- `handwork*` check a user's own derivatives.
- `simulation` serves the page of `derive`.
"""
