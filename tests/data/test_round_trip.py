"""A table written in any supported dialect reads back equal."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import linstat
from linstat.core.errors import DataError
from linstat.data.sources import open_table, read
from linstat.data.summary import summarise_columns

WORDS = ["a", "None", "New York", "Smith, J.", 'say "hi"', "x;y", "北京", "é", "p|q", "two\nlines"]


@st.composite
def tables(draw):
    size = draw(st.integers(3, 12))

    def column(cells):
        return draw(st.lists(cells, min_size=size - 1, max_size=size - 1))

    numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-9999, 10**7).map(float)
    table = {
        "y": [*column(numbers), 0.25],  # 0.25 shows the decimal mark
        "my x": [*column(numbers | st.none()), 1.0],
        "g": [*column(st.sampled_from(WORDS) | st.none()), "a"],
    }
    return {name: table[name] for name in draw(st.permutations(list(table)))}


@settings(max_examples=100)
@given(
    table=tables(),
    sep=st.sampled_from(",;\t| "),
    decimal=st.sampled_from(".,"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    newline=st.sampled_from(["\n", "\r\n"]),
    missing=st.sampled_from(["", "NA", "NaN", "?"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    above=st.sampled_from(["", "Results of 2024\n", "Results\n\n"]),
    row_names=st.booleans(),
    packed=st.booleans(),
)
def test_text(
    tmp_path_factory,
    columns,
    table,
    sep,
    decimal,
    quoting,
    newline,
    missing,
    encoding,
    above,
    row_names,
    packed,
):
    def written(cell):
        if cell is None:
            return missing or ("NA" if sep == " " else "")
        return cell if isinstance(cell, str) else repr(cell).replace(".", decimal)

    text = io.StringIO()
    text.write(above if sep != " " else above.replace(" of 2024", ""))
    writer = csv.writer(text, delimiter=sep, quoting=quoting, lineterminator=newline)
    writer.writerow([""] * (row_names and sep != " ") + list(table))
    for at, row in enumerate(zip(*table.values(), strict=True)):
        writer.writerow([f"{at}r"] * row_names + list(map(written, row)))
    content = text.getvalue().encode(encoding)
    path = tmp_path_factory.getbasetemp() / "round-trip.txt"
    path.write_bytes(gzip.compress(content) if packed else content)
    assert columns(path) == table


@pytest.mark.parametrize("suffix", ["xlsx", "ods", "parquet", "feather"])
@settings(max_examples=10)
@given(table=tables())
def test_binary_formats(tmp_path_factory, columns, suffix, table):
    if suffix in ("xlsx", "ods"):  # their writers keep 16 digits, and odfpy no line break
        table = {
            name: [
                float(f"{x % 1e9:.12g}") if isinstance(x, float) else x and x.replace("\n", " ")
                for x in cells
            ]
            for name, cells in table.items()
        }
    path, frame = tmp_path_factory.getbasetemp() / f"round-trip.{suffix}", pd.DataFrame(table)
    getattr(frame, f"to_{suffix}", lambda path: frame.to_excel(path, index=False))(path)
    assert columns(path) == table
    assert columns(read(path)) == table


@pytest.mark.parametrize("decimal", ".,")
def test_a_long_file_gives_the_exact_floats(tmp_path, decimal):
    values = np.random.default_rng(0).integers(0, 2**63 - 2**52, (4000, 3)).view(float)
    pd.DataFrame(values, columns=list("abc")).to_csv(
        tmp_path / "t.csv", sep=";", decimal=decimal, index=False
    )
    assert (read(tmp_path / "t.csv").to_numpy() == values).all()


@pytest.mark.parametrize("dress", ["{:,.2f}", "{:.1f}%", "${:,.0f}", "{:,.3f} €"])
@pytest.mark.parametrize("marks", [".,", ",."])
@settings(max_examples=5)
@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=5))
def test_arrow_and_python_read_dressed_numbers_alike(columns, dress, marks, numbers):
    cells = [dress.format(x).translate(str.maketrans(".,", marks)) for x in numbers]
    expected = [float(dress.format(x).strip("%$ €").replace(",", "")) for x in numbers]
    assert columns({"v": cells}, decimal=marks[0])["v"] == expected
    # The dash is beyond Arrow, so each cell is read in Python.
    assert columns({"v": [*cells, "-"]}, decimal=marks[0])["v"] == [*expected, None]


@settings(max_examples=150)
@given(
    st.lists(
        st.sampled_from(
            [*',,,;\t "\n\n\n\r.-%#', "\0", "1", "23", "a", "x y", "NA", "1/2/2024", "é", "Total"]
        ),
        max_size=40,
    )
)
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, parts):
    path = tmp_path_factory.getbasetemp() / "anything.csv"
    path.write_text("".join(parts), "utf-8")
    try:
        described, frame = summarise_columns(open_table(path)), read(path)
    except DataError as error:
        assert "anything.csv" in str(error)
    else:
        assert [column.missing for column in described.columns] == frame.isna().sum().tolist()


def test_a_title_with_a_word_for_each_column_is_no_header(tmp_path):
    rows = ['"my x"\t"g"\t"y"', '"16"\t""\t"357"', '"14"\t""\t"51"', '"1"\t"a"\t"0.25"']
    (tmp_path / "titled.txt").write_text("\n".join(["Results of 2024", *rows]))
    assert list(linstat.read(tmp_path / "titled.txt")) == ["my x", "g", "y"]
    (tmp_path / "spaced.txt").write_text("\n".join(["x g y", *rows[1:]]))
    assert list(linstat.read(tmp_path / "spaced.txt")) == ["x", "g", "y"]


def test_quoted_decimal_commas_between_spaces(tmp_path):
    (tmp_path / "r.txt").write_text('"y" "g"\n"0r" "0,5" "a"\n"1r" "0,0" "b"\n"2r" "0,25" "a"\n')
    assert linstat.read(tmp_path / "r.txt")["y"].tolist() == [0.5, 0, 0.25]
