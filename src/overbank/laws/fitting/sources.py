"""A user's gauge record or table of events, read and made ready for fitting."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import pandas as pd

from overbank.errors import OverbankError, located
from overbank.laws.fitting.columns import classify, names_flow
from overbank.laws.fitting.fit import MOST_EVENTS
from overbank.laws.fitting.flow_column import plain_flow, unit_around, with_dry_as_zero
from overbank.laws.fitting.peak_codes import systematic_peaks
from overbank.laws.fitting.quality import flags_by_line, trusted
from overbank.laws.fitting.readings import is_regular, serial_column
from overbank.laws.fitting.repeats import repeated_rows
from overbank.laws.fitting.scaling import Scaling, scaling
from overbank.laws.fitting.series import Series, one_site
from overbank.laws.fitting.ungauged import outages
from overbank.tables.calendar import MONTH
from overbank.tables.dates import PARTIAL_DATE
from overbank.tables.layout import folded
from overbank.tables.reader import open_table, read_columns
from overbank.tables.statistics import statistic
from overbank.tables.units import flow_unit, unit_in

FEWEST_READINGS = 20
MOST_COLUMNS = 20
LARGEST_VALUE = 1e29
MOST_REPEATED = 0.001  # share of a record's dates; local time repeats one hour each autumn
MOST_UNDATED = 365  # a longer table whose dates cannot be read is taken for a record
MOST_YEARS = 500  # that a table of events may credibly span
WEEK, MOST_OF_A_YEAR = 7, 300  # days


class Source:
    """`notes` and `warnings` collect what was chosen or left out, for the user to read."""

    def __init__(self, path: Path, site: str | None = None, sheet: str | None = None) -> None:
        self.path, layout = path, open_table(path, sheet=sheet)
        with located(path):
            layout = with_dry_as_zero(one_site(layout, site))
            series = Series(layout, classify(layout))
            self.layout, self._mixture = series.layout, series.mixture()
            self._cure = "Keep one in the file" if site else "Choose one with --site"
            self.columns = classify(self.layout)
            if layout.gauge.holds_monthly_means:
                raise OverbankError(
                    "these are monthly means, which show no flood. Export daily flows, or peaks."
                )
        self.gauge = self.layout.gauge
        self.notes: list[str] = list(self.layout.notes)
        self.warnings: list[str] = []

    @cached_property
    def _dates_by_line(self) -> pd.Series | None:
        """None if there are none that can be read."""
        if (date := self.columns.date) is None or self.columns.kinds[date] != "dates":
            return None
        try:
            dates = read_columns(self.layout, dates=[date], blanks=[date])[date]
        except OverbankError:  # events need no dates, and reading a record says what is wrong
            return None
        return dates.dropna()

    @cached_property
    def _dates(self) -> pd.Series | None:
        """In order, each once."""
        dates = self._dates_by_line
        return None if dates is None else dates.drop_duplicates().sort_values()

    @cached_property
    def _steps(self) -> pd.Series | None:
        """The days between successive dates."""
        return None if self._dates is None else self._dates.diff().dropna() / pd.Timedelta(days=1)

    def is_record(self, is_asked: bool = False) -> bool:
        """Readings come daily or at even steps; floods do not. Options may ask for a record."""
        if self.gauge.peaks_per_year or (date := self.columns.date) is None:
            return False
        if (steps := self._steps) is None:
            with located(self.path):
                cells = read_columns(self.layout, text=[date], blanks=[date])[date].dropna()
            is_partial = cells.str.fullmatch(PARTIAL_DATE).any() and not cells.str.isdigit().all()
            return not is_partial and len(cells) > MOST_UNDATED
        # A logger may take most of its readings days apart, and many in each flood.
        is_asked = is_asked or (len(steps) > MOST_UNDATED and steps.quantile(0.1) < 0.25)
        longest_uneven, longest_even = (WEEK, MOST_OF_A_YEAR) if is_asked else (1, WEEK)
        return bool(steps.median() <= (longest_even if is_regular(steps) else longest_uneven))

    def record(self, flow: str | None, scale: float = 1, unit: str | None = None) -> pd.Series:
        """The valid flows by date, scaled, with their unit in `attrs`."""
        with located(self.path):
            if (date := self.columns.date) is None:
                raise OverbankError("a record needs a column of dates like 2024-01-31.")
            if self._mixture:
                raise self._mixture.refusal(self._cure)
            flow = self._renamed(flow) if flow else self._only_flow()
            table = read_columns(self.layout, [flow], dates=[date], blanks=[flow])
            record = self._by_date(table[flow], table[date])
            stated = table.attrs["units"][flow] or unit_in(flow) or self._unit_around()
            scaled = self._scaling(flow, stated, scale, unit)
        record = record * scaled.factor
        record.attrs = {"unit": scaled.unit}
        return record

    def _renamed(self, name: str) -> str:
        return self.gauge.renamed.get(folded(name), name)

    def _only_flow(self) -> str:
        names = self.columns.quantities
        if len(names) > 1 and (plain := plain_flow(self.layout, names)):
            self.notes.append(f"The flows are those of the column {plain}. --flow names another.")
            return plain
        if len(names) != 1:
            raise OverbankError(
                "this is a gauge record. Name the column of flows with --flow "
                f"(one of {', '.join(names or self.columns.kinds)})."
            )
        return names[0]

    def _unit_around(self) -> str:
        return unit_around(self.layout, self.columns)

    def _scaling(self, name: str, stated: str, scale: float, unit: str | None) -> Scaling:
        scaled = scaling(name, stated, scale, unit)
        if scaled.warning:
            self.warnings.append(scaled.warning)
        if scaled.factor != scale:
            self.notes.append(f"{name} was converted from {stated} to {scaled.unit}.")
        return scaled

    def _by_date(self, flows: pd.Series, dates: pd.Series) -> pd.Series:
        if negative := int((flows < 0).sum()):
            self.notes.append(f"Negative flows ({negative}) were taken as missing.")
        valid = pd.DataFrame({"date": dates, "flow": flows})[flows >= 0].drop_duplicates()
        if len(flags := flags_by_line(self.layout)):
            valid = valid.sort_values("date", kind="stable")
            is_kept, warnings = trusted(valid["flow"], flags, is_record=True)
            valid, self.warnings = valid[is_kept], self.warnings + warnings
        is_outage, warnings = outages(valid["flow"])
        valid, self.warnings = valid[~is_outage], self.warnings + warnings
        repeated = valid["date"].duplicated()
        if repeated.sum() > MOST_REPEATED * len(valid):
            line, date = next(iter(valid["date"][repeated].items()))
            raise OverbankError(
                f"line {line} gives a second flow for {date}. Keep one gauge in the file, or "
                "choose it with --site, and put the time of day with the date."
            )
        if repeated.any():
            self.notes.append(f"Times given twice ({repeated.sum()}) got their mean flow.")
        if len(valid) < FEWEST_READINGS:
            raise OverbankError(f"column '{flows.name}' has only {len(valid)} flows. Give more.")
        _refuse_code(valid["flow"].rename(flows.name), r"9{3,}(\.9+)?")
        return valid.groupby("date")["flow"].mean()

    def events(
        self,
        columns: Sequence[str],
        scale: float = 1,
        unit: str | None = None,
        per_year: float | None = None,
    ) -> pd.DataFrame:
        """One row an event. By default every numeric column that varies and is no identifier.

        `attrs` holds the `units` by column, the columns of `flows`, and any `thresholds` of these.
        """
        with located(self.path):
            table = self._event_table(columns)
            units = {name: table.attrs["units"][name] or unit_in(name) for name in table}
            flows = self._flows_among(table, units, is_asked=scale != 1 or bool(unit))
            self._refuse_mixture(table, flows, per_year)
            table = self._each_once(table, is_of_one_river=bool(flows or per_year))
            self._refuse_readings(table, per_year)
            if len(table) > MOST_EVENTS:
                raise OverbankError(f"there are more than {MOST_EVENTS:,} events. Keep fewer.")
            if len(flags := flags_by_line(self.layout)) and flows:
                is_kept, warnings = trusted(table[flows[0]], flags, is_record=False)
                table, self.warnings = table[is_kept].copy(), self.warnings + warnings
            thresholds = {}
            for name in flows:
                _refuse_code(table[name], r"9{4,}|9{3,}\.9+")
                if (negative := table[name][table[name] < 0]).nunique() == 1:  # a code, as -1 is
                    self.notes.append(f"Negative flows ({len(negative)}) were taken as missing.")
                    table[name] = table[name].where(table[name] >= 0)
                scaled = self._scaling(name, units[name] or self._unit_around(), scale, unit)
                table[name], units[name] = table[name] * scaled.factor, scaled.unit
                if self.gauge.threshold and folded(name) in self.gauge.flows:
                    lowest = min(self.gauge.threshold * scaled.factor, table[name].min())
                    thresholds[name] = float(f"{lowest:.12g}")
        table.attrs = {"units": units, "flows": tuple(flows), "thresholds": thresholds}
        return table

    def _flows_among(self, table: pd.DataFrame, units: dict[str, str], is_asked: bool) -> list[str]:
        """The columns of flows, by their units or else their names. Means and minima go last."""
        numeric = list(table.select_dtypes("number"))
        bare = [name for name in numeric if not units[name]]
        flows = [name for name in numeric if flow_unit(units[name])]
        flows = flows or [name for name in bare if names_flow(name)]
        if len(numeric) == 1 and (is_asked or (bare and flow_unit(self._unit_around()))):
            return numeric
        if is_asked and not flows:
            raise OverbankError(
                "--scale and --unit are for flows, and no column is named as one. "
                "Put its unit in its heading, as in 'peak (L/s)'."
            )
        return sorted(flows, key=lambda name: statistic(name) in ("mean", "minimum"))

    def _event_table(self, columns: Sequence[str]) -> pd.DataFrame:
        names = list(dict.fromkeys(map(self._renamed, columns or self.columns.quantities)))
        if not names:
            if not self.layout.sample:
                raise OverbankError("there are no rows below the header.")
            raise OverbankError("no column holds numbers. Name some with --column.")
        if len(names) > MOST_COLUMNS:
            raise OverbankError(
                f"there are {len(names):,} columns to fit, and the limit is {MOST_COLUMNS}. "
                "Choose some with --column; for a gauge record, give --flow."
            )
        worded = {folded(name) for name, kind in self.columns.kinds.items() if kind == "text"}
        text = [name for name in names if folded(name) in worded]
        numbers = [name for name in names if name not in text]
        table = read_columns(self.layout, numbers, text, blanks=names)[names]
        if (huge := (table[numbers].abs() > LARGEST_VALUE).any(axis=1)).any():
            raise OverbankError(
                f"line {huge.idxmax()} has a value over {LARGEST_VALUE:g}. If it is a code for a "
                "missing value, leave the cell empty."
            )
        if not columns:
            idle = [name for name in names if table[name].diff().nunique() == 1]
            table = table.drop(columns=idle)
            if idle == names:
                raise OverbankError("no column varies. Give one row per event.")
            known = [*table, self.columns.date]
            if unused := [name for name in self.columns.kinds if name not in known]:
                self.notes.append(f"Not fitted: {', '.join(unused)}. Choose with --column.")
        if self.layout.matching("peak_cd"):
            codes = read_columns(self.layout, text=["peak_cd"], blanks=["peak_cd"])["peak_cd"]
            table, warnings = systematic_peaks(table, codes.astype(str))
            self.warnings += warnings
        return table.dropna(how="all")

    def _each_once(self, table: pd.DataFrame, is_of_one_river: bool) -> pd.DataFrame:
        """Two breaches may differ only in a column that is not fitted, such as their site."""
        dates, keys = self._dates_by_line, table
        if not is_of_one_river:
            names = list(self.columns.kinds)
            keys = read_columns(self.layout, text=names, blanks=names).loc[table.index]
        # A spreadsheet turns a year alone into its first of January.
        is_dated = dates is not None and bool((dates.dt.day_of_year > 1).any())
        is_repeat, warning = repeated_rows(keys, self.months if dates is None else dates, is_dated)
        self.warnings += [warning] if warning else []
        table = table[~is_repeat].copy()
        if dates is not None and is_dated and is_of_one_river:
            is_second = dates[dates.index.isin(table.index)].duplicated()
            if is_second.any():
                self.warnings.append(
                    f"Rows with the date of an earlier one ({is_second.sum()}, from line "
                    f"{is_second.idxmax()}) were taken for other floods. Keep one row a flood."
                )
        return table

    def _refuse_mixture(
        self, table: pd.DataFrame, flows: list[str], per_year: float | None
    ) -> None:
        """Peaks from two gauges make no law. Breaches from many sites do, and so do two seasons."""
        choices = map(folded, table.select_dtypes(exclude="number"))
        if (mixed := self._mixture) is None or folded(mixed.column) in choices:
            return
        cure = self._cure
        if mixed.repeats is None:
            is_wrong = len(flows) == table.shape[1]
        elif mixed.is_of_gauges or mixed.repeats == "dates":
            is_wrong = bool(flows or per_year)
        else:
            is_wrong = per_year <= 1 if per_year else bool(flows)
            cure += ", or give the --per-year of all of them together"
        if is_wrong:
            raise mixed.refusal(cure)

    def _refuse_readings(self, table: pd.DataFrame, per_year: float | None) -> None:
        """Every day of a record must never be fitted as a flood, whatever became of its dates."""
        if self.gauge.peaks_per_year:
            return
        steps = self._steps
        if spacing := self._even_spacing():
            self.warnings.append(
                f"The rows are {spacing} apart. Each was fitted as a flood, which is wrong if they "
                "are means or readings, or maxima of months that had no flood."
            )
        elif per_year and (years := self._years()) and len(table) > 1.5 * per_year * years:
            self.warnings.append(
                f"There are {len(table)} rows in {years} years, far more than --per-year "
                f"{per_year:g} gives. Check that they are the floods of one gauge."
            )
        if steps is not None and steps.median() > WEEK:
            return
        if per_year and len(table) / per_year <= MOST_YEARS:
            return
        if sign := self._sign_of_readings(table):
            cure = "No column holds dates like 2024-01-31: add them"
            if steps is not None:
                cure = "Name its flows with --flow, and give no --column"
            elif date := self.columns.date:
                read_columns(self.layout, dates=[date], blanks=[date])  # says what is wrong
            raise OverbankError(
                f"{sign}, so this looks like a gauge record. {cure}. If the rows are separate "
                "floods, give their --per-year."
            )

    def _even_spacing(self) -> str | None:
        """Monthly maxima may bear the date of each, so their steps need not be even."""
        if self._dates is None or self._steps is None:
            year, month = self.columns.year, self.layout.first(MONTH)
            if year is None or month is None:
                return None
            parts = [year, self.layout.headings[month]]
            rows = read_columns(self.layout, text=parts, blanks=parts)
            is_monthly = not rows.duplicated().any() and rows[year].value_counts().median() == 12
            return "a month" if is_monthly else None
        months = (12 * self._dates.dt.year + self._dates.dt.month).diff()
        if (months == 1).mean() > 0.8:
            return "a month"
        step = self._steps.median()
        return (
            f"{step:g} days" if WEEK < step < MOST_OF_A_YEAR and is_regular(self._steps) else None
        )

    @cached_property
    def months(self) -> pd.Series:
        """When each row happened, by line, in months since the year 0; January if only the year is
        given. Rows whose time the file does not tell are left out."""
        if (dates := self._dates_by_line) is not None:
            return 12 * dates.dt.year + dates.dt.month - 1
        if not (year := self.columns.year):
            return pd.Series([], dtype=float)
        cells = read_columns(self.layout, text=[year], blanks=[year])[year]
        return 12 * pd.to_numeric(cells, errors="coerce").dropna()

    def _years(self) -> int:
        """From the first row to the last; 0 if the file does not tell."""
        years = self.months // 12
        return int(years.max() - years.min() + 1) if len(years) else 0

    def _sign_of_readings(self, table: pd.DataFrame) -> str | None:
        if self._steps is not None and len(self._steps) > MOST_UNDATED and self.is_record():
            return "the dates follow each other closely"
        if year := self.columns.year:
            rows = read_columns(self.layout, text=[year], blanks=[year])[year].value_counts()
            if rows.max() == 1:
                return None
            if rows.median() > MOST_OF_A_YEAR:
                return f"each year has about {rows.median():.0f} rows"
        name = serial_column(table)
        return name and f"each value of '{name}' is close to the one before"


def _refuse_code(flows: pd.Series, code: str) -> None:
    if re.fullmatch(code, f"{flows.max():.10g}"):
        raise OverbankError(
            f"line {flows.idxmax()}: the largest flow, {flows.max():.10g}, looks like a code "
            "for a missing value. Leave such cells empty."
        )
