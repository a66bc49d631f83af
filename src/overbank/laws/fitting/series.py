"""One gauge's flows, from a file that may list other gauges or quantities in the same column."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import pandas as pd

from overbank.errors import OverbankError, nearest
from overbank.laws.fitting.columns import DATE_PART, LEVEL_WORD, SITE, YEAR, Columns, names_flow
from overbank.laws.fitting.fit import MOST_EVENTS
from overbank.tables.cells import MISSING
from overbank.tables.dates import names_clock, parse_dates
from overbank.tables.layout import Layout, Row, folded, split_unit
from overbank.tables.statistics import best_for_floods
from overbank.tables.units import unit_in

FEWEST_ROWS_A_SERIES = 5
FEWEST_REPEATS = 8  # fewer might be told apart by chance
MOST_LEFT_REPEATED = 0.1  # share of the repeats, once the series are told apart
MOST_KINDS = 30  # of quantities, units or statistics in one column
LEAST_OVERLAP = 1.2  # series at each date, on average, for them to stand side by side
MOST_PEAKS_A_YEAR = 30
FIRST_MONTHS = (1, 9, 10, 11)  # of the years from which annual peaks are usually taken

_FLOW = re.compile(r"\b(discharge|(stream)?flow|debits?|abfluss|durchfluss|0*60)\b|^h?q$")


@dataclass(frozen=True)
class MixedSeries:
    """Several series in one table, and the column that tells them apart."""

    column: str
    names: list[str]
    repeats: str | None  # 'dates' or 'years'; None if the series only follow each other

    @property
    def is_of_gauges(self) -> bool:
        return bool(SITE.fullmatch(folded(self.column)))

    def refusal(self, cure: str) -> OverbankError:
        listed = ", ".join(name[-60:] or "none" for name in self.names[:10])
        cause = f"the {self.repeats} repeat, as " if self.repeats else ""
        return OverbankError(
            f"{cause}the column '{self.column}' holds {len(self.names)} "
            f"{'gauges' if self.is_of_gauges else 'series'} ({listed}). "
            f"{cure}."
        )


def one_site(layout: Layout, site: str | None) -> Layout:
    """The rows of the gauge asked for, by its number or its name, in whichever column has it."""
    own = [layout.headings.index(layout.gauge.site)] if layout.gauge.site else []
    if site is None:
        sites = _values(layout, own[0]) if own else []
        if len(sites) > 1:
            raise OverbankError(
                f"the file holds {len(sites)} gauges ({', '.join(sites[:10])}). "
                "Choose one with --site."
            )
        return layout
    columns = list(dict.fromkeys([*own, *layout.matching(SITE.pattern), *_label_columns(layout)]))
    for at in columns:
        if chosen := _same_gauge(site, _values(layout, at)):
            kept = _only(layout, at, chosen)
            return replace(kept, gauge=replace(layout.gauge, site=layout.headings[at]))
    known = next(filter(None, (_values(layout, at) for at in columns)), None)
    hint = nearest(site, known) if known else "No column names gauges, so drop it."
    raise OverbankError(f"--site: the file has no gauge '{site}'. {hint}")


def _same_gauge(site: str, names: list[str]) -> set[str]:
    """A spreadsheet drops the zeros that start a gauge's number, and users drop its prefix."""
    wanted = folded(site).lstrip("0")
    whole = {name for name in names if folded(name).lstrip("0") == wanted}
    ends = {name for name in names if re.split(r"[-:/]", folded(name))[-1].lstrip("0") == wanted}
    return whole or (ends if len(ends) == 1 else set())


def _values(layout: Layout, at: int) -> list[str]:
    return list(dict.fromkeys(cells[at] for _, cells in layout.rows() if cells[at]))


def _only(layout: Layout, at: int, kept: Collection[str]) -> Layout:
    def rows() -> Iterator[Row]:
        return (row for row in layout.rows() if row[1][at] in kept)

    return replace(layout, rows=rows)


def _label_columns(layout: Layout) -> list[int]:
    """The columns that may name a series: words or whole numbers, which come again and again."""
    found = []
    for at, heading in enumerate(layout.headings):
        cells, name = {row[at] for row in layout.sample}, split_unit(heading)[0]
        is_time = any(part.fullmatch(folded(name)) for part in (YEAR, DATE_PART))
        if is_time or names_clock(name) or heading in layout.gauge.flows:
            continue
        is_measured = any(
            re.fullmatch(r"-?\d*[.,]0*[1-9]\d*|\d+[-/.]\d+[-/.]\d+.*", c) for c in cells
        )
        if len(cells) <= len(layout.sample) / 2 and not is_measured and not names_flow(name):
            found.append(at)
    return found


class Series:
    """The labels of a table's rows. `layout` keeps the flows, where the labels name quantities."""

    def __init__(self, layout: Layout, columns: Columns) -> None:
        self.layout = layout
        key = columns.date if columns.kinds.get(columns.date or "") == "dates" else columns.year
        when = None if key is None else layout.position(key)
        self._is_dated = key == columns.date
        values = [layout.position(name, columns.quantities) or 0 for name in columns.quantities]
        labels = [at for at in _label_columns(layout) if at != when and [at] != values]
        values = [at for at in values if at not in labels] or values
        clocks = [at for at, name in enumerate(layout.headings) if names_clock(split_unit(name)[0])]
        stamp = [] if when is None else [when, *(at for at in clocks if at != when)]
        read = list(dict.fromkeys([*labels, *stamp, *values]))
        rows = ([cells[at] for at in read] for _, cells in layout.rows()) if labels else ()
        table = pd.DataFrame(rows, columns=read, dtype=str)
        self._table = table[~table[values].isin(MISSING).all(axis=1)]
        self._labels, self._stamp, self._values = labels, stamp, values
        for choose in (self._flows_in, self._statistic_in):
            for at in labels:
                counts = self._table[at].value_counts()
                if 1 < len(counts) <= MOST_KINDS and (kept := choose(at, counts)):
                    self._keep(at, kept)
        for at in labels:
            self._refuse_mixed_units(at)

    def _side_by_side(self, at: int, times: pd.DataFrame) -> bool:
        """Whether one time often has several of these labels, as it has not of mere remarks."""
        labelled = pd.concat([times, self._table[at]], axis=1, ignore_index=True)
        return len(labelled.drop_duplicates()) >= LEAST_OVERLAP * len(times.drop_duplicates())

    def _flows_in(self, at: int, counts: pd.Series) -> list[str]:
        words = {name: folded(name).replace("_", " ") for name in counts.index}
        levels = [name for name in words if LEVEL_WORD.search(words[name])]
        flows = [n for n in words if n not in levels and (_FLOW.search(words[n]) or unit_in(n))]
        if not 0 < len(flows) < len(counts):
            return []
        if levels and len(levels) + len(flows) == len(counts):
            return flows
        is_named = "" not in words and "60" not in flows  # 60 may be one of many small numbers
        is_mixed = self._stamp and self._side_by_side(at, self._table[self._stamp])
        return flows if is_named and is_mixed else []

    def _statistic_in(self, at: int, counts: pd.Series) -> list[str]:
        best = best_for_floods(counts.to_dict())
        return [best] if best and any(self._side_by_side(at, t) for _, t in self._times()) else []

    def _keep(self, at: int, kept: list[str]) -> None:
        is_kept = self._table[at].isin(kept)
        others = ", ".join(filter(None, self._table[at][~is_kept].unique()))
        note = f"Only the rows whose {self.layout.headings[at]} is {' or '.join(kept)} were read"
        self._table = self._table[is_kept]
        notes = (*self.layout.notes, f"{note}, not those of {others}.")
        self.layout = replace(_only(self.layout, at, kept), notes=notes)

    def _refuse_mixed_units(self, at: int) -> None:
        labels = list(filter(None, self._table[at].unique()))
        units = sorted(set(map(unit_in, labels))) if len(labels) <= MOST_KINDS else []
        if len(units) > 1 and all(units):
            raise OverbankError(
                f"the column '{self.layout.headings[at]}' mixes {' and '.join(units)}. "
                "Keep the rows of one unit, or convert the others."
            )

    def mixture(self) -> MixedSeries | None:
        """Dates or years that repeat show several series, if a column tells the repeats apart."""
        if not self._stamp:
            return None
        names = {at: list(self._table[at].unique()) for at in self._labels}
        most = len(self._table) / FEWEST_ROWS_A_SERIES
        varied = [at for at in names if 1 < len(names[at]) <= most]
        gauges = [at for at in self.layout.matching(SITE.pattern) if at in varied]
        for repeats, times in self._times() if varied else ():
            # A reading that is merely listed twice does no harm.
            times = times[~self._table.duplicated([*self._stamp, *self._values])]
            repeated = times.duplicated().sum()
            for at in [*gauges, *varied] if repeated >= FEWEST_REPEATS else ():
                labelled = pd.concat([times, self._table[at]], axis=1, join="inner")
                # A column of many values tells any rows apart.
                is_few = len(names[at]) <= 2 * times.value_counts().max()
                if is_few and labelled.duplicated().sum() <= MOST_LEFT_REPEATED * repeated:
                    return MixedSeries(self.layout.headings[at], names[at], repeats)
        for at in [] if self.layout.gauge.site else gauges:
            if len(named := list(filter(None, names[at]))) > 1 and not self._holds_levels(at):
                return MixedSeries(self.layout.headings[at], named, None)
        return None

    def _holds_levels(self, at: int) -> bool:
        """A column named Gauge or Pegel may give the level, in small numbers that keep changing."""
        cells = self._table[at][~self._table[at].isin(MISSING)]
        is_small = cells.str.fullmatch(r"-?\d{1,4}([.,]\d*)?").all()
        return bool(is_small and (cells != cells.shift()).sum() > cells.nunique())

    def _times(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """What should differ from row to row: the date, or for annual peaks the year."""
        if not self._stamp:
            return
        yield "dates" if self._is_dated else "years", self._table[self._stamp]
        if not self._is_dated or len(self._table) > MOST_EVENTS:
            return
        try:
            dates = parse_dates(self._table[self._stamp[0]])
        except OverbankError:  # peaks need no whole dates
            return
        if len(dates) <= MOST_PEAKS_A_YEAR * dates.dt.year.nunique():
            for first in FIRST_MONTHS:
                yield "years", (dates.dt.year - (dates.dt.month < first)).to_frame()
