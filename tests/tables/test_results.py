import csv

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from overbank.tables import read_result, read_table, write_table


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\t=A1", "a;=A1"])
def test_no_cell_starts_a_formula_in_any_spreadsheet(tmp_path, text):
    write_table(pd.DataFrame({text: [text], "n": [1]}), tmp_path / "t.csv")
    for separator in ",;\t":
        rows = csv.reader((tmp_path / "t.csv").read_text().splitlines(), delimiter=separator)
        assert not [cell for row in rows for cell in row if cell.strip().startswith(tuple("=+-@"))]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text("=+-@'\";,\t\n aNA1.é", min_size=1))
def test_text_comes_back_as_it_was(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "t.csv"
    write_table(pd.DataFrame({"n": [1], text: [text]}), path)
    assert read_result(path, text=[text]).to_dict("list") == {"n": [1], text: [text]}


def test_numbers_and_labels_keep_their_kind(tmp_path):
    columns = {"x": [0.1 + 0.2, -1e-300], "label": ["-1", "NA"], "reliable": [True, False]}
    write_table(pd.DataFrame(columns), tmp_path / "t.csv")
    assert "'" not in (tmp_path / "t.csv").read_text()
    assert read_result(tmp_path / "t.csv", text=["label"]).to_dict("list") == columns


def test_a_result_can_serve_as_a_users_table(tmp_path):
    columns = {"-x": [1.5], "site": ["=north"]}
    write_table(pd.DataFrame(columns), tmp_path / "t.csv")
    assert read_table(tmp_path / "t.csv", ["-x"], ["site"]).to_dict("list") == columns
