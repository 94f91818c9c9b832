"""What the reports of ordinal, zero-inflated and hurdle models add to those of any row likelihood."""

from collections.abc import Iterator
from typing import Any

from linstat.diagnostics.finding import Finding
from linstat.models.likelihood.ordinal import OrdinalFit
from linstat.models.likelihood.zeros import TwoPartFit
from linstat.reporting.content import Column, Content, Table
from linstat.reporting.figures.estimates import interval_columns, precise
from linstat.reporting.sections.coefficients import NO_ERROR
from linstat.reporting.study import Study

MOST_TERMS = 20


def ordinal_estimation(study: Study[OrdinalFit]) -> str:
    return (
        f"The estimates are by maximum likelihood for the cumulative {study.fit.link} model, with the "
        "observed information. Each term has one slope for all cutpoints, which is positive where it favours "
        "higher classes."
    )


def two_part_estimation(study: Study[TwoPartFit]) -> str:
    fit = study.fit
    family, zeros = fit.family, fit.family.zero_part
    return (
        f"The estimates are by maximum likelihood for the {family.title} model, with the observed "
        f"information. The {zeros.name} part, {fit.design.others[0].formula}, gives the log-odds of "
        f"{zeros.event}. The count part gives the underlying mean, which is that of the counts "
        f"{family.underlying}; predictions and "
        f"effects are of the overall mean. Of the observations, {fit.tallies['zero']:,} are zero and "
        f"{fit.tallies['positive']:,} are positive."
    )


def cutpoints(study: Study[OrdinalFit]) -> Iterator[Content]:
    table = study.fit.constants(study.level)
    rows = [[name.replace("|", " | "), *precise(row, *table)] for name, row in table.to_dict("index").items()]
    columns = [Column("Between classes", "text"), Column("Estimate"), Column("SE"), *interval_columns(study)]
    note = (
        f"A cutpoint minus a row's linear predictor is the {study.fit.link} of its chance of being in the "
        "lower class or below. Cutpoints take the intercept's place."
    )
    yield Table("cutpoints", "Cutpoints", columns, rows, note).explaining(NO_ERROR)


def slope_tests(study: Study[Any], finding: Finding) -> Iterator[Content]:
    if (table := finding.table) is None:
        return
    shown = table[table["p"].rank(method="first") <= MOST_TERMS]
    shown = shown.assign(change=100 * shown["change"]).rename(index=study.term)
    columns = {"df": Column("df", "count"), "statistic": Column("Chi-square", decimals=2)}
    columns |= {"p": Column("p", "p"), "change": Column("Change, points", decimals=1)}
    note = (
        "Each is a score test against a model in which that term alone has a slope at each cutpoint; the "
        "verdict above is adjusted for the number of tests. The change is the root mean square of what that "
        "would do to the chance of a higher class, in percentage points, at the cutpoint where it is "
        "greatest."
    )
    if len(shown) < len(table):
        note += f" Shown are the {len(shown)} terms with the smallest p-values, of {len(table):,}."
    yield Table.of("slope-tests", "Tests of equal slopes across cutpoints", shown, columns, note)
