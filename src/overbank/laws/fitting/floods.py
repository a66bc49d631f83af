"""Independent floods from a gauge record, by peaks over a threshold.

Two peaks are independent when they are more than three times to peak apart and the flow between
them falls below two thirds of the smaller (after Cunnane 1979, Water Resour. Res. 15, 489–494).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from overbank.errors import OverbankError
from overbank.laws.fitting.observed import HOUR, Season, gauged_season, resting_step, usual_steps

HOURS_A_YEAR = 365.25 * 24
BASE_QUANTILE, THRESHOLD_QUANTILE = 0.90, 0.95
RISES_APART, TROUGH_SHARE = 3, 2 / 3
# A flashy river passes the usual threshold dozens of times a year. So many small rises would rule
# the fit of the tail, so the default threshold is raised. Both are judgements.
MOST_A_YEAR, FEWEST_KEPT = 5, 50


@dataclass(frozen=True)
class RecordedFloods:
    record: pd.Series  # the valid flows by date
    table: pd.DataFrame  # whole floods: peak_date, qmax, and tm and d in hours
    incomplete: pd.DataFrame  # floods cut by a gap or an end of the record: peak_date, qmax seen
    gaps: pd.DataFrame  # start, end
    base: float
    threshold: float
    separation: float  # hours
    steps: pd.Series  # the share of the time in flood at each step, by that step in hours
    years: float  # without the gaps; each season of a seasonal gauge is a year
    season: Season | None

    @property
    def per_year(self) -> float:
        """Incomplete floods count: they happened, though their shape is unknown."""
        peaks = pd.concat([self.table["peak_date"], self.incomplete["peak_date"]])
        return self.season.floods_a_year(peaks) if self.season else len(peaks) / self.years


def extract_floods(
    record: pd.Series,
    threshold: float | None = None,
    base: float | None = None,
    separation: float | None = None,
) -> RecordedFloods:
    """A flood is a spell above `base` whose peak passes `threshold`. `record` is sorted by date."""
    found = _over_threshold(record, threshold, base, separation)
    peaks = np.sort(np.concatenate([found.table["qmax"], found.incomplete["qmax"]]))
    kept = max(FEWEST_KEPT, round(MOST_A_YEAR * found.years))
    smaller = peaks[peaks < peaks[-kept:][0]]
    if threshold is not None or not len(smaller):
        return found
    return _over_threshold(record, smaller[-1], found.base, separation)


def _over_threshold(
    record: pd.Series, threshold: float | None, base: float | None, separation: float | None
) -> RecordedFloods:
    flow = record.to_numpy()
    hours = ((record.index - record.index[0]) / HOUR).to_numpy()
    steps = np.diff(hours)
    # Readings over a day apart would miss floods, unless the logger wakes for them. Otherwise they
    # count only if most are like that.
    resting = resting_step(flow, steps)
    longest = max(24, float(np.median(steps)), resting)
    base, threshold = _levels(flow, np.minimum(steps, longest), base, threshold)
    in_flood = flow[:-1] > base
    usual = np.maximum(usual_steps(steps, longest), np.where(in_flood, 0, resting))

    edges = np.diff(np.concatenate([[0], flow > base, [0]]))
    bounds = zip(np.flatnonzero(edges == 1), np.flatnonzero(edges == -1), strict=True)
    spells = [(int(first), int(end)) for first, end in bounds if flow[first:end].max() > threshold]
    # Old floods that were noted one by one come from no span of years that could be counted.
    is_alone = np.minimum(np.append(steps, np.inf), np.append(np.inf, steps)) > 1.5 * longest
    spells = [(first, end) for first, end in spells if not is_alone[first:end].all()]
    if not spells:
        raise OverbankError(
            f"no flow passes the threshold of {threshold:g}; the largest is {flow.max():g}. "
            "Lower --threshold, or name another column with --flow."
        )
    shapes = np.array([_shape(hours, flow, base, *spell) for spell in spells])
    if separation is None:
        separation = RISES_APART * float(np.median(shapes[:, 1]))
    # A hole much shorter than a flood hides nothing of it.
    is_gap = steps > np.maximum(1.5 * usual, float(np.median(shapes[:, 2])) / 10)

    # Each reading stands for the time until the next, or for a usual step if a gap follows it.
    spans = np.append(np.where(is_gap, usual, steps), usual[-1])

    spells = _merged(spells, hours, flow, separation)
    table = pd.DataFrame(
        [_shape(hours, flow, base, *spell) for spell in spells], columns=["qmax", "tm", "d"]
    )
    table.insert(0, "peak_date", record.index[[_peak(flow, *spell) for spell in spells]])
    cut = np.array(
        [first == 0 or end == len(flow) or is_gap[first - 1 : end].any() for first, end in spells]
    )
    season = gauged_season(pd.DatetimeIndex(record.index), spans)
    flood_steps = pd.Series(spans[:-1][in_flood])
    return RecordedFloods(
        record=record,
        table=table[~cut].reset_index(drop=True),
        incomplete=table.loc[cut, ["peak_date", "qmax"]],
        gaps=pd.DataFrame({"start": record.index[:-1][is_gap], "end": record.index[1:][is_gap]}),
        base=base,
        threshold=threshold,
        separation=separation,
        steps=flood_steps.groupby(flood_steps.round(2)).sum() / flood_steps.sum(),
        years=season.years if season else float(spans.sum()) / HOURS_A_YEAR,
        season=season,
    )


def _levels(
    flow: np.ndarray, steps: np.ndarray, base: float | None, threshold: float | None
) -> tuple[float, float]:
    # Loggers read more often during floods, so each reading weighs the time it stands for.
    weights = np.append(steps, steps[-1])
    usual_base, usual_threshold = np.quantile(
        flow, [BASE_QUANTILE, THRESHOLD_QUANTILE], weights=weights, method="inverted_cdf"
    )
    if threshold is None:
        threshold = usual_threshold if base is None else max(usual_threshold, base)
    if base is None:
        base = min(usual_base, threshold)
    if base > threshold:
        raise OverbankError(f"--base {base:g} is above --threshold {threshold:g}. Lower it.")
    return float(base), float(threshold)


def _peak(flow: np.ndarray, first: int, end: int) -> int:
    return first + int(flow[first:end].argmax())


def _shape(
    hours: np.ndarray, flow: np.ndarray, base: float, first: int, end: int
) -> tuple[float, float, float]:
    """Peak, time to peak and duration, timed from where the flow crosses `base`."""
    rise, fall = [max(first - 1, 0), first], [min(end, len(flow) - 1), end - 1]
    start, finish = (float(np.interp(base, flow[pair], hours[pair])) for pair in (rise, fall))
    peak = _peak(flow, first, end)
    return flow[peak], hours[peak] - start, finish - start


def _merged(
    spells: list[tuple[int, int]], hours: np.ndarray, flow: np.ndarray, separation: float
) -> list[tuple[int, int]]:
    merged = spells[:1]
    for spell in spells[1:]:
        before, after = _peak(flow, *merged[-1]), _peak(flow, *spell)
        apart = hours[after] - hours[before] > separation
        receded = flow[before:after].min() < TROUGH_SHARE * min(flow[before], flow[after])
        if apart and receded:
            merged.append(spell)
        else:
            merged[-1] = merged[-1][0], spell[1]
    return merged
