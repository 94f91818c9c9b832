"""Header rows, row names, totals and merged cells: which rows of a file are data."""

import csv
import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest

from linstat.core.errors import DataError
from linstat.data.formats.reader import Size
from linstat.data.sources import open_table, read

ROWS = [[20 + i, 1.5 * (i % 5), "ab"[i % 2]] for i in range(12)]
DATA = "".join(",".join(map(str, row)) + "\n" for row in ROWS)
TABLE = dict(zip(["SD01", "WB02", "GRP"], map(list, zip(*ROWS, strict=True)), strict=True))
IDS = ",".join(f'"{{""ImportId"":""QID{number}""}}"' for number in (1, 2, 3)) + "\n"


def notes(path, **options):
    return " ".join(open_table(path, **options).load([]).origin.notes)


def sheet(path, rows, merges=(), **cells):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for span in merges:
        book.active.merge_cells(span)
    for address, value in cells.items():
        book.active[address] = value
    book.save(path)
    return path


@pytest.mark.parametrize("header", [None, 1])
@pytest.mark.parametrize(
    "below",
    [
        'How old are you?,"Think of today.\n\nHow happy are you?",Which arm?\n' + IDS,
        'SD01,"' + "I consent.\n" * 400 + '",GRP\n' + IDS,
        '7,"One,\ntwo",Arm\n' + IDS,
        'Age,"Think of today.\nHow happy?",Arm\n',
        "Age,Sum,Arm\n",
        "年龄,分,组\n岁,无,无\n",
        "Age,Score,Arm\nyears,points,\n",
        ",points,\n",
    ],
    ids=range(8),
)
def test_rows_under_the_header(saved, columns, below, header):
    path = saved("SD01,WB02,GRP\n" + below + DATA)
    assert columns(path, header=header) == TABLE
    assert "Line 2, under the header" in notes(path, header=header)


@pytest.mark.parametrize("above", ["Age,Score,Arm\n", "年龄,分,组\n", '"Age in\nyears",Score today,Arm\n'])
def test_labels_above_the_names(saved, columns, above):
    assert columns(saved(above + "SD01,WB02,GRP\n" + DATA)) == TABLE


def test_survey_exports_that_are_short_or_all_text(saved, columns):
    path = saved('Q1,Q2,Q3\nAge?,"Why\nso?",Arm\n' + IDS + "old,yes,a\n")
    assert columns(path) == {"Q1": ["old"], "Q2": ["yes"], "Q3": ["a"]}
    path = saved("Q1,Progress,Q3\nAge?,Progress,Arm\n" + IDS + "30,100,a\n40,50,b\n")
    assert columns(path) == {"Q1": [30, 40], "Progress": [100, 50], "Q3": ["a", "b"]}


def test_a_label_over_the_only_numbers(saved, columns):
    assert columns(saved("g,y\nGroup,Score\n" + "a,1\nb,2\n" * 5))["y"] == [1, 2] * 5
    assert columns(saved("g,y\nGroup,Score\na,1\nb,2\n"), header=1)["y"] == [1, 2]


@pytest.mark.parametrize("sep", [",", " ", "\t", ";"])
@pytest.mark.parametrize("names", [[1, 2, 3, 4], [0, 1, 2, 3], [2, 5, 9, 3], ["Ann", "Bo", "Cy", "Di"]])
def test_unquoted_row_names_from_r(saved, sep, names):
    frame = read(saved(f"x{sep}y\n" + "".join(f"{n}{sep}{i}.5{sep}{i}\n" for i, n in enumerate(names))))
    assert (list(frame.index), list(frame.x), list(frame.y)) == (names, [0.5, 1.5, 2.5, 3.5], [0, 1, 2, 3])


@pytest.mark.parametrize("header", ["g,h", ",g,h", '"","g","h"'])
def test_row_names_beside_nothing_but_text(saved, columns, header):
    text = f"{header}\n1,a,u\n2,b,u\n3,a,v\n"
    assert columns(saved(text)) == {"g": ["a", "b", "a"], "h": ["u", "u", "v"]}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x\n1,2.5\n2,3\n3,1\n", [2.5, 3, 1]),
        ("x\nAL,2.5\nAZ,3\nCA,1\n", [2.5, 3, 1]),
        ('"x"\n"1" 2.5\n"2" 3\n"3" 1\n', [2.5, 3, 1]),
        ("x\n1,no\n2,yes\n3,maybe\n", ["no", "yes", "maybe"]),
        ('"x"\n"AL"\t"u"\n"AZ"\t"v"\n"CA"\t"u"\n', ["u", "v", "u"]),
        ("Results\n,x\n1,2.5\n2,3\n3,1\n", [2.5, 3, 1]),
    ],
)
def test_row_names_beside_one_column(saved, columns, text, expected):
    assert columns(saved(text)) == {"x": expected}


@pytest.mark.parametrize(
    "text",
    [
        "id,kg\n1,70,5\n2,65,3\n3,80,1\n",
        "visit,cost\n1,1,200\n2,3,400\n3,2,150\n",
        "x,y\n4,5,1\n7,2,3\n9,1,1\n",
        "kg\n70,5\n65,3\n80,1\n",
        "cost\n1,200\n2,300\n3,400\n",
    ],
)
def test_commas_within_numbers_are_not_row_names(saved, text):
    with pytest.raises(DataError, match="unquoted separator"):
        read(saved(text))


SIZE = 6000
NUMBERS = np.random.default_rng(0).normal([-1, 0], 1, (SIZE, 2)).round(3)
LONG = "g,x,y\n" + "".join(f"{at % 3},{x},{y}\n" for at, (x, y) in enumerate(NUMBERS))
SUMS, MEANS = ",{:.3f},{:.3f}\n".format(*NUMBERS.sum(0)), ",{:.2f},{:.2f}\n".format(*NUMBERS.mean(0))


@pytest.mark.parametrize(
    ("ending", "kept"),
    [
        ("Total" + SUMS, 0),
        ("Mean" + MEANS, 0),
        (SUMS, 0),
        ("Total" + SUMS + "Average" + MEANS + "\nSource: a survey\n", 0),
        ("Total" + SUMS + ",,\n" * 5000, 0),
        ("Total,99999,99999\n", 1),
        (",99999,99999\n", 1),
    ],
    ids=range(7),
)
def test_totals_are_decided_alike_however_a_file_is_divided(saved, columns, ending, kept):
    path = saved(LONG + ending)
    for memory in (None, "100kB"):
        assert len(columns(path, ["y"], memory=memory)["y"]) == SIZE + kept
    (reader,) = open_table(path).readers
    tasks = reader.remote_tasks([], Size(bytes=35_000, rows=1))
    assert len(tasks) > 1
    assert sum(piece.size for task in tasks for piece in task()) == SIZE + kept


def test_a_total_that_does_not_add_up_is_pointed_out(saved):
    assert "Line 4 of table.csv is labelled as a total" in notes(saved("firm,y\nBP,3\nShell,4\nTotal,5\n"))


@pytest.mark.parametrize("break_", ["", "\n"])
def test_a_long_cell_in_an_unused_column(saved, columns, break_):
    limit = csv.field_size_limit()
    cell = '"' + ("word " * 20 + break_) * 12_000 + '"'
    for row in (0, 7):
        rows = [f"{at},{cell if at == row else 'short'},{at % 3}\n" for at in range(15)]
        assert columns(saved("x,text,y\n" + "".join(rows)), ["x"]) == {"x": list(range(15))}
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("kind", ["xlsx", "ods"])
def test_merged_cells_of_a_two_level_index(tmp_path, kind):
    frame = pd.DataFrame({"dose": [0.0] * 3 + [10.0] * 3, "rep": [1.0, 2, 3] * 2, "y": np.arange(6) + 0.5})
    frame.set_index(["dose", "rep"]).to_excel(path := tmp_path / f"a.{kind}")
    pd.testing.assert_frame_equal(read(path), frame)
    assert "merged cell" in notes(path)


def test_merged_titles_headers_and_tall_rows(tmp_path, columns):
    rows = [
        ["A title"],
        ["id", "Score"],
        [None, "pre", "post"],
        [1, 2, 3],
        [],
        [2, 5],
        [3, 1, 4],
        ["A note here"],
    ]
    merges = ["A1:C1", "A2:A3", "B2:C2", "A4:A5", "B4:B5", "C4:C5", "B6:C6", "A8:C8"]
    found = columns(sheet(tmp_path / "a.xlsx", rows, merges))
    assert found == {"id": [1, 2, 3], "pre": [2, 5, 1], "post": [3, 5, 4]}


@pytest.mark.parametrize("address", ["XFD2000", "XFD1048576", "A900000", "H40", "H3", "H500"])
def test_a_note_far_from_the_table(tmp_path, columns, address):
    path = sheet(tmp_path / "a.xlsx", [list(TABLE), *ROWS], **{address: "checked by me"})
    assert columns(path) == TABLE
    assert len(open_table(path).readers[0].lines[0][1]) <= 8


def test_a_sheet_of_scattered_cells_is_refused(tmp_path):
    cells = {f"{openpyxl.utils.get_column_letter(150 * at)}{5000 * at}": at for at in range(1, 100)}
    with pytest.raises(DataError, match="scatters 99 cells"):
        read(sheet(tmp_path / "a.xlsx", [], **cells))


def test_durations_in_a_sheet(tmp_path, columns):
    rows = [["n", "stay"], *([n, datetime.timedelta(hours=12 * n)] for n in range(4))]
    assert columns(sheet(tmp_path / "a.xlsx", rows))["stay"] == [0, 0.5, 1, 1.5]
