"""The cross-check and the derivation of any `LikelihoodFit`."""

from collections.abc import Iterator, Sequence

import numpy as np
import sympy as sp

from linstat.core.block import Block
from linstat.models.catalogue import located
from linstat.models.likelihood.fit import LikelihoodFit
from linstat.verification.check import TOLERANCE, Check, compared
from linstat.verification.derivation.family import STEP_ROWS
from linstat.verification.derivation.sheet import FORMULA_TOLERANCE, Sheet, formula_check, result_check
from linstat.verification.derivation.symbolic import inverse, latex, matrices, partial
from linstat.verification.likelihood.audit import LikelihoodAudit
from linstat.verification.likelihood.density import CaseDensity
from linstat.verification.likelihood.peer import cross_checks, labelled

ARRIVED = 1e-6
"""Standard errors that a further Newton step may move an estimate."""
score_vector, information, meat, covariance, step = matrices("U", "J", "B", "V", r"\delta")


def checks(fit: LikelihoodFit) -> Iterator[Check]:
    assert fit.spec.density
    density: CaseDensity = located("verification", fit.spec.density)(fit.family)
    block = fit.rows.glimpse(STEP_ROWS)
    yield from cross_checks(fit, density)
    yield _predictors(fit, block)
    yield from _row_steps(fit, density, block)
    yield from _maximum(LikelihoodAudit(fit, density))


def _predictors(fit: LikelihoodFit, block: Block) -> Check:
    """All other checks use the working columns, so this one ties them to the reported coefficients."""
    solution, model = fit.solution, fit.solution.model
    beta = solution.beta.copy()
    beta[fit.estimate.places] = fit.estimate.coef
    beta, theirs, sizes = np.where(np.isnan(beta), solution.beta, beta), [], []
    for owner, span in zip(model.owners, model.design_spans, strict=True):
        columns = fit.design.parts[owner].layout.matrix(block.columns, len(block))
        offset = 0 if span.start or block.offset is None else block.offset
        theirs.append(columns @ beta[span] + offset)
        sizes.append(abs(columns) @ abs(beta[span]) + abs(offset))
    ours, scale = model.predictor(block, solution.gamma)[1], np.transpose(sizes)
    reason = f"What predictions use, against the design times the reported estimates, in {len(block):,} rows."
    scale = scale + scale.mean(axis=0) + model.unit(ours)
    return compared(
        "Fitted linear predictors",
        ours,
        np.transpose(theirs),
        TOLERANCE,
        reason,
        against="the design",
        scale=scale,
    )


def _row_steps(fit: LikelihoodFit, density: CaseDensity, block: Block) -> Iterator[Check]:
    """They are tried off the maximum, where a wrong factor in the score would show."""
    solution, family, sheet = fit.solution, fit.family, Sheet({})
    away = solution.gamma + solution.root.sum(axis=1) / np.sqrt(len(solution.gamma))
    y, predictors = family.response(block), solution.model.predictor(block, away)[1]
    ours, (logdensity, score, curvature) = family.expand(y, predictors), density.expand(y, predictors)

    defined: set[sp.Symbol] = set()

    def abbreviated(expression: sp.Expr) -> sp.Expr:
        """Each letter is defined on a line before its first use."""
        short = expression.xreplace(density.abbreviations)
        for part, letter in density.abbreviations.items():
            if short.has(letter) and letter not in defined:
                defined.add(letter)
                meaning = part.func(*map(abbreviated, part.args))
                sheet.lines.append(f"{latex(letter)} = {latex(meaning)}")
        return short

    def write(left: str, by_case: Sequence[sp.Expr | None]) -> None:
        """A case that has no use for the quantity has None."""
        rights = {
            case.name: abbreviated(each)
            for case, each in zip(density.cases, by_case, strict=True)
            if each is not None
        }
        if len(distinct := set(rights.values())) == 1:
            sheet.lines.append(f"{left} = {latex(distinct.pop())}")
            return
        lines = (rf"\displaystyle {_wrapped(right)} & \text{{if }} {name}" for name, right in rights.items())
        sheet.lines.append(rf"{left} = \begin{{cases}} " + r" \\ ".join(lines) + r" \end{cases}")

    def check(name: str, solver: np.ndarray, formula: np.ndarray, rounding: np.ndarray | float = 0) -> Check:
        scale = abs(formula) + abs(formula).mean(axis=0) + rounding / FORMULA_TOLERANCE
        return formula_check(name, solver, formula, scale + 1e-300)

    sheet.lines += density.definitions
    for symbol in dict.fromkeys(symbol for case in density.cases for symbol in case.where):
        write(latex(symbol), [case.where.get(symbol) for case in density.cases])
    write(r"\ell_i", density.logdensities)
    text = f"The response is {density.said}. {density.linking(offset=block.offset is not None)}"
    own = family.constant(y, None, None, 1.0) - ours.loss
    yield from sheet.step(
        "The log-density of a row",
        text,
        check("Log-density", own, logdensity, density.rounding(y, predictors)),
    )

    for k, by_case in enumerate(density.scores, 1):
        write(f"s_{{i{k}}}", by_case)
    rule = partial(r"\ell_i", r"\eta_{ik}")
    text = f"A row's score in each predictor is $s_{{ik}} = {rule}$, by the chain rule through the link."
    yield from sheet.step("The score", text, check("Score", ours.score, score))

    for (a, b), by_case in density.curvatures.items():
        write(f"w_{{i{a + 1}{b + 1}}}", by_case)
    rule = partial("s_{ik}", r"\eta_{il}")
    text = f"A row's observed information is $w_{{ikl}} = -{rule}$, which is symmetric in $k$ and $l$."
    yield from sheet.step(
        "The observed information", text, check("Observed information", ours.curvature, curvature)
    )


def _maximum(audit: LikelihoodAudit) -> Iterator[Check]:
    fit, sheet = audit.fit, Sheet({})
    (loglik, sheet.values[score_vector], sheet.values[information]), (known, labels) = (
        audit.sums,
        labelled(fit),
    )
    if audit.bread is None:
        reason = "At the reported estimates the derived information is not finite and positive definite."
        yield Check("Estimates", "disagrees", np.nan, np.nan, np.nan, reason, "derivation")
        return
    weighted = bool(fit.design.roles.weights or fit.design.roles.frequencies)
    total, contrasts = r"\sum_i a_i" if weighted else r"\sum_i", fit.solution.model.to_design[known]
    reason = f"The reported values against the displayed formula, over all {fit.rows.size:,} rows."
    text = (
        rf"Over the rows, the log-likelihood is ${total} \ell_i$. {audit.density.assembly(total)} "
        r"At a maximum $\bm{J}$ is positive definite and a further Newton step moves nothing."
    )
    if weighted:
        text += " $a_i$ is the row's weight times its frequency."
    errors, moves = (
        np.sqrt((contrasts @ audit.bread * contrasts).sum(axis=1)),
        contrasts @ sheet.let(step, inverse(information) * score_vector),
    )
    yield from sheet.step(
        "The maximum",
        text,
        result_check("Log-likelihood", fit.solution.loglik, loglik, reason, scale=abs(loglik) + 1),
        compared("Newton step", 0, moves, ARRIVED, reason, against="derivation", scale=errors, labels=labels),
    )

    right = inverse(information)
    text = r"The standard errors are the roots of the diagonal of $\bm{V}$."
    if fit.covariance.is_robust:
        sheet.values[meat], right = audit.meat(), right * meat * right
        text += rf" They are {fit.covariance.description}: $\bm{{B}}$ sums the outer products of the scores."
    ours = fit.estimate.errors(contrasts)  # NaN where a sandwich cannot see, as the fit's notes say
    theirs = np.sqrt(
        np.where(np.isnan(ours), np.nan, (contrasts @ sheet.let(covariance, right) * contrasts).sum(axis=1))
    )
    errors_check = result_check("Standard errors", ours, theirs, reason, labels=labels)
    yield from sheet.step("The covariance", text, errors_check, *audit.df_checks())


def _wrapped(expression: sp.Expr) -> str:
    """A case's formula. A long sum takes two rows, or it would run off the page."""
    terms = expression.as_ordered_terms()
    if len(terms) < 6:
        return latex(expression)
    first, rest = latex(sp.Add(*terms[: len(terms) // 2])), latex(sp.Add(*terms[len(terms) // 2 :]))
    return rf"{first} & \\ \displaystyle \quad {'' if rest.startswith('-') else '+'} {rest}"
