"""Reads a finished report, and says where it contradicts itself.

It knows pages and not models: a rule applies wherever a page has the columns or the words that it is about.
"""

import math
import re
from collections import Counter, defaultdict
from itertools import combinations, groupby
from typing import NamedTuple

from tests.reporting.phrases import BOUND, BOUNDED, QUANTITIES, QUOTATIONS, REASONS, SUPERLATIVES
from tests.reporting.reader import NUMBER, Page, Range, number, text_of

STEPS = [*(10.0**power for power in range(-12, 13)), math.log(2), math.log10(2), math.log(10)]
"""What a sentence may multiply a coefficient by: a round step, a doubling, or a change of base."""


class Interval(NamedTuple):
    place: str
    estimate: Range | None
    lower: Range
    upper: Range
    p: Range | None
    is_ratio: bool


def _table_intervals(table):
    headers = [column.header for column in table.columns]
    for row in table.rows:
        values = [number(cell) for cell in row.cells]
        for at in (place for place, header in enumerate(headers) if header == "Lower"):
            named = [j for j in range(at) if re.search("Estimate|Effect|[Rr]atio", headers[j]) and values[j]]
            named = [j for j in named if table.columns[j].group != "Standard error"]
            after = headers[at + 2 : at + 4]
            p = values[at + 2 + after.index("p")] if "p" in after and "Lower" not in after else None
            is_ratio = bool(named and "atio" in headers[named[-1]]) or row.heading.endswith("ratios")
            is_ratio |= table.name == "focus" and bool(re.search(r"[Rr]atio\b", row.heading))
            if values[at] and values[at + 1]:
                estimate = values[named[-1]] if named else None
                yield Interval(f"{table.name}, {row.name}", estimate, values[at], values[at + 1], p, is_ratio)


def _quoted_intervals(page):
    for found in page.find(r"\(([^()]*?) #(?: [^\d,()]+)?, \S+ CI # to #, p (?:= )?(<? ?[\d.]+)\)"):
        is_ratio = "ratio" in found[1] or "factor" in found[1]
        yield Interval(found[0], *map(number, found.groups()[1:]), is_ratio)


def _is_restated(quoted, source, steps):
    def same(step):
        ends = [end.times(step) for end in source[1:4]]
        if quoted.is_ratio and not source.is_ratio:
            ends = [end.exp() for end in ends]
        return all(end.meets(other) for end, other in zip(ends, quoted[1:4], strict=True))

    return (
        source.estimate
        and (not quoted.p or not source.p or quoted.p.meets(source.p))
        and any(map(same, steps))
    )


def one_value_for_a_quantity(page):
    for sentences, cells in QUANTITIES:
        stated = [(found[0], number(found[1])) for sentence in sentences for found in page.find(sentence)]
        if "leaving aside" in page.table("prediction").note and len(cells) > 1:
            cells = [cell for cell in cells if cell[2] != "In sample"]  # which is then of other rows
        stated += [(cell, value) for cell in cells if (value := page.table(cell[0]).cell(*cell[1:]))]
        for (first, value), (second, other) in combinations(stated, 2):
            if not value.meets(other):
                yield f"{first!r} is {value.middle:.6g}, but {second!r} is {other.middle:.6g}"
    for sentence, name, *header in QUOTATIONS:
        column = page.table(name).column(*header)
        for found in page.find(sentence) if column and "left off" not in page.table(name).note else ():
            if not any(value.meets(number(found[1])) for _, value in column):
                yield f"{found[0]!r} is not in the table {name}"


def _is_partial(table):
    return bool(re.search("Shown are|left off", table.note))


def _steps(page):
    names = "\n".join(row.name for table in page.tables.values() for row in table.rows)
    steps = re.findall(rf", per ({NUMBER}(?: × {NUMBER})*)", names)
    named = [math.prod(number(each).middle for each in step.split(" × ")) for step in steps]
    return [*STEPS, *set(named)]


def a_number_has_one_step(page):
    """In every table of effects, sentence and forest plot. The coefficients themselves stay per unit."""
    seen = defaultdict(set)

    def note(name, step):
        seen[re.sub(r" \([^()]*\)$", "", name).casefold()].add(step.replace("unit", "1"))

    for table in page.tables.values():
        if re.match("main|ratios|differences|profiles", table.name):
            for row in (row for row in table.rows if row.style == "" and row.numbers):
                name, _, step = row.name.rpartition(" · ")[2].partition(" (at ")[0].partition(", per ")
                note(name, step or "1")
    for row in page.table("effects").rows:
        if row.cells[1].startswith("per "):
            note(row.name, row.cells[1].removeprefix("per "))
    plots = " ".join(page.root.xpath("//img[starts-with(@alt, 'Forest')]/@alt")).casefold()
    prose, step = page.prose.casefold(), rf"(?:{NUMBER}|\w+)"
    for name, steps in seen.items():
        whole = rf"{re.escape(name)}(?= (?:is|shows|rises|falls|does|was)\b|,| \([a-z])"
        steps.update(
            re.findall(rf"(?:each of|,) {re.escape(name)}(?: \([^()]*\))?, per ({step}(?: × {step})*)", plots)
        )
        steps.update(re.findall(rf"increase of ({NUMBER})(?: \S+){{0,2}}? in {whole}", prose))
        steps.update("1" for _ in re.findall(rf"one-unit increase in {whole}", prose))
        if len(steps) > 1:
            yield f"{name} has the steps {sorted(steps)}"


def estimates_are_restated_as_they_are(page):
    """In the sentences, in the summary's table, and as ratios."""
    parts = [table for name, table in page.tables.items() if name.partition("-")[0] == "estimates"]
    if not parts or any(map(_is_partial, parts)):
        return
    sources = [interval for table in parts for interval in _table_intervals(table)]
    estimates = [row for table in parts for row in table.rows]
    of_focus = list(_table_intervals(page.table("focus")))
    for quoted in _quoted_intervals(page):
        if not any(_is_restated(quoted, source, _steps(page)) for source in [*sources, *of_focus]):
            yield f"{quoted.place} is no row of the estimates"
    first_of_rows = (
        next(run) for _, run in groupby(_table_intervals(page.table("ratios")), lambda each: each.place)
    )
    for ratio in first_of_rows:
        steps = _steps(page) if ", per " in ratio.place else [1]
        if ratio.estimate and ratio.p and not any(_is_restated(ratio, source, steps) for source in sources):
            yield f"{ratio.place} is not the exponential of an estimate"
    for name, *columns in (
        ("without-influential-rows", "Estimate", "SE"),
        ("cluster-cr2", "Clustered"),
    ):
        for row in page.table(name).rows:
            values = list(filter(None, map(row.get, columns)))
            if not any(all(any(map(value.meets, other.numbers)) for value in values) for other in estimates):
                yield f"{name}, {row.name} is no row of the estimates"
    others = [row.numbers for name, table in page.tables.items() if name != "main" for row in table.rows]
    for row in page.table("main").rows:
        if not any(all(any(map(value.meets, other)) for value in row.numbers) for other in others):
            yield f"the summary's row {row.name} is in no other table"


def arithmetic_holds(page):
    for table in page.tables.values():
        for row in table.rows:
            estimate, error, statistic = row.get("Estimate"), row.get("SE$"), row.get("[tz]$")
            if estimate and error and statistic and error.low > 0:
                ratios = [top / bottom for top in estimate for bottom in error]
                if not Range(min(ratios), max(ratios)).meets(statistic):
                    yield f"{table.name}, {row.name}: the statistic is not the estimate over its error"
    fit = page.table("fit")
    aic, loglik, count = (fit.cell(name, "Value") for name in ("AIC", "Log-likelihood", "Parameters"))
    if aic and loglik and count:
        slack = min(count.high - count.middle, 0.005)
        if not aic.meets(
            Range(count.middle - slack - loglik.high, count.middle + slack - loglik.low).times(2)
        ):
            yield "AIC is not twice the parameters less twice the log-likelihood"


def intervals_agree_with_p_values(page):
    levels = set(re.findall(r"([\d.]+)% CI", text_of(page.root)))
    if len(levels) > 1:
        yield f"the intervals have several levels: {sorted(levels)}"
    alpha = 1 - float(min(levels, default=95)) / 100
    tabled = (interval for table in page.tables.values() for interval in _table_intervals(table))
    for place, estimate, lower, upper, p, is_ratio in (*tabled, *_quoted_intervals(page)):
        null = int(is_ratio)
        if estimate and not Range(lower.low, upper.high).meets(estimate):
            yield f"{place}: the estimate is outside its interval"
        if p and p.high < alpha and lower.high < null < upper.low:
            yield f"{place}: p is small, but the interval holds {null}"
        if p and p.low > alpha and (lower.low > null or upper.high < null):
            yield f"{place}: p is large, but the interval excludes {null}"
    claims = "is associated with|(?:is|are) (?:higher|lower) when|fits better than|"
    claims += "shows no clear|(?:is|are) not clearly"
    for found in page.find(rf"({claims})(?:(?!\. ).)*?\bp (?:= )?(<? ?[\d.]*\d)"):
        p = number(found[2])
        if p.high < alpha if "clear" in found[1] else p.low > alpha:
            yield f"{found[0]!r} does not follow from its p-value"


def superlatives_are_so(page):
    claims = [(sentence, "main", *column) for sentence, *column in SUPERLATIVES]
    claims += [(BOUND, section, *column) for section, column in BOUNDED.items()]
    for sentence, section, name, header in claims:
        column = page.table(name).column(header)
        for found in page.find(sentence, section):
            if larger := [row.name for row, value in column if value.low > number(found[1]).high]:
                yield f"{found[0]!r}, but {larger[0]} has more in the table {name}"
    ratios = [value for _, value in page.table("robust").column("Ratio") if value.low > 0]
    for found in page.find("is # times the classical one, and no slope's differs more"):
        stated = number(found[1]).map(math.log)
        farthest = max(stated.high, -stated.low)
        if any(math.log(ratio.low) > farthest or math.log(ratio.high) < -farthest for ratio in ratios):
            yield f"{found[0]!r}, but another ratio is further from 1"
    criteria = page.table("fit").column("AIC")
    for found in page.find("(?m)^(.+?) has the lowest AIC"):
        own = page.table("fit").cell(re.escape(found[1]), "AIC")
        if own and any(value.high < own.low for _, value in criteria):
            yield f"{found[0]!r}, but another is lower"


def no_blank_without_a_reason(page):
    for table in page.tables.values():
        for row in table.rows:
            cells = [cell for cell, column in zip(row.cells, table.columns, strict=True) if column.numeric]
            says_why = any(cell[:1].isalpha() for cell in cells)
            titles = row.style in ("heading", "part", "total", "continued")
            if {"", "–"} & set(cells) and not (titles or says_why or re.search(REASONS, table.note)):
                yield f"{table.name}, {row.name}: a cell is blank, and the note does not say why"
                break


def _statuses(page, section, path):
    return [text_of(each) for each in page.within(section, f"{path}//span[starts-with(@class, 'status')]")]


def verdict_matches_the_findings(page):
    headed = _statuses(page, "diagnostics", "h3")
    found = Counter(headed or _statuses(page, "diagnostics", "td"))
    summary = page.text("summary")
    alarms = page.within("summary", "p[@class='notice concern']")
    if bool(found["concern"]) != bool(alarms) or (found["concern"] and "No concerns" in summary):
        yield f"the diagnostics have {found['concern']} concerns, and the summary shows {len(alarms)}"
    if not headed:
        return
    for section in page.within("diagnostics", "section[h3/span[@class='status concern']]"):
        topic = section.get("id").replace("_", "[ -]")
        for place in ("summary", "results"):
            if not re.search(topic, page.text(place), re.I):
                yield f"the {place} omits the concern {section.get('id')}"
    for opening in page.find(r"asked # questions?, which raised ([^.]*)", "diagnostics"):
        tally = Counter({kind: int(count) for count, kind in re.findall(r"(\d+) (concern|note)", opening[2])})
        if tally + Counter(ok=int(opening[1]) - tally.total()) != found:
            yield f"{opening[0]!r}, but the findings are {dict(found)}"
    for calm in page.find(
        r"None of the # diagnostics?(?:.*?# left a note)?(?:.*?# could not be run)?", "summary"
    ):
        asked, noted, unasked = (int(count or 0) for count in calm.groups())
        if (asked + unasked, noted + unasked) != (len(headed), found["note"]):
            yield f"{calm[0]!r}, but the findings are {dict(found)}"


def _checks(page, section):
    found = Counter(_statuses(page, section, "td"))
    if page.within(section, "*[@id='table-checks']"):
        for status, header in (("agrees", "Agree"), ("disagrees", "Disagree")):
            found[status] += round(sum(value.middle for _, value in page.table("checks").column(header)))
    return found["agrees"], found["disagrees"]


def verdict_matches_the_checks(page):
    agree, disagree = _checks(page, "main")
    if ("Verified." in page.text("summary")) != (agree > 0 and not disagree):
        yield f"the summary's verdict is not that of {agree} checks that agree and {disagree} that do not"
    if bool(disagree) != bool(page.root.xpath("//*[@role='alert']")):
        yield f"{disagree} checks disagree, which the banner does not match"
    if re.search("were (partly )?checked against", page.prose) and (disagree or not agree):
        yield "Methods claims a check that did not agree"
    for paragraph in page.within("main", "p"):
        if claim := re.search(r"(?:All|\d+ of) (\d+) checks", text_of(paragraph)):
            linked = {target[1:] for target in paragraph.xpath("a/@href")}
            sections = linked or paragraph.xpath("ancestor::section[1]/@id")
            if int(claim[1]) != (shown := sum(sum(_checks(page, section)) for section in sections)):
                yield f"{claim[0]!r} leads to {shown}"


def nothing_is_raw_or_broken(page):
    cells = [cell for table in page.tables.values() for row in table.rows for cell in row.cells[1:]]
    text = "\n".join([page.prose, *cells])
    if raw := re.search(r".{0,60}(?<![\w'“])(nan|-?inf|np\.float\d*)(?![\w'”]).{0,30}", text):
        yield f"a raw value: {raw[0]!r}"
    if slip := re.search(r"(?<![\d.,])1 (rows|terms|checks|clusters|coefficients)\b", text):
        yield f"a plural for one: {slip[0]!r}"
    anchors = Counter(page.root.xpath("//@id"))
    yield from (f"two parts are called {name}" for name, count in anchors.items() if count > 1)
    targets = {link[1:] for link in page.root.xpath("//a/@href") if link.startswith("#")}
    yield from (f"a link to {name} leads nowhere" for name in sorted(targets - set(anchors)))


RULES = [
    one_value_for_a_quantity,
    estimates_are_restated_as_they_are,
    a_number_has_one_step,
    arithmetic_holds,
    intervals_agree_with_p_values,
    superlatives_are_so,
    no_blank_without_a_reason,
    verdict_matches_the_findings,
    verdict_matches_the_checks,
    nothing_is_raw_or_broken,
]


def audit(html):
    """Each fault on the page, after the name of the rule that it breaks."""
    page = Page(html)
    return [f"{rule.__name__}: {fault}" for rule in RULES for fault in dict.fromkeys(rule(page))]
