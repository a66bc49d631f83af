"""From a user's file to its fitted law: what `overbank fit` and the Python API both do."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat

from overbank.config.base import Block
from overbank.errors import OverbankError, located
from overbank.laws.fitting.fit import FEWEST_EVENTS, FitRequest, FittedLaw, fit_law, peak_columns
from overbank.laws.fitting.floods import RecordedFloods, extract_floods
from overbank.laws.fitting.frequency import flood_frequency
from overbank.laws.fitting.history import HistoryRequest
from overbank.laws.fitting.margins import Criterion
from overbank.laws.fitting.peaks import LEVEL, PeakChoices, PeakFit
from overbank.laws.fitting.priors import read_prior
from overbank.laws.fitting.sources import Source
from overbank.laws.fitting.ungauged import remembered_floods

PER_HOUR = {"s": 3600, "min": 60, "h": 1, "d": 1 / 24}
COMPARED_AT = 100  # years: the level that is given with and without a history
MOST_STEPS_BELOW = 15  # the smallest of many peaks lies that far above its threshold with odds e⁻¹⁵


class FitOptions(Block):
    """The options of `overbank fit`, which docs/records.md describes."""

    criterion: Criterion = "aic"
    laws: dict[str, str] = {}
    columns: list[str] = []
    flow: str | None = None
    site: str | None = None
    sheet: str | None = None
    scale: PositiveFloat = 1.0
    unit: str | None = None
    time_unit: Literal["s", "min", "h", "d"] = "s"
    threshold: float | None = None
    base: float | None = None
    separation: NonNegativeFloat | None = None
    per_year: PositiveFloat | None = None
    peak_only: bool = False
    history: Path | None = None
    history_years: str | None = None
    history_threshold: float | None = None
    shape_prior: str | None = None
    skew_prior: str | None = None
    censor_below: NonNegativeFloat | None = None

    @property
    def shapes_floods(self) -> bool:
        """Whether some option says how to cut floods out of a record."""
        return self.base is not None or self.separation is not None

    def peak_choices(self) -> PeakChoices:
        typed = {"shape": self.shape_prior, "skew": self.skew_prior}
        priors = {key: read_prior(text, key) for key, text in typed.items() if text is not None}
        return PeakChoices(priors=priors, censor_below=self.censor_below)

    def history_request(self, gauged_years: pd.Series) -> HistoryRequest | None:
        given = self.history, self.history_years, self.history_threshold
        return None if given == (None, None, None) else HistoryRequest(*given, gauged_years)


@dataclass(frozen=True)
class FittedFile:
    source: Source
    floods: RecordedFloods | None  # if the file is a gauge record
    events: pd.DataFrame  # in the units of the laws, and with the date of a flood's peak
    fitted: FittedLaw


def fit_file(
    file: Path, options: FitOptions, before_fitting: Callable[[bool], None] = lambda is_record: None
) -> FittedFile:
    """`before_fitting` is told if the file is a record, and may refuse before the long work."""
    choices = options.peak_choices()
    source, floods = Source(file, options.site, options.sheet), None
    if options.columns and (options.flow or options.shapes_floods):
        raise OverbankError("--column is for a table of events. For a record, give --flow alone.")
    is_asked = bool(options.flow) or options.shapes_floods or options.scale != 1
    is_record = not options.columns and source.is_record(is_asked or options.threshold is not None)
    before_fitting(is_record)
    if is_record:
        floods, events, request = _of_record(source, options)
    else:
        events, request = _of_table(source, options)
    request = replace(request, criterion=options.criterion, laws=options.laws, choices=choices)
    with located(file):
        fitted = fit_law(events, request)
    for fit in fitted.peaks.values():
        if fit.peaks.history:
            source.warnings += fit.peaks.history.warnings
            _tell_effect_of_history(fit, source)
    if floods:
        events = floods.table[["peak_date"]].join(events)
    return FittedFile(source, floods, events, fitted)


def _tell_effect_of_history(fit: PeakFit, source: Source) -> None:
    """A history may move a design flood far, and rests on the user's word: its effect is shown."""
    period = np.array([COMPARED_AT])
    try:
        alone = fit.without_history().return_levels(period).iloc[0]
    except OverbankError:  # the gauged floods alone do not pin the law down
        return
    level = fit.return_levels(period)["median"].item()
    flows = level, *alone[["median", "low", "high"]]
    after, before, low, high = (f"{float(f'{flow:.3g}'):g}" for flow in flows)
    effect = f"The history takes the {COMPARED_AT}-year peak from {before} to {after}"
    if alone["low"] <= level <= alone["high"]:
        source.notes.append(f"{effect}.")
    else:
        source.warnings.append(
            f"{effect}, outside the {LEVEL:.0%} interval of the gauge alone ({low} to {high}). "
            "Check its flows, --history-years and --history-threshold."
        )


def _of_record(
    source: Source, options: FitOptions
) -> tuple[RecordedFloods, pd.DataFrame, FitRequest]:
    record = source.record(options.flow, options.scale, options.unit)
    with located(source.path):
        floods = extract_floods(record, options.threshold, options.base, options.separation)
        if len(floods.table) < FEWEST_EVENTS:
            raise OverbankError(
                f"only {len(floods.table)} whole floods pass {floods.threshold:g}, and a fit "
                f"needs {FEWEST_EVENTS}. Lower --threshold and --base, or give a longer record."
            )
    per_hour = PER_HOUR[options.time_unit]
    events = floods.table[["qmax", "tm", "d"]] * [1, per_hour, per_hour]
    request = FitRequest(
        thresholds={"qmax": float(f"{floods.threshold:.12g}"), "tm": 0.0, "d": 0.0},
        units={"qmax": record.attrs["unit"], "tm": options.time_unit, "d": options.time_unit},
        flows=("qmax",),
        per_year=options.per_year or floods.per_year,
        history=options.history_request(record.index.to_series().dt.year.drop_duplicates()),
    )
    return floods, events[["qmax"]] if options.peak_only else events, request


def _of_table(source: Source, options: FitOptions) -> tuple[pd.DataFrame, FitRequest]:
    columns = options.columns or ([options.flow] if options.flow else [])
    events = source.events(columns, options.scale, options.unit, options.per_year)
    if options.shapes_floods:
        raise OverbankError(
            f"{source.path}: --base and --separation are for a gauge record, and this has no "
            "dates a week apart or less. For a table of floods, leave them out."
        )
    units, thresholds, flows = (events.attrs[key] for key in ("units", "thresholds", "flows"))
    per_year = options.per_year or source.gauge.peaks_per_year
    months = source.months[source.months.index.isin(events.index)]
    is_of_floods = options.peak_only or options.threshold is not None or bool(per_year)
    peaks = peak_columns(events, flows, is_of_floods)
    is_annual = False
    if peaks:
        lines, warnings = remembered_floods(events[peaks[0]], months // 12)
        events, months = events.drop(lines), months.drop(lines)
        source.warnings += warnings
        threshold = thresholds.get(peaks[0])
        frequency = flood_frequency(months if len(months) == len(events) else None, per_year)
        per_year, is_annual = frequency.per_year, frequency.is_annual and threshold is None
        source.notes += [frequency.note] if frequency.note else []
        if options.threshold is not None:
            with located(source.path):
                is_over = _over(events[peaks[0]], options.threshold, threshold)
            share = is_over.sum() / events[peaks[0]].count()
            events, per_year, is_annual = events[is_over], per_year and per_year * share, False
            thresholds = thresholds | {peaks[0]: options.threshold}
        if options.peak_only:
            events, flows = events[peaks[:1]].dropna(), flows[:1]
    request = FitRequest(
        thresholds=thresholds,
        units=units,
        flows=flows,
        per_year=per_year,
        is_annual=is_annual,
        history=options.history_request(months // 12),
    )
    return events, request


def _over(peaks: pd.Series, asked: float, stated: float | None) -> pd.Series:
    """The rows that pass --threshold. The table must hold every flood that did."""
    step = (peaks.mean() - peaks.min()) / peaks.count()  # from the smallest flood to the next
    lowest = peaks.min() - MOST_STEPS_BELOW * step if stated is None else stated
    if asked < lowest:
        raise OverbankError(
            f"--threshold {asked:g} is well below the smallest flood, {peaks.min():g}, so the "
            "table cannot hold all the floods that passed it. Raise it, or leave it out."
        )
    return peaks >= asked
