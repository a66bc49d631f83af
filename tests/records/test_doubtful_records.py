"""Histories and tables that would move a design flood without anyone's knowing."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from overbank.api import OverbankError, fit_record

FLOWS = stats.gumbel_r(800, 250).ppf((np.random.default_rng(0).permutation(40) + 0.5) / 40).round()
MAXIMA = pd.DataFrame({"year": range(1981, 2021), "flow": FLOWS})  # 3 pass 1,400, and 7 pass 1,200
OLD = {"year": [1658, 1740, 1802, 1910]}
GREAT = np.array([2600, 2100, 1950, 2300])
KNOWN = {"history_years": "1600-1950", "history_threshold": 1900}


def hundred_years(fit):
    return fit.return_levels([100])["median"].item()


@pytest.mark.parametrize(
    ("gauged", "old", "message"),
    [
        ("flow", {"stage (cm)": GREAT}, "levels must first be turned into flows"),
        ("flow", {"houses lost": GREAT}, "need the columns year and flow"),
        ("flow", {"peak (cm)": GREAT}, r"peak \(cm\) cannot extend the gauge's flow"),
        ("flow", {"stage_low": GREAT, "stage_high": GREAT + 9}, "stage_low cannot extend"),
        ("flow (m3/s)", {"low (cm)": GREAT, "high": GREAT + 9}, "cannot extend"),
        ("stage (mm)", {"flow": GREAT}, r"flow cannot extend the gauge's stage \(mm\)"),
        ("stage (mm)", {"stage (cm)": GREAT}, "the same unit in both headings"),
        ("flow (cfs)", {"flow": GREAT / 35.3}, "is below the threshold"),
    ],
)
def test_a_history_of_another_quantity_is_refused(gauged, old, message):
    with pytest.raises(OverbankError, match=message):
        fit_record(
            MAXIMA.rename(columns={"flow": gauged}),
            per_year=1,
            history=pd.DataFrame(OLD | old),
            **KNOWN,
        )


@pytest.mark.parametrize(
    ("gauged", "old"),
    [
        ("flow (m3/s)", {"stage (cm)": GREAT + 300, "Scheitel (L/s)": 1000 * GREAT}),
        ("flow", {"stage (cm)": GREAT + 300, "estimated discharge": GREAT}),
        ("stage (mm)", {"stage (mm)": GREAT, "flow": GREAT + 300}),
    ],
)
def test_the_history_is_read_in_the_column_of_what_the_gauge_measured(gauged, old):
    maxima = MAXIMA.rename(columns={"flow": gauged})
    fit = fit_record(maxima, per_year=1, history=pd.DataFrame(OLD | old), **KNOWN)
    (peaks,) = fit._found.fitted.peaks.values()
    assert sorted(peaks.peaks.history.floods["low"]) == pytest.approx(sorted(GREAT))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"history_years": "2030-2300"}, "reaches into the future"),
        ({"history_years": "1990-1990"}, "would count twice"),
        ({"history_threshold": 1200}, "contradicts the gauge: .* 7 in 40 gauged years, but 0 in"),
        (
            {
                "history": pd.DataFrame({"year": [1800, 1981], "flow": [2500, FLOWS[0]]}),
                "history_years": "1600-1981",
            },
            "line 3 is of a gauged year",
        ),
    ],
)
def test_a_history_that_cannot_be_is_refused(options, message):
    with pytest.raises(OverbankError, match=message):
        fit_record(MAXIMA, **KNOWN | options)


def test_years_that_a_gauge_saw_without_a_flood_are_not_history():
    days = pd.date_range("2000-01-01", "2005-12-31")
    flow = 10 + 100 * np.exp(-(((np.arange(len(days)) % 60 - 30) / 4) ** 2)) * (days.year > 2002)
    flow *= np.linspace(1, 2, len(days))
    with pytest.raises(OverbankError, match="holds gauged years, from 2000"):
        fit_record(
            pd.Series(flow, days, name="q"), history_years="1900-2002", history_threshold=400
        )


def test_a_history_that_disagrees_with_the_gauge_is_said_to(capsys):
    fit = fit_record(MAXIMA, history_years="1850-1950", history_threshold=1400)
    assert "too few floods for the gauge" in fit.warnings[0]
    assert f"Warning: {fit.warnings[0]}" in capsys.readouterr().err


def test_the_effect_of_a_history_is_told():
    alone, fit = fit_record(MAXIMA), fit_record(MAXIMA, **KNOWN | {"history_threshold": 2200})
    before, after = (round(hundred_years(each), -1) for each in (alone, fit))
    assert f"The history takes the 100-year peak from {before:g} to {after:g}." in fit.notes
    assert not fit.warnings
    ages = fit_record(MAXIMA, history_years="-3000-1950", history_threshold=1900)
    assert "outside the 90% interval of the gauge alone" in ages.warnings[-1]


DAYS = pd.Timestamp("2000-01-01") + pd.to_timedelta(np.cumsum(40 + FLOWS % 90), "D")
PEAKS = pd.DataFrame({"date": DAYS, "flow": FLOWS})
SEVERAL_A_YEAR = pd.DataFrame({"year": DAYS.year, "flow": FLOWS})


@pytest.mark.parametrize(
    ("table", "again", "options"),
    [
        (MAXIMA, 40, {}),
        (MAXIMA, 3, {}),
        (PEAKS, 3, {}),
        (SEVERAL_A_YEAR, 40, {}),
        (MAXIMA[["flow"]], 40, {"per_year": 1}),
    ],
)
def test_a_flood_that_is_given_twice_counts_once(table, again, options):
    once = fit_record(table, **options)
    twice = fit_record(pd.concat([table, table.tail(again)]), **options)
    assert twice.config == once.config and hundred_years(twice) == hundred_years(once)
    assert twice.warnings == [
        f"Rows that repeat an earlier one ({again}, from line 42) were left out."
    ]


def test_floods_and_breaches_that_are_only_alike_are_kept():
    fit = fit_record(pd.concat([SEVERAL_A_YEAR, SEVERAL_A_YEAR.tail(1)]))
    assert len(fit.events) == 41 and "were taken for other floods" in fit.warnings[0]
    breaches = pd.DataFrame({"date": "2003-12-03", "place": list("abcdefghijkl")})
    lengths = [10, 10, 25, 40, 40, 15, 70, 30, 30, 55, 20, 90]
    assert len(fit_record(breaches.assign(length=lengths)).events) == 12


@pytest.mark.parametrize("years", [[1856], [1856, 1859, 1861], [1907, 2027]])
@pytest.mark.parametrize("options", [{}, {"per_year": 1}])
def test_floods_remembered_for_their_size_are_not_gauged_years(years, options):
    old = pd.DataFrame({"year": years, "flow": GREAT[: len(years)]})
    fit = fit_record(pd.concat([old, MAXIMA]), **options)
    assert hundred_years(fit) == hundred_years(fit_record(MAXIMA, **options))
    assert f"the largest is 2600, in {years[0]}, on line 2" in fit.warnings[0]


def test_remembered_floods_may_stay_in_the_record_that_their_history_extends():
    old = pd.DataFrame(OLD | {"flow": GREAT})
    both, apart = (fit_record(t, history=old, **KNOWN) for t in (pd.concat([old, MAXIMA]), MAXIMA))
    assert hundred_years(both) == hundred_years(apart)


def test_ordinary_floods_of_lone_years_and_great_ones_of_an_earlier_gauge_are_kept():
    lone = pd.DataFrame({"year": [1950, 1962], "flow": [700, 950]})
    earlier = pd.DataFrame({"year": range(1900, 1905), "flow": [*GREAT, 1500]})
    assert len(fit_record(pd.concat([earlier, lone, MAXIMA])).events) == 47


def test_maxima_lead_whatever_their_column():
    low = np.random.default_rng(1).uniform(5, 9, (2, 40))
    table = pd.DataFrame({"Jahr": MAXIMA["year"], "NQ (m³/s)": low[0], "MQ (m³/s)": 9 * low[1]})
    fit = fit_record(table.assign(**{"HQ (m³/s)": FLOWS}), peak_only=True)
    assert hundred_years(fit) == pytest.approx(hundred_years(fit_record(MAXIMA)))


def daily_flows(least):
    """Ten years with a flood every 90 days, which recedes towards `least`."""
    days = pd.date_range("2000-01-01", periods=40 * 90)
    since = np.arange(90)
    shape = since / 4 * np.exp(1 - since / 4)
    return pd.Series((least + np.outer(FLOWS, shape).ravel()).round(1), days, name="q")


def test_zeros_of_a_river_that_never_dries_are_gaps():
    flows = daily_flows(least=20)
    is_out = flows.index.year.isin([2003, 2004, 2005])
    zeros, gaps = (fit_record(flows.mask(is_out, code), peak_only=True) for code in (0, np.nan))
    assert zeros.config == gaps.config
    assert any("Flows of 0 (1096, from line 1098)" in warning for warning in zeros.warnings)


def test_zeros_of_a_river_that_dries_are_time_without_floods():
    flows = daily_flows(least=0)
    assert (flows == 0).mean() > 0.3
    fit = fit_record(flows, peak_only=True, threshold=100)
    assert fit.floods_per_year == pytest.approx(365.25 / 90, rel=0.03)


@pytest.mark.parametrize(
    ("flows", "warning"),
    [
        (np.where(np.arange(40) == 7, 10 * FLOWS, FLOWS), "on line 9, is"),
        (FLOWS.clip(max=1200), "The 7 largest floods are all exactly"),
        (FLOWS * np.where(np.arange(40) < 20, 1, 35.3), "a trend over time"),
    ],
)
def test_a_slip_a_capped_gauge_and_a_new_unit_are_told_in_python_as_on_the_page(
    flows, warning, tmp_path
):
    fit = fit_record(MAXIMA.assign(flow=flows), per_year=1)
    assert warning in " ".join(fit.warnings)
    told = [line for line in fit.write_report(tmp_path) if line.startswith("Warning: ")]
    assert sorted(told) == sorted(f"Warning: {each}" for each in fit.warnings)


def test_maxima_listed_by_size_show_no_trend():
    assert fit_record(MAXIMA.sort_values("flow"), per_year=1).warnings == []


@pytest.mark.parametrize(
    ("last", "message"), [("2021,999.9", "looks like a code"), ("Max,950", "a row of 'Max'")]
)
def test_a_last_row_that_is_no_flood_is_refused(last, message, tmp_path):
    file = tmp_path / "maxima.csv"
    file.write_text(MAXIMA.assign(flow=FLOWS / 2).to_csv(index=False) + f"{last}\n")
    with pytest.raises(OverbankError, match=message):
        fit_record(file, per_year=1)
