"""A user's derivation as a page: each line as it was read, with its mark."""

from collections.abc import Iterator
from itertools import count, groupby

from linstat.reporting.content import (
    Code,
    Content,
    Facts,
    Formula,
    Notice,
    Page,
    Paragraph,
    Section,
    Text,
    code,
    math,
)
from linstat.verification.check import Check
from linstat.verification.user.marked import Mark, Marked, Reading, counterexample


def marked_page(marked: Marked, source: str = "") -> Page:
    """`source` names the file that the derivation came from."""
    checks = {check.name.casefold(): check for check in marked}

    def is_step(reading: Reading) -> bool:
        return reading.label.casefold() in checks or reading.label.startswith("line ")

    blocks: list[Content] = [
        Paragraph("Each line is shown as it was read, which is what was checked.", "aside")
    ]
    places = count(1)
    for are_steps, run in groupby(marked.reading, is_step):  # each problem's setting stands above its steps
        if are_steps:
            blocks += [_step(next(places), each, checks.get(each.label.casefold())) for each in run]
        else:
            blocks.append(
                Facts([(_titled(each.label), math(each.latex) if each.latex else each.text) for each in run])
            )
    blocks += [Paragraph(note) for note in marked.notes if not any(note in check.reason for check in marked)]
    wrong = marked.first_wrong
    banner = (
        None
        if wrong is None
        else Notice("disagrees", f"{wrong.name} is the first that is wrong.", _advice(Mark.of(wrong)))
    )
    subtitle: Text = [code(source), f": {marked.verdict}"] if source else marked.verdict
    return Page("A derivation, checked", [Section("derivation", "The derivation", blocks)], subtitle, banner)


def _titled(label: str) -> str:
    return label[0].upper() + label[1:]


def _step(place: int, reading: Reading, check: Check | None) -> Section:
    shown = Formula(reading.latex) if reading.latex else Paragraph(reading.text)
    if check is None:
        return Section(f"step-{place}", f"{_titled(reading.label)}, a definition", [shown])
    return Section(f"step-{place}", check.name, [shown, *_remarks(Mark.of(check))], check.status)


def _remarks(mark: Mark) -> Iterator[Content]:
    if mark.status != "disagrees":
        yield Paragraph(mark.reason, "aside")
        return
    yield Notice("disagrees", "This does not hold.", _advice(mark))
    if pointer := mark.remarks.splitlines()[1:]:
        yield Code("\n".join(pointer))
    if example := counterexample(mark):
        yield Paragraph(example, "aside")


def _advice(mark: Mark) -> Text:
    remark = mark.remarks.partition("\n")[0]
    return remark if mark.answer is None else ["It should be ", math(mark.answer.latex), f". {remark}"]
