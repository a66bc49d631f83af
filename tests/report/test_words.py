import pandas as pd
import pytest

from overbank.config.study import Study
from overbank.report.page import prose
from overbank.report.phrases import causes_of
from overbank.report.rankings import tiers
from overbank.report.results import StudyResults
from overbank.report.words import listed, number, percent, to_width, wrapped


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (1.4949, "1.49"),
        (9.996, "10.0"),
        (-0.5, "−0.500"),
        (12345.6, "12\u202f300"),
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


def test_an_end_of_the_interval_never_reads_as_the_best_estimate():
    ends = 155_735, 160_000, 200_227
    said = [to_width(end, ends[0], ends[2], best=ends[1]) for end in ends]
    assert said == ["156\u202f000", "160\u202f000", "200\u202f000"]


def test_a_cause_is_said_once_with_the_figure_of_each_output():
    poor = "the surrogate is poor (Q² {})"
    cautions = [poor.format(-0.73), poor.format(-0.73), f"{poor.format(0.56)}; no run reached it"]
    assert causes_of(pd.Series(cautions), pd.Series(["h", "h", "area"])) == [
        "For h, the surrogate is poor (Q² −0.73). So it is for area (0.56).",
        "For area, no run reached it.",
    ]


def test_keys_are_set_as_code_and_figures_stay_whole():
    assert prose("<b> `max` 1\u202f000-year 2 m †") == (
        '&lt;b&gt; <code>max</code> <span class="whole">1\u202f000-year</span> 2\u00a0m\u00a0†'
    )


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


@pytest.mark.parametrize(("other", "said"), [(1.79, ["1.79", "1.54"]), (1.543, ["1.543", "1.540"])])
def test_values_that_a_sentence_compares_have_the_same_digits(tmp_path, other, said):
    results = StudyResults(Study(outputs={"y": {}}), tmp_path, [])
    wide = pd.Series({"value": other, "low": other - 0.1, "high": other + 0.1})
    narrow = pd.Series({"value": 1.54, "low": 1.53, "high": 1.55})
    assert results.side_by_side("y", wide, narrow) == said


def test_a_level_is_not_given_to_under_a_millimetre(tmp_path):
    results = StudyResults(Study(outputs={"z": {"unit": "m"}}), tmp_path, [])
    level = pd.Series({"value": 51.6084, "low": 51.6068, "high": 51.61})
    assert (
        results.estimate("z", pd.Series({**level, "reliable": True})) == "51.608\n51.607 to 51.610"
    )
