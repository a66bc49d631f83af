import pandas as pd
import pytest

from overbank.config.study import Study
from overbank.report.rankings import tiers
from overbank.report.results import StudyResults
from overbank.report.words import listed, number, percent, to_width, wrapped


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.4949, "1.49"),
        (9.996, "10.0"),
        (-0.5, "−0.500"),
        (12345.6, "12\u202f346"),
        (2e-7, "2.00e−07"),
    ],
)
def test_numbers_keep_three_digits(value, text):
    assert number(value) == text


def test_a_share_is_never_rounded_to_all_or_nothing():
    assert [percent(share) for share in (1e-5, 0.256, 0.999999)] == ["0.0010%", "26%", "99.9999%"]


def test_long_lists_are_cut_and_long_names_are_not():
    assert listed("abcdef", 2) == "a, b and 4 more"
    assert wrapped("depth at the left bank, section 12") == "depth at the left bank,\nsection 12"


@pytest.mark.parametrize(
    ("value", "half_width", "text"),
    [
        (212.4649, 0.06, "212.46"),
        (212.4649, 0.004, "212.465"),
        (212.4649, 0.6, "212.5"),
        (212.4649, 1e-9, "212.465"),
        (3.26, 2.5, "3.3"),
        (123_456, 4000, "123\u202f000"),
        (-0.001, 0.1, "0.00"),
        (0, 0, "0"),
    ],
)
def test_digits_follow_the_width_of_the_interval(value, half_width, text):
    assert to_width(value, value - half_width, value + half_width) == text


def test_a_ranking_is_cut_only_where_it_is_settled():
    ranking = pd.DataFrame(
        {
            "rank": range(5),
            "input": list("abcde"),
            "settled": [True, False, True, False, False],
            "negligible": [False] * 4 + [True],
        }
    )
    assert tiers(ranking) == [["a"], ["b", "c"], ["d"]]


def test_a_value_just_under_ten_is_not_rounded_to_a_bare_ten(tmp_path):
    results = StudyResults(Study(), tmp_path, [])
    results.finished = pd.DataFrame({"y": [0.0, 50.0]})
    assert [results.rounded("y", value) for value in (9.98, 10.02)] == ["9.98", "10.0"]
