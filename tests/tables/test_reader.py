import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from overbank.errors import OverbankError
from overbank.tables import column_kinds, read_table
from overbank.text import read_text

CLEAN = "date,débit,site\n2024-01-02,1234.5,Né\n2024-01-13,-0.25,B\n2024-02-01,7,C\n"
FRENCH = "Date;Débit;Site\n02/01/2024;1\u00a0234,5;Né\n13/01/2024;-0,25;B\n01/02/2024;7;C\n"
COLUMNS = {"numbers": ["débit"], "text": ["site"], "dates": ["date"]}

SAVED = {
    "clean": CLEAN,
    "french": FRENCH,
    "windows-1252": FRENCH.replace("\n", "\r\n").encode("cp1252"),
    "utf-16 with tabs": FRENCH.replace(";", "\t").encode("utf-16"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "accents apart": CLEAN.replace("é", "e\u0301"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "capitals, no accent": CLEAN.replace("date,débit", "DATE, DEBIT "),
    "title": "\nDébits de la Loire, 2024;;\n;;\n" + FRENCH,
    "export details": "Station,K134\nExported,2024-03-01\n\n" + CLEAN,
    "separator line": "sep=;\n" + FRENCH,
    "group names": "When,What,\n" + CLEAN,
    "units row": FRENCH.replace("Site\n", "Site\njj/mm/aaaa;m³/s;\n"),
    "unit in the heading": CLEAN.replace("débit", "débit [m³/s]"),
    "empty rows": FRENCH.replace("B\n", "B\n\n  \n;;\n") + ";;\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "comments": "# " + CLEAN + "# checked\n",
    "aligned by spaces": CLEAN.replace(",", "   "),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "thousands points": FRENCH.replace("\u00a0", "."),
    "exponents and minus": CLEAN.replace("1234.5", "1.2345D+3").replace("-0.25", "−25e-2"),
    "month first": "date,débit,site\n1/2/2024,1234.5,Né\n1/13/2024,-.25,B\n2/1/2024,7.,C",
    "month names": FRENCH.replace("/01/", " janv. ").replace("/02/", " Février "),
    "time zone": CLEAN.replace("2024-01-02", "2024-01-02T01:00+01:00"),
}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_was_saved(saved, way):
    table = read_table(saved(SAVED[way]), **COLUMNS)
    assert table["débit"].tolist() == [1234.5, -0.25, 7]
    assert table["site"].tolist() == ["Né", "B", "C"]
    assert table["date"].astype(str).tolist() == ["2024-01-02", "2024-01-13", "2024-02-01"]
    assert list(column_kinds(saved(SAVED[way])).values()) == ["dates", "numbers", "text"]


REFUSED = {
    "the file is empty": " \n",
    "no rows below the header": "date,débit,site\n",
    "no row names the columns": "1,2,3\n4,5,6\n",
    "not a text file": b"PK\x03\x04\x14\x00\x00\x00",
    "line 4 has 2 of the header's 3 cells": CLEAN[:-3],
    "line 3 has 4 cells.*semicolons": CLEAN.replace("0.25", "0,25"),
    "no column 'débit'. Did you mean 'débits'": CLEAN.replace("débit", "débits"),
    "columns 2 and 4 are both named": "date,débit,site,débit\n2024-01-02,1,A,2\n",
    "'débit': line 4 has no value": CLEAN.replace(",7,", ",n/a,"),
    "line 4: '7 m' is not a number": CLEAN.replace(",7,", ",7 m,"),
    "line 4: 'inf' is not a number": CLEAN.replace(",7,", ",inf,"),
    "line 4: '7e999' is too large": CLEAN.replace(",7,", ",7e999,"),
    "line 4 has '7.5'. Use one decimal mark": FRENCH.replace(";7;", ";7.5;"),
    "'1.234', the mark may stand before decimals or": "date;débit;site\n2024-01-02;1.234;A\n",
    "'1,234', the mark may stand before decimals or": 'date,débit,site\n2024-01-02,"1,234",A\n',
    "line 2: '02/01/2024' may give the day or the month": FRENCH.replace("13/", "12/"),
    "line 3: '31/02/2024' is not a date": FRENCH.replace("13/01", "31/02"),
    "four digits for the year": FRENCH.replace("/2024", "/68"),
    "'45293' is not a date": "date,débit,site\n45293,1,A\n",
    "line 5 is a row of 'Total'": CLEAN + "Total,1241.25,\n",
    "has no column 'débit', 'site'": "a" + " (" * 60_000 + ",b\n1,2\n",
    "line 2 has over 130,000 characters": "date,débit,site\n" + "1," * 70_000,
    "line 2 holds a cell of over": 'date,débit,site\n"' + ("x" * 999 + "\n") * 200,
}


@pytest.mark.parametrize("message", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(saved, message):
    with pytest.raises(OverbankError, match=f"table.csv: .*{message}"):
        read_table(saved(REFUSED[message]), **COLUMNS)


def test_an_oversized_table_is_refused(saved):
    with pytest.raises(OverbankError, match="more than 2 rows"):
        read_table(saved(CLEAN), **COLUMNS, max_rows=2)


def test_a_table_cut_in_its_last_number_is_refused(saved):
    whole = "x,y\n" + "1,1234.5\n" * 12
    with pytest.raises(OverbankError, match="line 13: the file stops at '12', which looks cut"):
        read_table(saved(whole[:-5]), ["x", "y"])
    assert read_table(saved(whole[:-1]), ["y"])["y"].iat[-1] == 1234.5
    assert read_table(saved(whole[:-5] + "\n"), ["y"])["y"].iat[-1] == 12
    assert read_table(saved(whole + "1,7\n1,NA"), ["y"], blanks=["y"])["y"].iat[-2] == 7
    assert read_table(saved(whole + "1,9.5"), ["y"])["y"].iat[-1] == 9.5


def test_a_first_row_that_is_no_number_is_not_taken_for_units(saved):
    with pytest.raises(OverbankError, match=r"line 2: '<0\.1' is not a number"):
        read_table(saved("q\n<0.1\n2\n3\n"), ["q"])


def test_a_code_for_a_gap_is_no_value(saved):
    table = read_table(saved("h,z\n-9999,-999\n2.5,-800\n"), ["h", "z"], blanks=["h", "z"])
    assert table.fillna(0).to_dict("list") == {"h": [0, 2.5], "z": [-999, -800]}


@pytest.mark.parametrize("clock", ["Heure (TU);13h30", "time;1:30 PM", "hour;13"])
def test_dates_take_in_a_column_of_times(saved, clock):
    heading, cell = clock.split(";")
    table = read_table(saved(f"date;{heading};q\n13/01/1658;{cell};1\n"), dates=["date"])
    minutes = 0 if heading == "hour" else 30
    assert table["date"].item() == pd.Timestamp(1658, 1, 13, 13, minutes)


def test_rows_keep_their_line_and_columns_their_unit(saved):
    table = read_table(saved("Title\n\nq,h\n(m³/s),m\n1,2\n\n3,4\n"), ["q", "h"])
    assert table.index.tolist() == [5, 7]
    assert table.attrs["units"] == {"q": "m³/s", "h": "m"}


def test_optional_columns_and_blank_cells(saved):
    path = saved("q,t,site,when\n1,,NA,\n,,,2024-01-02\n")
    names = ["q", "t", "site", "when", "sd"]
    table = read_table(path, ["q", "t", "sd"], ["site"], ["when"], optional=names, blanks=names)
    assert table.isna().to_numpy().tolist() == [[False, True, False, True], [True] * 3 + [False]]
    assert table["t"].dtype == float


def test_names_that_differ_only_by_case_stay_apart(saved):
    assert read_table(saved("D,d\n1,2\n"), ["d", "D"]).iloc[0].to_dict() == {"d": 2, "D": 1}
    with pytest.raises(OverbankError, match="no column 'd'"):
        read_table(saved("D,x\n1,2\n"), ["d", "D"])


def test_other_columns_settle_a_doubtful_mark(saved):
    assert read_table(saved("q;h\n1.234;0,5\n"), ["q"])["q"].item() == 1234
    assert read_table(saved("q;h\n1.234;0.5\n"), ["q"])["q"].item() == 1.234


def test_labels_forget_the_decimals_of_whole_numbers(saved):
    table = read_table(saved("a;b\n1,0;007\n0.00;1.0\n"), labels=["a"], text=["b"])
    assert table.to_dict("list") == {"b": ["007", "1.0"], "a": ["1", "0"]}


@pytest.mark.parametrize("cell", ["13/01/2024 13:30", "13.01.2024 13h30", "1/13/2024 1:30:00 PM"])
def test_times_of_day(saved, cell):
    table = read_table(saved(f"date,q\n{cell},1\n"), dates=["date"])
    assert table["date"].item() == pd.Timestamp("2024-01-13 13:30")


@pytest.mark.parametrize("mark", ".,")
def test_floats_come_back_exactly(saved, mark):
    random = np.random.default_rng(0)
    values = (random.normal(size=2000) * 10.0 ** random.integers(-300, 300, 2000)).tolist()
    text = "x;y\n" + "".join(f"{value!r};0\n" for value in values).replace(".", mark)
    assert read_table(saved(text), ["x"])["x"].tolist() == values


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.text("aeQm 019;,/()\néèàçÉœ°³²µ€’\u00a0", min_size=1),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_french_text_survives_each_encoding(tmp_path_factory, text, encoding):
    path = tmp_path_factory.getbasetemp() / "text"
    path.write_bytes(f"débit;{text}".encode(encoding))
    assert read_text(path, 10_000) == f"débit;{text}"


@pytest.mark.parametrize(
    "text",
    [
        "year;q;area\n1;610;12.5\n2;1.812;12.5\n3;404;12.5\n4;932;12.5\n",
        "year,q\n1,610\n2,1.812\n3,404\n4,932\n",
        "year;q\n1;610\n2;1,812\n3;404\n4;932\n",
    ],
)
def test_thousands_among_whole_numbers_are_never_read_as_decimals(tmp_path, text):
    (path := tmp_path / "peaks.csv").write_text(text)
    with pytest.raises(OverbankError, match=r"line 3: in '1.812', the mark may stand before"):
        read_table(path, ["q"])


def test_three_decimals_among_whole_numbers_of_their_size_are_decimals(tmp_path):
    (path := tmp_path / "peaks.csv").write_text("year,q\n1,6\n2,1.812\n3,4\n4,93\n")
    assert read_table(path, ["q"])["q"].tolist() == [6, 1.812, 4, 93]


@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2001-01-01", "2003-12-31"),
        pd.date_range("2001-01-01", "2003-12-31")[::-1],
        pd.date_range("2024-01-10", "2024-01-15", freq="h"),
    ],
)
def test_days_and_months_that_a_spreadsheet_swapped_are_put_right(tmp_path, dates):
    cells = [f"{d:%m/%d/%Y %H:%M}" if d.day <= 12 else f"{d:%d/%m/%Y %H:%M}" for d in dates]
    (path := tmp_path / "gauge.csv").write_text("date,q\n" + ",1\n".join([*cells, ""]))
    assert read_table(path, dates=["date"])["date"].tolist() == dates.tolist()


@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("1500-01-01", periods=30, freq="MS", unit="s")[[1, 0, *range(2, 30)]],
        pd.date_range("2001-01-01", "2001-12-31").to_series().sample(frac=1, random_state=0),
        sorted(pd.date_range("2001-01-01", "2001-12-31"), key=lambda date: date.day),
    ],
)
def test_dates_that_are_merely_out_of_order_stay_as_they_are(tmp_path, dates):
    cells = [f"{date:%Y-%m-%d}" for date in dates]
    (path := tmp_path / "gauge.csv").write_text("date,q\n" + ",1\n".join([*cells, ""]))
    assert read_table(path, dates=["date"])["date"].tolist() == list(dates)
