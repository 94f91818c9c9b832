"""Is each count as frequent as a zero-inflated or hurdle model expects? A rootogram shows the answer."""

import numpy as np
from scipy import special

from linstat.core.block import Block, scaled
from linstat.diagnostics.evidence.examination import EVIDENCE, require_residuals, sample_of, sampling
from linstat.diagnostics.evidence.rivals import on_sample
from linstat.diagnostics.evidence.views import count_frequencies
from linstat.diagnostics.finding import NO_REMEDY, Finding, Remedy, severity
from linstat.diagnostics.questions.zeros import MATERIAL_SHARE
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import evidence, percent, ratio_size
from linstat.likelihood.counts import NegativeBinomial
from linstat.models.likelihood.zeros import TwoPartFit


def ask(fit: TwoPartFit) -> Finding:
    require_residuals(fit, 10)
    found = [_frequencies(fit)]
    if not (fit.family.overdispersed or fit.family.alpha_is_zero):
        found += _overdispersion(fit)
    # Overdispersion also puts the frequencies wrong, so it is named first.
    return found[-1] if found[-1].consequence >= 1 else max(found, key=lambda each: each.consequence)


def _frequencies(fit: TwoPartFit) -> Finding:
    starts, seen, expected = count_frequencies(fit)
    size, step = len(sample_of(fit)), starts[1] - starts[0]
    chances = (expected / size).clip(0, 1)
    tails = np.minimum(special.bdtr(seen, size, chances), special.bdtrc(seen - 1, size, chances))
    gaps = np.abs(seen - expected) / size * (2 * tails * len(seen) < EVIDENCE)
    if not gaps.any():
        return Finding("ok", f"No count is clearly more or less frequent than expected.{sampling(fit)}")
    bar = gaps.argmax()
    which = f"{starts[bar]:,.0f}" if step == 1 else f"{starts[bar]:,.0f} to {starts[bar] + step - 1:,.0f}"
    message = (
        f"A count of {which} is seen in {percent(seen[bar] / size)} of the observations, where the model "
        f"expects {percent(chances[bar])} ({evidence(2 * tails[bar] * len(seen))}).{sampling(fit)}"
    )
    consequence = gaps[bar] / MATERIAL_SHARE
    advice = "Look for rounding, a cap or a missing predictor. A few distinct counts may suit ordinal better."
    return Finding(
        severity(consequence), message, Remedy(advice) if consequence >= 1 else NO_REMEDY, consequence
    )


def _overdispersion(fit: TwoPartFit) -> list[Finding]:
    """A score test says whether to look, and a refit says how much it matters."""
    if (p := _score_test(fit, sample_of(fit))) >= EVIDENCE:
        return []
    message, call = f"The counts vary more than a Poisson's do ({evidence(p)})", Call.of(fit)
    advice, options = "Use the negative binomial for the counts.", {"family": "negative_binomial"}
    poisson = on_sample(fit, fit.family, fit.design.others[0])
    wider = on_sample(fit, type(fit.family)(overdispersed=True), fit.design.others[0])
    if wider is None:
        wider = on_sample(fit, NegativeBinomial())
        advice = "Use the negative binomial alone: with a part for the zeros too, it has no maximum."
        call = call.changed({"zero": None, "hurdle": None})
    if poisson is None or wider is None:
        return [Finding("note", f"{message}.{sampling(fit)}", consequence=0.9)]
    own = slice(len(fit.design.names))
    ratio = float(np.nanmedian(wider.se[own] / poisson.se[own]))
    shift = float(np.nanmax(np.abs(wider.coef[own] - poisson.coef[own]) / wider.se[own]))
    message += f". With a negative binomial the count's standard errors are typically {ratio:.2f} times these"
    message += f", and its estimates move by up to {shift:.1f} of them.{sampling(fit)}"
    consequence = max(ratio_size(ratio), min(shift, 5))
    remedy = Remedy(advice, call.changed(options)) if consequence >= 1 else NO_REMEDY
    return [Finding(severity(consequence), message, remedy, consequence)]


def _score_test(fit: TwoPartFit, block: Block) -> float:
    """Of α = 0, one-sided, with the variance of what the coefficients' scores leave of α's."""
    model = fit.solution.model
    matrices, eta = model.predictor(block, fit.solution.gamma)
    scores, own = model.expand(block, eta).score, scaled(fit.family.alpha_score(block.y, eta), block.mass)
    others = np.hstack([each.array() * scores[:, [k]] for k, each in enumerate(model.each(matrices))])
    others = scaled(others, block.mass) @ fit.solution.root
    left = own - others @ np.linalg.lstsq(others, own)[0]
    return float(special.ndtr(-left.sum() / max(np.linalg.norm(left), 1e-300)))
