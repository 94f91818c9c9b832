"""Text files: each habit gives the clean table, and each doubt a message."""

import bz2
import gzip
import io
import lzma
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest

from linstat.core.errors import DataError
from linstat.data.sources import open_table, read

CLEAN = "g,x,y\na,1.5,2\nb,2.5,-4\na,4,7\n"
TABLE = {"g": ["a", "b", "a"], "x": [1.5, 2.5, 4], "y": [2, -4, 7]}
LONG = "g,x,y\n" + "".join(f"{'ab'[i % 2]},{i}.5,{i % 7}\n" for i in range(9000))
"""Long enough for Arrow to parse it."""


def notes(path, **options):
    table = open_table(path, **options)
    return " ".join(table.load(table.names).origin.notes)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", "   "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n,,\n \n"),
        CLEAN.replace("-4", "(4)"),
        CLEAN.replace("-4", "−4"),
        CLEAN.replace("2.5", "２.５"),
        "\ufeffsep=|\n" + CLEAN.replace(",", "|"),
        "A title, with a comma\n\n" + CLEAN,
        "Exported:,2024-01-31\nRows:,3\n" + CLEAN,
        "Version,2,\n\n" + CLEAN,
        "# a comment, in, three\n" + CLEAN,
        "# g x y\n" + CLEAN[6:].replace(",", " "),
        CLEAN.replace("y\n", "y\n,-,-\n"),
        "Group,Measured,\n" + CLEAN,
        CLEAN.replace("y\n", "y\n,(mm),(kg)\n"),
        CLEAN.replace("y\n", "y\nWhich group?,How long is it?,How heavy is it?\n"),
        CLEAN.replace("b,", "\nSecond part\ng,x,y\nb,"),
        CLEAN + "Total,8,5\n",
        CLEAN + "\nSource: a survey",
        "```csv\n" + CLEAN + "```\n",
        "| g | x | y |\n|---|---|---|\n| a | 1.5 | 2 |\n| b | 2.5 | -4 |\n| a | 4 | 7 |\n",
        'g, x, y\n"a", "1,5", 2\n"b", "2,5", -4\n"a", 4, 7\n',
        '"g" "x" "y"\n"1" "a" 1.5 2\n"2" "b" 2.5 -4\n"3" "a" 4 7\n',
    ],
)
def test_habits_give_the_clean_table(saved, columns, text):
    assert columns(saved(text)) == TABLE


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "12", "1,234,567"], [1234.5, 12, 1234567]),
        (["1.234,5", "1.234", "7"], [1234.5, 1234, 7]),
        (["1 234,5", "1\u202f000", "1'000"], [1234.5, 1000, 1000]),
        (["12,34,567.5", "1", "2"], [1234567.5, 1, 2]),
        (["0,123", "1,234", "5"], [0.123, 1.234, 5]),
        (["12%", "0", "7.5 %"], [12, 0, 7.5]),
        (["$5.50", "-$3", "4"], [5.5, -3, 4]),
        (["1e3", "+2", "3."], [1000, 2, 3]),
        (["1", "NA", "n.a.", "-", "None", "#N/A", ".", "?", " ", "NULL"], [1] + [None] * 9),
        (["1", ":", ": c", "#NULL!"], [1, None, None, None]),
        (["₽5", "₽7.5"], [5, 7.5]),
        (["None", "Mild", "NA", "-"], ["None", "Mild", None, "-"]),
        (["TRUE", "false", "True"], ["True", "False", "True"]),
        (["5 mg", "10 mg", "5 mg"], ["5 mg", "10 mg", "5 mg"]),
        (["1970-01-02", "1970-01-03 12:00", "3 Feb 1970"], [1, 2.5, 33]),
        (["1970-01-02T00:00:00+06:00", "Jan 3, 1970 6:00 PM"], [0.75, 2.75]),
        (["13/01/1970", "02/01/1970"], [12, 1]),
        (["1/13/70", "2/1/70"], [12, 31]),
        (["02.01.1970", "03.01.1970"], [1, 2]),
    ],
)
def test_cells(saved, columns, cells, expected):
    text = "n\tv\n" + "".join(f"{at}\t{cell}\n" for at, cell in enumerate(cells))
    assert columns(saved(text))["v"] == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n1,oops\n2,3\n3,4\n", r"'y' holds numbers, but row 1 \(line 2\) has 'oops'.*--na.*C\(y\)"),
        ("g,y\na,oops\nb,3\nc,4\n", r"row 1 \(line 2\) has 'oops'"),
        ("y\noops\n3\n4\n", r"row 1 \(line 2\) has 'oops'"),
        ("n,k\n1,0\n2,1\n3,3+\n", r"row 3 \(line 4\) has '3\+'"),
        ("x,y\n1,10²\n2,3\n3,4\n", "10²"),
        ("x,y\n" + "".join(f"{i},{i if i % 4 == 0 else '<LOD'}\n" for i in range(40)), "'<LOD', one of 30"),
        ("x,y\n" + "".join(f"{i},{i}.5 mm\n" for i in range(9)), "text beside them, such as '0.5 mm'"),
        ("x;y\n1;1.234\n2;12.500\n", "'1.234' in row 1.*--decimal"),
        ("x\ty\n1\t1,234\n2\t850\n", "'1,234' in row 1.*--decimal"),
        ("x;y\n1;1,5\n2;2,5\n3;2.5\n", r"row 3 \(line 4\) has '2.5'.*--decimal"),
        ("x,y\n1,12%\n2,0.5\n", "mixes units"),
        ("x,y\n1,$5\n2,€5\n", "mixes units"),
        ("x,d\n1,01/02/2024\n2,03/04/2024\n", "'01/02/2024'.*day or the month"),
        ("x,d\n1,2024-01-02\n2,2024-02-30\n3,2024-03-01\n", "holds dates, but row 2"),
        ("x,y\n1,2\n2,1,200\n3,4\n4,5\n", "Line 3 of table.csv has 3 cells where the table has 2"),
        ("x,y,g\n1,2,a\n2,1,200,\n3,4,b\n", "Line 3 of table.csv has 4 cells"),
        ("x,y\n1,200,5\n2,300,6\n", "Line 2 of table.csv has 3 cells"),
        ("name age\nAnn Lee 40\nBo Xi 3\n", "Line 2 of table.csv has 3 cells"),
        ("x,y,g\noops,bad,b\n3,4,b\n5,6,c\n", r"row 1 \(line 2\) has 'oops'"),
        ("x,y\n<5,<5\n3,4\n5,6\n", r"row 1 \(line 2\) has '<5'"),
        ("x,y,z\n1,2,3\nrefused,,\n7,8,9\n", r"row 2 \(line 3\) has 'refused'"),
        ("x y z\n1 2 3\n4 6\n7 8 9\n1 1 1\n", "Line 3 of table.csv has 2 cells"),
        (CLEAN + "b,3", "Line 5 .* cut short"),
        (CLEAN.replace("b,", '"b,'), "quote on line 3"),
        (CLEAN.replace("a,", '"a,'), "quote on line 2"),
        ("", "is empty"),
        ("\n \n", "is empty"),
    ],
)
def test_doubts_are_named(saved, columns, text, message):
    with pytest.raises(DataError, match=message):
        columns(saved(text))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("x;y\n1;1.234\n2;12.500\n", {"decimal": ","}, {"x": [1, 2], "y": [1234, 12500]}),
        ("x;y\n1;1.234\n2;12.500\n", {"decimal": "."}, {"x": [1, 2], "y": [1.234, 12.5]}),
        ("y\n1,5\n2,5\n", {"decimal": ","}, {"y": [1.5, 2.5]}),
        ("x:y\n1:2\n", {"sep": ":"}, {"x": [1], "y": [2]}),
        ("a,b\nc,d\n", {"header": 0}, {"x1": ["a", "c"], "x2": ["b", "d"]}),
        ("7,8\n1,2\n", {"header": 1}, {"7": [1], "8": [2]}),
        ("x,y\nLong,Names\n1,2\n", {"header": 2}, {"Long": [1], "Names": [2]}),
        ("x,g\n-99.0,a\n2,-99\nNA,b\n", {"na": -99}, {"x": [None, 2, None], "g": ["a", None, "b"]}),
        ("x,g\n1,NA\n2,EU\n3,\n", {"na": ""}, {"x": [1, 2, 3], "g": ["NA", "EU", None]}),
        ("1,5;2,5\n3,5;4,5\n", {}, {"x1": [1.5, 3.5], "x2": [2.5, 4.5]}),
        ("a,NA\nb,2\nc,3\n", {}, {"x1": ["a", "b", "c"], "x2": [None, 2, 3]}),
        ("g,y\na,NA\nb,2\n", {}, {"g": ["a", "b"], "y": [None, 2]}),
        ("c,2019,2020\na,5,6\n", {}, {"c": ["a"], "2019": [5], "2020": [6]}),
        ("0,1\n0.5,1.5\n", {}, {"0": [0.5], "1": [1.5]}),
        ("0,1\n3,1.5\n", {}, {"x1": [0, 3], "x2": [1, 1.5]}),
        ("y,x,y\n1,2,3\n", {}, {"y.1": [1], "x": [2], "y.2": [3]}),
        ("city\nNew York\nParis\nLos Angeles\n", {}, {"city": ["New York", "Paris", "Los Angeles"]}),
        ("firm,y\nBP,3\nShell,4\nTotal,5\n", {}, {"firm": ["BP", "Shell", "Total"], "y": [3, 4, 5]}),
        ('h,y\n5\'10",3\n"a\nb",4\n', {}, {"h": ["5'10\"", "a\nb"], "y": [3, 4]}),
        ("x,y\n1,2\n", {}, {"x": [1], "y": [2]}),
        ("g,y\nPoor,1\nGood,3\nAverage,2\n", {}, {"g": ["Poor", "Good", "Average"], "y": [1, 3, 2]}),
        ("x,y\n" + "0,0\n" * 3 + "1,1\n1,1\n2,2\n", {}, {name: [0, 0, 0, 1, 1, 2] for name in "xy"}),
        ("x,y\n" + "1,2\n" * 5 + "5,10\n", {}, {"x": [1] * 5, "y": [2] * 5}),
        ("1,,\n2,3,4\n", {}, {"x1": [1, 2], "x2": [None, 3], "x3": [None, 4]}),
        ("g,2024-01-31\na,1\nb,2\n", {}, {"g": ["a", "b"], "2024-01-31": [1, 2]}),
        ("x,y,\n1,2\n3,4\n", {}, {"x": [1, 3], "y": [2, 4]}),
        ("x,y\n1,2,\n3,4,\n", {}, {"x": [1, 3], "y": [2, 4]}),
        ("x,y\n", {}, {"x": [], "y": []}),
    ],
)
def test_options_and_near_misses(saved, columns, text, options, expected):
    assert columns(saved(text), **options) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sep": "ab"}, "sep cannot"),
        ({"decimal": ";"}, "decimal cannot"),
        ({"header": -1}, "header cannot"),
        ({"header": 99}, "Line 99"),
        ({"encoding": "klingon"}, "encoding cannot"),
        ({"encoding": "rot13"}, "encoding cannot"),
        ({"encoding": "ascii"}, "--encoding"),
        ({"sheet": 1}, "sheet cannot be used with a text file"),
        ({"memory": "lots"}, "memory cannot"),
        ({"memory": 500}, "with its unit"),
    ],
)
def test_bad_options(saved, options, message):
    with pytest.raises(DataError, match=message):
        open_table(saved(CLEAN + "é,1,1\n"), **options)


def test_as_written(saved, columns):
    path = saved("k,id,d\n0,01,01/02/2024\n3+,1,01/02/2024\nNone,12345678901234567891,NA\n")
    assert columns(path, as_written=["k", "id", "d"]) == {
        "k": ["0", "3+", "None"],
        "id": ["01", "1", "12345678901234567891"],
        "d": ["01/02/2024", "01/02/2024", None],
    }


def test_notes_say_what_was_assumed(saved):
    said = notes(saved("Title\nsex;p;d\nmale;1,5%;2024-01-31\nMale;-;2024-02-01\nNA;2%;2024-02-02\n"))
    for part in (
        "semicolons",
        "decimal comma",
        "line 2",
        "'Male' and 'male'",
        "12% is 12",
        "'-'",
        "'NA'",
        "1970",
    ):
        assert part in said


def test_a_lone_column_of_decimal_commas_is_pointed_out(saved):
    assert "In 'q', a comma is read as a decimal mark" in notes(saved('q,z\n"1,2",1.5\n3,2.5\n'))


def test_rows_are_counted_from_one_and_indexed_from_zero(saved):
    loaded = open_table(saved(CLEAN)).load(["x"])
    assert list(loaded.chunks.items[0].index) == [0, 1, 2]
    assert loaded.origin.row_name(0) == "1"
    named = open_table(saved(",x\nRome,1\nOslo,2\n"))
    assert named.names == ["x"]
    assert list(named.load([]).chunks.items[0].index) == ["Rome", "Oslo"]


def test_an_unknown_column_says_how_the_header_was_read(saved):
    with pytest.raises(DataError, match=r"no column 'y'.*no header.*--header"):
        open_table(saved("1,2\n3,4\n")).load(["y"])


@pytest.mark.parametrize("line", [",,", " , , ", "", "g,x,y", "Part two", "Part two: the rest"])
@pytest.mark.parametrize("memory", [None, "200kB"])
def test_odd_lines_deep_in_a_long_file(saved, columns, line, memory):
    odd = LONG.replace("a,8000.5", f"{line}\na,8000.5")
    assert columns(saved(odd), ["x"], memory=memory) == {"x": list(np.arange(9000) + 0.5)}


@pytest.mark.parametrize("sep", [" ", "\t  ", ", ", ",   "])
@pytest.mark.parametrize("quote", ["", '"'])
def test_a_long_padded_file(saved, columns, sep, quote):
    padded = LONG.replace("a,", f"{quote}a{quote},").replace(",", sep).replace("\nb", "\n b")
    assert columns(saved(padded)) == columns(saved(LONG))


def test_a_long_file_names_its_stray_cell_and_ignores_unused_ones(saved, columns):
    path = saved(LONG.replace("8000.5", "8000.5x"))
    assert len(columns(path, ["y"])["y"]) == 9000
    for memory in (None, "100kB"):
        with pytest.raises(DataError, match=r"row 8001 \(line 8002\) has '8000.5x'"):
            columns(path, memory=memory)


def test_a_long_file_with_a_total_or_stray_quotes(saved, columns):
    assert len(columns(saved(LONG + "Total,40500000,26995\n"))["x"]) == 9000
    with pytest.raises(DataError, match="quote on line 4002"):
        columns(saved(LONG.replace("a,4000.5", '"a,4000.5').replace("a,4010.5", '"a,4010.5')), ["y"])


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Genève", "Zürich", "Besançon"]),
        ("cp1251", ["Москва", "Новосибирск", "Екатеринбург"]),
        ("shift_jis", ["東京都", "さいたま市", "名古屋市"]),
        ("utf-16", ["北京", "Zürich", "Oslo"]),
        ("utf-16-le", ["Rome", "Bern", "Oslo"]),
        ("utf-8-sig", ["北京", "Zürich", "Oslo"]),
    ],
)
def test_encodings(saved, columns, encoding, words):
    text = "city,y\n" + "".join(f"{word},1\n" for word in words)
    assert columns(saved(text, encoding=encoding))["city"] == words


@pytest.mark.parametrize(
    ("name", "encoding"), [("Größe", "cp1252"), ("dose µg", "cp1252"), ("里程", "gbk"), ("возраст", "cp1251")]
)
def test_one_foreign_name_above_many_figures(saved, name, encoding):
    assert open_table(saved(LONG.replace("x", name), encoding=encoding)).names == ["g", name, "y"]


@pytest.mark.parametrize("price", ["£{}", "€{}", "¥{}", "{} €", "{}£"])
def test_a_garbled_currency_is_never_a_silent_factor(saved, columns, price):
    text = "price,y\n" + "".join(f"{price.format(5 + at % 3)},{at}\n" for at in range(30))
    assert columns(saved(text))["price"][:3] == [5, 6, 7]
    path = saved(text, encoding="cp1252")
    assert columns(path, encoding="cp1252")["price"][:3] == [5, 6, 7]
    try:
        assert columns(path)["price"][:3] == [5, 6, 7]
    except DataError as error:
        assert "--encoding" in str(error)


def test_numbers_with_one_sign_and_a_level_called_na_are_pointed_out(saved):
    assert "all carry one sign, as 'Â£5' does" in notes(saved("p,y\nÂ£5,1\nÂ£6,2\nÂ£5,3\n"))
    assert "the text 'NA' is a level" in notes({"g": ["a", "NA", "b"]})
    assert "is a level" not in notes(saved("g,y\nEU,1\nNA,2\n"), na="")


def test_the_first_accent_may_come_late(saved, columns):
    text = LONG + LONG[6:] * 2 + "Genève à côté,1,1\n"
    assert columns(saved(text, encoding="cp1252"))["g"][-1] == "Genève à côté"


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("inner.csv", content)
        archive.writestr("__MACOSX/._inner.csv", "")
    return buffer.getvalue()


@pytest.mark.parametrize(
    "pack",
    [gzip.compress, bz2.compress, lzma.compress, zipped, lambda b: pa.compress(b, "zstd", asbytes=True)],
)
def test_compressed_and_cut_short(saved, columns, pack):
    assert columns(saved(pack(CLEAN.encode()))) == TABLE
    packed = pack(LONG.encode())
    with pytest.raises(DataError, match="cut short"):
        columns(saved(packed[: len(packed) // 2]))


def test_standard_input_is_read_once(monkeypatch, columns):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    table = open_table("-")
    assert columns(table) == columns(table) == TABLE


def test_what_is_not_a_table(saved, tmp_path):
    saved(CLEAN)
    for path, message in [
        (tmp_path / "tabel.csv", "no file.*Did you mean 'table.csv'"),
        (tmp_path / "*.parquet", "no file"),
        (saved(b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "picture.csv"), "is not text"),
        (saved("[]", "rows.json"), "does not read .json"),
        (saved("", "empty/notes.md").parent, "holds no Parquet"),
        ("s3://bucket/table.csv", "local files only"),
    ]:
        with pytest.raises(DataError, match=message):
            read(path)
