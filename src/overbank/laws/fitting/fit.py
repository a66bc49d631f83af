"""The joint law of a table of events, and the blocks of a config that say it."""

import io
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from overbank.config.laws import Input
from overbank.config.study import Study
from overbank.errors import OverbankError, located, nearest
from overbank.laws.fitting.copula_draws import copula_draws
from overbank.laws.fitting.history import Gauged, HistoryRequest, read_history
from overbank.laws.fitting.margins import (
    COMPARED_LAWS,
    FITTED_LAWS,
    LAWS_OF_TIMES,
    RUNS_REACH,
    Criterion,
    MarginFit,
    fit_margin,
)
from overbank.laws.fitting.peaks import PeakChoices, PeakFit, Peaks, fit_peaks
from overbank.laws.fitting.vine import EdgeFit, fit_vine
from overbank.laws.parameter_draws import RATE

FEWEST_EVENTS, MOST_EVENTS = 10, 20_000
MOST_CHOICES = 30
TIMES, TIME_UNITS = ("tm", "d"), ("s", "min", "h", "hours", "d", "days")


@dataclass(frozen=True)
class FitRequest:
    """What is known, or wanted, besides the events themselves."""

    criterion: Criterion = "aic"
    laws: Mapping[str, str] = field(default_factory=dict)  # imposed, by column
    thresholds: Mapping[str, float] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    flows: tuple[str, ...] = ()  # the columns in which 0 means that there was no flood
    per_year: float | None = None
    is_annual: bool = False  # each row is a year's maximum
    choices: PeakChoices = field(default_factory=PeakChoices)  # for the first column of peaks
    history: HistoryRequest | None = None  # likewise


def peak_columns(events: pd.DataFrame, flows: Sequence[str], has_rate: bool) -> list[str]:
    """The flows; or else, where there are return periods to give, the first numeric column."""
    return list(flows or events.select_dtypes("number").columns[: int(has_rate)])


@dataclass(frozen=True)
class FittedLaw:
    events: pd.DataFrame
    request: FitRequest
    margins: dict[str, list[MarginFit]]  # of the numeric columns: the chosen law, then the others
    peaks: dict[str, PeakFit]  # the first gives the floods a year
    edges: list[EdgeFit]
    dry: int = 0  # rows with no flow, which are neither among `events` nor in `per_year`

    @property
    def rates(self) -> np.ndarray | None:
        return next((fit.rates for fit in self.peaks.values()), None)

    @property
    def per_year(self) -> float | None:
        rate = self.request.per_year if self.rates is None else self.rates[0]
        return rate and float(f"{rate:.4g}")

    @cached_property
    def _drawn(self) -> dict[str, pd.DataFrame]:
        """The draws of each input and each edge that has some, by its heading."""
        random = np.random.default_rng(1)
        tables = {
            name: self.peaks[name].draws if name in self.peaks else fits[0].draws(random)
            for name, fits in self.margins.items()
        }
        # With its family, so that a law which is edited into another cannot take these for its own.
        tables = {
            name: table.assign(law=self.margins[name][0].spec.law) for name, table in tables.items()
        }
        for fit in self.edges:
            tables[fit.edge.heading] = copula_draws(fit, self.request.criterion, random)
        return {heading: table for heading, table in tables.items() if not table.empty}

    def draws(self) -> pd.DataFrame:
        """The joint law of `blocks` in the first row, then equally likely ones."""
        columns = {
            f"{heading}.{key}": table[key]
            for heading, table in self._drawn.items()
            for key in table
        }
        rates = {} if self.rates is None else {RATE: [float(f"{r:.4g}") for r in self.rates]}
        return pd.DataFrame(columns | rates)

    @property
    def constraints(self) -> list[str]:
        """A hydrograph can be drawn only if it peaks before it ends."""
        if not {"tm", "d"} <= self.margins.keys():
            return []
        return [] if (self.events["tm"] > self.events["d"]).any() else ["tm < d"]

    def blocks(self, draws: str | None = None) -> dict[str, Any]:
        """`draws` is where a study finds that table. Without it, the laws are taken as exact."""

        def error_of(heading: str) -> dict[str, str]:
            return {"draws": draws} if draws and heading in self._drawn else {}

        inputs = {}
        for name in self.events:
            spec = (
                self.margins[name][0].spec if name in self.margins else _choice(self.events[name])
            )
            unit = {"unit": self.request.units[name]} if self.request.units.get(name) else {}
            keys = spec.model_dump(mode="json", exclude_defaults=True)
            inputs[name] = keys | unit | error_of(name)
        edges: list[dict[str, Any]] = [
            {"pair": [], "given": []}
            | fit.edge.model_dump(mode="json", exclude_defaults=True)
            | error_of(fit.edge.heading)
            for fit in self.edges
        ]
        blocks: dict[str, Any] = {
            "inputs": inputs,
            "dependence": edges,
            "constraints": self.constraints,
            "analysis": self.per_year and {"floods_per_year": self.per_year},
        }
        return _without_blanks(blocks)

    def study(self, draws: str | None = None) -> Study:
        return Study.model_validate(self.blocks(draws))

    def yaml(self, draws: str | None = None) -> str:
        """One line for each input and each edge."""
        blocks = self.blocks(draws)
        blocks["inputs"] = {name: _inline(keys) for name, keys in blocks["inputs"].items()}
        if self.edges:
            blocks["dependence"] = [_inline(keys) for keys in blocks["dependence"]]
        writer, text = YAML(), io.StringIO()
        writer.width = 10_000
        writer.indent(sequence=4, offset=2)
        writer.dump(blocks, text)
        comments = "# Probabilities under these laws are per flood, not per year.\n"
        if self.dry:
            rows = self.dry + len(self.events)
            comments += f"# {self.dry} of {rows} rows had no flow, and do not count as floods.\n"
        return comments + text.getvalue()


def fit_law(events: pd.DataFrame, request: FitRequest) -> FittedLaw:
    """Each margin uses all its values; the vine uses the events that have every number."""
    is_dry = _dry_rows(events, request)
    events = events[~is_dry]
    if request.per_year:
        request = replace(request, per_year=request.per_year * float(1 - is_dry.mean()))
    _check(events, request)
    numeric = events.select_dtypes("number")
    names = peak_columns(events, request.flows, bool(request.per_year))
    if not names and (request.history or request.choices != PeakChoices()):
        raise OverbankError(
            "a history, a prior or --censor-below is for flood peaks, and no column is named as "
            "one. Give --per-year, and name the peak first with --column."
        )
    margins, peaks, random = {}, {}, np.random.default_rng(0)
    for name in numeric:
        print(f"Fitting the law of {name}", file=sys.stderr)
        margins[name] = _compared(numeric[name].dropna(), request)
    for name in names:
        is_first, law = name == names[0], request.laws.get(name)
        known = _peaks(numeric[name].dropna(), request, int(is_dry.sum()), is_first)
        choices = replace(request.choices if is_first else PeakChoices(), law=law)
        with located(f"column '{name}'"):
            scores = {fit.spec.law: fit.score for fit in margins[name]}
            peaks[name] = fit_peaks(known, scores, choices, random)
        best = peaks[name].best
        margins[name] = [best, *(fit for fit in margins[name] if fit.spec.law != best.spec.law)]
    edges = []
    if numeric.shape[1] > 1:
        print("Fitting the vine", file=sys.stderr)
        edges = fit_vine(numeric.dropna(), request.criterion, names)
    return FittedLaw(events, request, margins, peaks, edges, int(is_dry.sum()))


def _compared(column: pd.Series, request: FitRequest) -> list[MarginFit]:
    """Each family at its best: any that is imposed, then the others by their score."""
    name = str(column.name)
    law, threshold = request.laws.get(name), request.thresholds.get(name)
    laws: Sequence[str] = FITTED_LAWS if law and law not in COMPARED_LAWS else COMPARED_LAWS
    reach: float = RUNS_REACH
    if (name in TIMES or request.units.get(name) in TIME_UNITS) and law in (None, *LAWS_OF_TIMES):
        laws, reach = LAWS_OF_TIMES, np.inf  # a `range` would keep runs from the rarest floods
    with located(f"column '{name}'"):
        fits = fit_margin(column.to_numpy(float), request.criterion, threshold, laws, reach)
    fits.sort(key=lambda fit: fit.spec.law != law)
    if law and fits[0].spec.law != law:
        raise OverbankError(f"no {law} law can give the values of '{name}'. Try another.")
    return fits


def _peaks(column: pd.Series, request: FitRequest, dry: int, has_history: bool) -> Peaks:
    name, values, history = str(column.name), column.to_numpy(float), None
    if request.history and has_history:
        if not request.per_year:
            raise OverbankError("a history needs the gauged years too. Give --per-year.")
        years = len(values) / request.per_year
        gauged = Gauged(name, values, request.units.get(name, ""), years, request.is_annual)
        history = read_history(request.history, gauged)
    threshold = request.thresholds.get(name)
    return Peaks(values, request.per_year, request.is_annual, dry, threshold, history)


def _dry_rows(events: pd.DataFrame, request: FitRequest) -> pd.Series:
    """Years in which the river did not flow.

    No continuous law gives 0 again and again. So the laws are those of the other years, and floods
    are made rarer to match: P(Q > q) = P(Q > 0) P(Q > q | Q > 0).
    """
    numeric = events.select_dtypes("number")
    flows = numeric if request.per_year and not request.flows else numeric[list(request.flows)]
    is_dry = (flows == 0).any(axis=1) & (flows.fillna(0) == 0).all(axis=1)
    return is_dry & ~(flows < 0).any(axis=None)


def _check(events: pd.DataFrame, request: FitRequest) -> None:
    numeric = events.select_dtypes("number")
    if len(events) > MOST_EVENTS:
        raise OverbankError(
            f"there are {len(events):,} floods, more than {MOST_EVENTS:,}. Raise --threshold."
        )
    if (whole := len(numeric.dropna())) < FEWEST_EVENTS:
        raise OverbankError(
            f"only {whole} events have every value, and a fit needs {FEWEST_EVENTS}. Give more, "
            "lower a record's --threshold, or leave a sparse column out with --column."
        )
    for name, distinct in events.nunique().items():
        if distinct < (3 if name in numeric else 2) or (
            name not in numeric and distinct > MOST_CHOICES
        ):
            raise OverbankError(
                f"column '{name}' has {distinct} different values, which suits no law. "
                "Leave it out by naming the others with --column."
            )
    for name, law in request.laws.items():
        if name not in numeric:
            raise OverbankError(f"--law: '{name}' is not fitted. {nearest(name, numeric.columns)}")
        if law not in FITTED_LAWS:
            raise OverbankError(f"--law: '{law}' cannot be fitted. {nearest(law, FITTED_LAWS)}")


def _choice(values: pd.Series) -> Input:
    counts = values.value_counts().sort_index()
    return Input.model_validate(
        {"law": "choice", "values": counts.index.tolist(), "weights": counts.tolist()}
    )


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_blanks(item) for key, item in value.items() if item not in (None, [])}
    return [_without_blanks(item) for item in value] if isinstance(value, list) else value


def _inline(keys: dict[str, Any]) -> CommentedMap:
    mapping = CommentedMap(keys)
    mapping.fa.set_flow_style()
    return mapping
