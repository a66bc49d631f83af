import numpy as np
import pandas as pd
import pytest
from support import reference_data

from overbank.errors import OverbankError
from overbank.laws.fitting.floods import extract_floods
from overbank.laws.fitting.sources import Source

LEVELS = {"base": 20, "threshold": 50}


def record(*floods, hours=2000):
    """An hourly flow of 20 with triangular floods, each (start, time to peak, duration, peak)."""
    time = np.arange(hours)
    shapes = [np.interp(time, [at, at + tm, at + d], [20, peak, 20]) for at, tm, d, peak in floods]
    return pd.Series(np.max(shapes, axis=0), pd.date_range("2020-01-01", periods=hours, freq="h"))


def shapes(floods):
    return floods.table[["qmax", "tm", "d"]].to_numpy().tolist()


def test_triangular_floods_are_measured_exactly():
    floods = extract_floods(
        record((100, 10, 40, 200), (500, 5, 30, 45), (900, 20, 90, 80)), **LEVELS
    )
    assert shapes(floods) == [[200, 10, 40], [80, 20, 90]]
    assert floods.per_year == pytest.approx(2 / (2000 / 8766))


def test_the_many_small_rises_of_a_flashy_river_are_no_floods():
    hours = pd.date_range("2000-01-01", periods=12 * 8766, freq="h")
    flows, peaks = pd.Series(20.0, hours), 40 + np.random.default_rng(0).lognormal(3, 0.8, 400)
    flows.iloc[100 : 100 + 250 * len(peaks) : 250] = peaks
    floods = extract_floods(flows)
    assert sorted(floods.table["qmax"]) == sorted(peaks)[-60:]
    assert (floods.threshold, floods.per_year) == pytest.approx((sorted(peaks)[-61], 5))
    assert len(extract_floods(flows, threshold=20).table) == 400


def test_the_base_is_crossed_between_readings():
    floods = extract_floods(record((100, 10, 40, 120)), base=25, threshold=50)
    assert shapes(floods) == [[120, pytest.approx(9.5), pytest.approx(38)]]


def test_close_peaks_make_one_flood():
    flows = record((100, 10, 20, 200), (122, 10, 20, 150))
    assert shapes(extract_floods(flows, **LEVELS)) == [[200, 10, 42]]
    assert len(extract_floods(flows, **LEVELS, separation=12).table) == 2


def test_a_shallow_trough_makes_one_flood():
    flows = record((100, 10, 20, 28), (900, 10, 20, 27))
    assert len(extract_floods(flows, base=20, threshold=25).table) == 1


def test_a_flood_with_a_gap_is_counted_but_not_measured():
    flows = record((100, 10, 40, 200), (500, 10, 40, 300), (900, 10, 40, 80), (1980, 10, 40, 90))
    holes = [*range(505, 520), 920, *range(1200, 1700)]
    floods = extract_floods(flows.drop(flows.index[holes]), **LEVELS)
    assert shapes(floods) == [[200, 10, 40], [80, 10, 40]]
    assert (len(floods.incomplete), len(floods.gaps)) == (2, 2)
    assert floods.per_year == pytest.approx(4 / (1485 / 8766))


def test_frequent_readings_during_floods_do_not_raise_the_threshold():
    flows = record(*((at, 10, 40, 200) for at in range(100, 1900, 400)))
    sparse = flows[(flows > 20) | (np.arange(2000) % 12 == 0)]
    assert extract_floods(sparse).threshold == pytest.approx(extract_floods(flows).threshold, 0.05)


def test_the_arroux_gives_the_dependence_of_its_known_floods():
    floods = extract_floods(Source(reference_data("rivers/arroux_daily.csv")).record("Qls"))
    known = pd.read_csv(reference_data("rivers/arroux_floods.csv"))[["qmax", "tm", "d"]]
    assert (
        np.abs(floods.table[known.columns].corr("kendall") - known.corr("kendall")).max(axis=None)
        < 0.1
    )


def saved(tmp_path, table, **form):
    table.to_csv(tmp_path / "gauge.csv", index=False, **form)
    return Source(tmp_path / "gauge.csv")


def test_a_french_export_gives_the_same_record(tmp_path):
    flows = record((100, 8, 40, 201), hours=400)
    table = pd.DataFrame(
        {
            "Date": flows.index.strftime("%d/%m/%Y"),
            "Heure": flows.index.strftime("%Hh%M"),
            "Débit (m³/s)": flows.mask(flows.index == flows.index[5], -9999),
            "Code qualité": 16,
        }
    )
    source = saved(tmp_path, table[::-1], sep=";", decimal=",", encoding="cp1252")
    read = source.record(None)
    assert source.is_record()
    assert read.to_dict() == flows.drop(flows.index[5]).to_dict()
    assert read.attrs["unit"] == "m³/s"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.assign(date=table["date"].dt.date), "line 103 gives a second flow"),
        (lambda table: table.replace(200, 9999), "line 112: .* code for a missing value"),
        (lambda table: table.assign(q2=table["q"] / 2), r"--flow \(one of q, q2\)"),
        (lambda table: table.head(5), "only 5 flows"),
    ],
)
def test_a_doubtful_record_is_refused(tmp_path, change, message):
    table = record((100, 10, 40, 200)).rename("q").rename_axis("date").reset_index()
    with pytest.raises(OverbankError, match=message):
        saved(tmp_path, change(table)).record(None)


@pytest.mark.parametrize("coarse_share", [0.1, 0.5, 0.97])
def test_a_change_of_step_is_no_gap(coarse_share):
    flows = record(*((at, 48, 150, 200) for at in range(96, 19_000, 1200)), hours=20_000)
    hours = np.arange(len(flows))
    mixed = flows[(hours % 24 == 0) | (hours > coarse_share * len(flows))]
    floods = extract_floods(mixed, **LEVELS)
    assert (len(floods.table), len(floods.gaps)) == (16, 0)
    assert floods.years == pytest.approx(20_000 / 8766, rel=0.002)


def test_old_floods_noted_one_by_one_do_not_raise_the_rate():
    flows = record((100, 10, 40, 200), (900, 20, 90, 80))
    old = pd.Series([300.0, 250.0], pd.to_datetime(["1856-06-01", "1866-09-28"]))
    with_old = extract_floods(pd.concat([old, flows]), **LEVELS)
    assert with_old.per_year == pytest.approx(extract_floods(flows, **LEVELS).per_year, rel=0.03)


def test_a_river_that_seldom_flows_counts_its_dry_time():
    flows = record((100, 10, 40, 200), (15_000, 20, 90, 80), hours=20_000) - 20
    floods = extract_floods(flows)
    assert shapes(floods) == [[180, 10, 40], [60, 20, 90]]
    assert floods.per_year == pytest.approx(2 / (20_000 / 8766))


def six_years():
    """A flood every 1,461 hours, which is six a year."""
    return record(*((at, 48, 150, 200) for at in range(300, 52_000, 1461)), hours=52_608)


@pytest.mark.parametrize("whole_years", [0, 2])
def test_each_season_of_a_seasonal_gauge_is_a_year(whole_years):
    flows = six_years()[::6]
    is_gauged = flows.index.month.isin(range(3, 11)) | (flows.index.year < 2020 + whole_years)
    floods = extract_floods(flows[is_gauged], **LEVELS)
    assert floods.years == pytest.approx(6, abs=0.01)
    assert floods.per_year == pytest.approx(6 if whole_years else 4, abs=0.01)
    assert floods.season.closed_months == [1, 2, 11, 12]


@pytest.mark.parametrize("is_even", [True, False])
def test_a_logger_that_rests_at_low_flow_observes_all_the_time(is_even):
    flows, hours = six_years(), np.arange(52_608)
    wakes = hours[::72] if is_even else np.random.default_rng(0).integers(20, 200, 600).cumsum()
    floods = extract_floods(flows[(flows > 20) | np.isin(hours, wakes)], base=30, threshold=50)
    assert (len(floods.table), len(floods.gaps), floods.steps.to_dict()) == (36, 0, {1: 1})
    assert floods.years == pytest.approx(6, abs=0.05)


def test_one_long_gap_makes_no_gauge_seasonal():
    flows = six_years().loc[:"2023-03-01"][::6]
    assert extract_floods(flows.drop(flows.loc["2021-06":"2021-08"].index), **LEVELS).season is None


def test_weekly_visits_do_not_count_as_years_of_readings():
    flows, hours = six_years(), np.arange(52_608)
    floods = extract_floods(flows[(hours % 168 == 0) | (hours > 26_304)], **LEVELS)
    assert floods.years < 3.5
