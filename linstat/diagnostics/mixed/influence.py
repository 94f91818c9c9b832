"""Does one group, or one row, decide the estimates?"""

from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from linstat.core.errors import LinstatError, listing
from linstat.core.groups import RowGroups
from linstat.core.rows import Rows
from linstat.core.types import Array
from linstat.diagnostics.evidence.examination import EVIDENCE, Unanswerable
from linstat.diagnostics.finding import Finding, Remedy, Severity, as_note
from linstat.diagnostics.mixed.examination import Examined, examined
from linstat.diagnostics.remedies.commands import Call
from linstat.diagnostics.wording import Move, rows_named
from linstat.models.mixed.fit import MixedFit

MATERIAL_SHIFT = 0.5
"""In standard errors of the fit without it."""
WHOLE = 1 - 1e-10
MOST_LONE = 2


class Suspect(NamedTuple):
    """The part whose deletion moves a coefficient most, with the variances fixed."""

    code: int
    shifts: Array
    """Each part's largest move, in standard errors."""
    shares: Array
    """The suspect's share of the information about each coefficient."""


def _screen(found: Examined, codes: Array, scores: Array) -> Suspect:
    fit, by = found.fit, RowGroups.of(codes)
    fixed, contrasts = fit.solution.model.design_matrix(found.block).array(), fit.estimate.contrasts
    information = found.unabsorbed.T * found.weight @ fixed
    levers = np.linalg.solve(information, contrasts[fit.estimate.determined].T)
    reach, unit = found.unabsorbed @ levers, (contrasts[fit.estimate.determined].T * levers).sum(axis=0)
    shares = (by.sum(reach * (fixed @ levers) * found.weight[:, None]) / unit).clip(1e-12, 1)
    moves = abs(by.sum(reach * scores[:, None])) / np.sqrt(unit * fit.solution.variance) / (1.001 - shares)
    worst = int(moves.max(axis=1).argmax())
    return Suspect(int(by.keys[worst]), moves.max(axis=1), shares[worst])


def groups(fit: MixedFit) -> Finding | None:
    if not len(fit.solution.gamma):
        return None
    found, findings = examined(fit), []
    solution = found.fit.solution
    matrix = solution.structure.matrix(found.block)
    lone: list[str] = []

    def name(grouping: str, codes: Array, code: int) -> str:
        if fit.design.roles.id:  # a group's label is often a person's id, so it is shown only on request
            return f"{grouping} {found.fit.groups[grouping].labels[code]}"
        return f"the group of {grouping} that has {rows_named(fit, found.block[codes == code][:1])}"

    for factor, codes, values, count in zip(*matrix, solution.counts, strict=True):
        if count >= 4:
            needed = _indispensable(found, codes)
            lone += [
                f"Without {name(factor.name, codes, code)}, {listing(terms, most=4)} cannot be estimated."
                for code, terms in islice(needed.items(), MOST_LONE)
            ]
            if len(needed) > MOST_LONE:
                lone.append(f"Terms rest on {len(needed):,} single groups of {factor.name} in all.")
            own = (factor.of(solution.effects)[:, codes] * values).sum(axis=0)
            suspect = _screen(found, codes, (found.score + found.weight * own) * ~np.isin(codes, [*needed]))
            plot = {"grouping": factor.name, "shifts": suspect.shifts}
            called = name(factor.name, codes, suspect.code)
            kind = f"{'other ' if needed else ''}group of {factor.name}"
            findings.append(_judged(fit, suspect, codes == suspect.code, called, kind, plot))
    if not findings:
        raise Unanswerable("it needs four groups")
    worst = max(findings, key=lambda finding: finding.consequence)
    if lone and worst.severity != "concern":
        worst = replace(worst, severity="note", consequence=max(worst.consequence, 0.9))
    return replace(worst, message=" ".join([*lone, worst.message]))


def _indispensable(found: Examined, codes: Array) -> dict[int, list[str]]:
    """The groups that alone determine some terms. Each holds all the information in some direction."""
    estimate = found.fit.estimate
    axes, triangle = np.linalg.qr(found.fit.solution.model.design_matrix(found.block).array())
    contrasts = np.linalg.solve(triangle.T, estimate.contrasts[estimate.determined].T)
    contrasts /= np.linalg.norm(contrasts, axis=0)
    labels, needed = np.array(estimate.labels)[estimate.determined], {}
    for code in np.flatnonzero(np.bincount(codes, (axes**2).sum(axis=1)) > WHOLE):
        _, shares, directions = np.linalg.svd(axes[codes == code], full_matrices=False)
        lost = labels[np.linalg.norm(directions[shares > WHOLE] @ contrasts, axis=0) > 1e-6].tolist()
        if lost:
            needed[int(code)] = [label for label in lost if label != "Intercept"] or lost
    return needed


def rows(fit: MixedFit) -> Finding | None:
    if not len(fit.solution.gamma):
        return None
    found = examined(fit)
    single = np.ones(len(found.block), dtype=bool) if found.block.count is None else found.block.count == 1
    if not single.any():
        raise Unanswerable("every row stands for several observations")
    codes, scores = np.arange(len(single)), found.score * single
    suspect = _screen(found, codes, scores / (1 - found.deletion.leverage))
    name = rows_named(fit, found.block[codes == suspect.code])
    return _judged(fit, suspect, codes == suspect.code, name, "row", {})


def _judged(
    fit: MixedFit, suspect: Suspect, own: Array, name: str, kind: str, plot: dict[str, Any]
) -> Finding:
    """By a refit. A move is evidence if it is more than that of a part with its share of the information."""
    found, count = examined(fit), len(suspect.shifts)
    if suspect.shifts.max() < MATERIAL_SHIFT / 2:
        message = (
            f"No {kind} moves an estimate by more than about {suspect.shifts.max():.2f} standard errors."
        )
        return Finding("ok", message + found.scope, plot=plot)
    try:
        refit = found.fit.refit(Rows.of(found.block[~own]))
    except LinstatError as error:
        return Finding(
            "note", f"Without {name}, the model cannot be fitted. {error}", consequence=0.9, plot=plot
        )
    before, after = (each.coefficients()[found.fit.estimate.determined] for each in (found.fit, refit))
    if lost := before.index[after["estimate"].isna()].tolist():  # the other coefficients then change meaning
        message = f"Without {name}, {listing(lost)} cannot be estimated."
        return Finding("note", message + found.scope, consequence=0.9, plot=plot)
    shifts = (abs(after["estimate"] - before["estimate"]) / after["se"]).fillna(0).to_numpy()
    df = np.minimum(after["df"] if "df" in after else count - 2, count - 2)
    chances = 2 * special.stdtr(np.maximum(df, 1), -shifts / np.sqrt(suspect.shares))
    unusual = np.asarray(chances * count * len(shifts) < EVIDENCE)
    worst = int(np.argmax(shifts + 1e3 * (unusual & (shifts >= MATERIAL_SHIFT))))
    term, size = before.index[worst], float(shifts[worst] / MATERIAL_SHIFT)
    move = Move(f"{term} goes", term, before["estimate"].iloc[worst], after["estimate"].iloc[worst])
    message = f"Without {name}, {move}, which is {shifts[worst]:,.2f} of the refit's standard errors."
    table = before[["estimate", "se", "p"]].join(after[["estimate", "se", "p"]].add_suffix("_without"))
    table = table.assign(shift=pd.Series(shifts, table.index), quoted=table.index == term)
    positions = found.block.position[own]
    plot = plot | {"positions": positions.tolist(), "unit": "without them"}
    if size < 1 or not unusual[worst]:
        message += " That is within chance." if size >= 1 else " That is too little to matter."
        grade: Severity = "note" if size >= 2 else "ok"
        return Finding(
            grade, message + found.scope, consequence=as_note(size), table=table, plot=plot, moves=(move,)
        )
    call = Call.of(fit).without_group(positions)
    remedy = Remedy("Check its data. If that is right, report the fit both with and without it.", call)
    return Finding("concern", message + found.scope, remedy, size, table=table, plot=plot, moves=(move,))
