"""Other likelihoods of the same rows, tried before one is recommended."""

from dataclasses import replace

from linstat.core.errors import LinstatError
from linstat.core.rows import Rows
from linstat.design.design import CONSTANT, PartDesign
from linstat.diagnostics.evidence.examination import sample_of
from linstat.inference.estimate import Estimate
from linstat.likelihood.row import RowLikelihood
from linstat.models.likelihood.fit import for_parts
from linstat.models.parametric import ParametricFit
from linstat.models.regression.solving import estimate_on


def on_sample(fit: ParametricFit, family: RowLikelihood, second: PartDesign = CONSTANT) -> Estimate | None:
    """The fit's formula under another likelihood, with a design for any second part; None if it fails."""
    if fit.solution.model.absorbed:
        return None
    dataset = fit.dataset_of(Rows.of(sample_of(fit)))
    dataset = replace(dataset, design=replace(fit.design, others=(second, CONSTANT)))
    try:
        return estimate_on(for_parts(dataset, family), family)
    except LinstatError:
        return None
