"""Agencies' own exports, and small files of kinds that are easily misread."""

import re

import numpy as np
import pandas as pd
import pytest
from support import call, reference_data

from overbank.laws.fitting.fit import FitRequest, fit_law
from overbank.laws.fitting.floods import extract_floods
from overbank.laws.fitting.sources import Source
from overbank.laws.joint import JointLaw
from overbank.laws.margins import default_range


def table(name):
    return Source(reference_data(f"faults/tables/{name}"))


def fitted(source, per_year=None):
    events = source.events(())
    return fit_law(
        events, FitRequest(flows=events.attrs["flows"], per_year=per_year, is_annual=per_year == 1)
    )


@pytest.mark.parametrize(
    ("name", "flow"),
    [
        ("plain_daily.csv", None),
        ("unnamed_date_column.csv", None),
        ("ymd_columns.csv", "flow"),
        ("rdb_daily.txt", "777_00060_00003"),
        ("keys_then_rows.csv", None),
        ("no_header.csv", None),
        ("no_header_ymd.txt", None),
        ("footer.csv", "Flow"),
        ("header_one_too_long.csv", "Maximum"),
        ("short_rows.csv", "flow"),
    ],
)
def test_each_form_of_a_daily_record_gives_its_floods(name, flow):
    assert table(name).is_record()
    floods = extract_floods(table(name).record(flow))
    assert (len(floods.table), round(floods.years, 1)) == (22, 6.0)
    assert round(floods.table["qmax"].max()) == 133


@pytest.mark.parametrize(
    "name",
    [
        *("plain_peaks.csv", "long_comment_head.csv", "rdb_peaks.txt", "peak_codes.txt"),
        *("date_with_zeros.csv", "sections.AM", "workbook.xlsx"),
    ],
)
def test_each_form_of_a_table_of_peaks_gives_them(name):
    peaks = pd.read_csv(reference_data("faults/tables/plain_peaks.csv"))[["peak"]]
    assert not table(name).is_record()
    assert table(name).events(()).to_numpy().tolist() == peaks.to_numpy().tolist()


def test_a_record_whose_step_changes_keeps_its_years():
    even, mixed = (
        extract_floods(table(name).record(None))
        for name in ("all_6_hourly.csv", "daily_then_6_hourly.csv")
    )
    assert [even.years, mixed.years] == pytest.approx([12, 12], abs=0.01)
    assert even.per_year == pytest.approx(3.9, abs=0.05)
    # Three floods pass the threshold only between two daily readings.
    assert (len(even.table) - len(mixed.table), len(mixed.gaps)) == (3, 0)


def test_times_that_were_never_negative_get_a_positive_range():
    spec = fitted(table("negative_range.csv")).study().inputs["rise_hours"]
    assert 0 < default_range(spec)[0] < 13


def test_columns_with_the_same_ranks_move_together():
    law = JointLaw(fitted(table("flow_and_stage.csv")).study())
    drawn = pd.DataFrame(law.sample(256, seed=0), columns=law.names)
    assert law.names == ["flow", "hours", "stage"]
    assert drawn.corr("kendall").loc["flow", "stage"] > 0.98


@pytest.mark.parametrize(
    ("name", "dry_share", "flood", "tolerance"),
    [
        ("faults/tables/zero_flow_years.csv", 0.15, 3013, 0.1),
        ("agencies/orestimba_peaks.csv", 12 / 82, 13_820, 0.05),  # as in Bulletin 17C
    ],
)
def test_dry_years_make_floods_rarer(name, dry_share, flood, tolerance):
    law = fitted(Source(reference_data(name)), per_year=1)
    study = law.study()
    (spec,), (peak,) = study.inputs.values(), law.peaks.values()
    level = peak.return_levels(np.array([100])).iloc[0]
    assert study.analysis.floods_per_year == pytest.approx(1 - dry_share, abs=1e-4)
    assert law.draws()["floods_per_year"].std() == pytest.approx(0.04, abs=0.005)
    assert level["median"] == pytest.approx(flood, rel=tolerance)
    assert level["low"] < flood < level["high"]
    assert default_range(spec)[0] > 0


def picked(name, pattern):
    """What a pattern finds at the start of each line, with no help from the product."""
    text = reference_data(f"agencies/{name}").read_text(encoding="latin-1")
    return re.findall(f"^{pattern}", text, re.MULTILINE)


@pytest.mark.parametrize(
    ("name", "pattern", "form", "unit"),
    [
        ("austria_207373.csv", r"(\S+) 00:00:00 +; +([\d,]+)", "%d.%m.%Y", "m³/s"),
        ("canada_04JD005.csv", r"04JD005,1,([\d/]+),([\d.]+)", "%Y/%m/%d", "m³/s"),
        ("hesse_auhammer.csv", r'"([\d.]+)";([\d.]+)', "%d.%m.%Y", ""),
        ("nrfa_39105_gdf.csv", r"([\d-]+),([\d.]+)", "%Y-%m-%d", "m³/s"),
        ("usgs_daily.txt", r"USGS\t\d+\t(\S+)\t([\d.]+)", "%Y-%m-%d", "ft³/s"),
    ],
)
def test_an_agencys_record_reads_as_published(name, pattern, form, unit):
    days, flows = zip(*picked(name, pattern), strict=True)
    source = Source(reference_data(f"agencies/{name}"))
    record = source.record(None)
    assert source.is_record()
    assert record.index.tolist() == pd.to_datetime(days, format=form).tolist()
    assert record.tolist() == [float(flow.replace(",", ".")) for flow in flows]
    assert record.attrs["unit"] == unit
    assert extract_floods(record).years == pytest.approx(len(days) / 365.25, rel=0.002)


@pytest.mark.parametrize(
    ("name", "pattern", "unit", "per_year"),
    [
        ("37017.AM", r"\d\d \w+ \d+, +([\d.]+)", "m³/s", 1),
        ("usgs_peaks.txt", r"USGS\t\d+\t\S+\t\S*\t(\d+)", "ft³/s", 1),
        ("orestimba_peaks.csv", r"(\d+)", "ft³/s", None),
    ],
)
def test_an_agencys_peaks_read_as_published(name, pattern, unit, per_year):
    source = Source(reference_data(f"agencies/{name}"))
    events = source.events(())
    assert not source.is_record()
    assert events.to_numpy().ravel().tolist() == list(map(float, picked(name, pattern)))
    assert (list(events.attrs["units"].values()), source.gauge.peaks_per_year) == ([unit], per_year)


def test_the_command_converts_peaks_and_reports_dry_years(tmp_path):
    peaks = reference_data("agencies/orestimba_peaks.csv")
    done = call(tmp_path, "overbank", "fit", peaks, "--per-year", 1, "--unit", "m3/s")
    assert "15% of the years were dry" in done.stderr
    flood = re.search(r"The 100-year \w+ is (\d+)", done.stderr)
    # Within 5%, and the finding is rounded to the nearest ten.
    assert abs(int(flood[1]) - 13_820 * 0.3048**3) < 0.05 * 13_820 * 0.3048**3 + 5
    assert "unit: m3/s" in done.stdout
