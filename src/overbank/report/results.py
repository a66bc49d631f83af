"""A study's result files, as the sections of the report read them."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from overbank.analysis.support import MIN_REGIME_SKILL
from overbank.config.study import Study
from overbank.report.words import axis_label, capitalised, counted, number, to_width, with_unit
from overbank.spatial.variables import peak_at_point
from overbank.surrogates.kriging_surrogate import KrigingSurrogate
from overbank.tables import read_result

MOST_IN_DETAIL = 6  # with more outputs, a few stand for all, beside figures of the whole
STANDING_FOR_ALL = 4
FEWEST_CHECKS = 5  # fewer checking runs say nothing of the error
DECIMALS_OF_METRES = 3  # no flood model knows a level to under a millimetre
DAGGER = "†"  # marks a figure that must not be used


def marked(text: str, doubted: bool) -> str:
    return f"{text}\u00a0{DAGGER}" if doubted else text


def telling_labels(given: Mapping[str, str]) -> dict[str, str]:
    """A label that several share, as the points of one file do, is followed by each one's name."""
    labels = {name: " ".join(label.split()) for name, label in given.items()}
    uses = Counter(label or name for name, label in labels.items())
    return {
        name: f"{label} ({name})" if uses[label] > 1 else label
        for name, label in labels.items()
        if label
    }


@dataclass
class StudyResults:
    study: Study
    folder: Path
    files: Sequence[str]  # those that belong to the study now: older ones may lie beside them
    study_label: str = ""

    @property
    def called(self) -> str:
        """What the report calls the study in a table or a legend: its label, or else its name."""
        return self.study_label or self.study.name

    @property
    def the_study(self) -> str:
        """For a sentence: 'study raised', or with a label 'the study “raised dyke”'."""
        return f"the study “{self.study_label}”" if self.study_label else f"study {self.study.name}"

    def has(self, name: str) -> bool:
        return name in self.files

    def table(self, name: str, text: Sequence[str] = ()) -> pd.DataFrame:
        """A result table, or an empty one if the study does not make it."""
        return read_result(self.folder / name, text) if self.has(name) else pd.DataFrame()

    @cached_property
    def runs(self) -> pd.DataFrame:
        return self.table("runs.csv", ["run", "reason", *self.regimes, *self.study.choices])

    @cached_property
    def finished(self) -> pd.DataFrame:
        return self.runs[self.runs["status"] == "ok"] if len(self.runs) else self.runs

    @cached_property
    def quantiles(self) -> pd.DataFrame:
        return self.table("quantiles.csv", ["output", "caution"])

    @cached_property
    def hazard(self) -> pd.DataFrame:
        return self.table("hazard.csv", ["output", "caution"])

    @cached_property
    def coarse(self) -> pd.DataFrame:
        return self.table("coarse.csv", ["output"])

    @cached_property
    def effort(self) -> str:
        """'220 runs', or '12 fine and 200 coarse runs'; blank if the model was called directly."""
        if self.has("coarse_runs.csv"):
            coarse = len(self.table("coarse_runs.csv"))
            return f"{len(self.runs)} fine and {counted(coarse, 'coarse run')}"
        return counted(len(self.runs), "run") if len(self.runs) else ""

    @property
    def has_law_error(self) -> bool:
        """Whether the laws state an error of their own, which the intervals then carry."""
        study = self.study
        laws: list[Any] = [*(study.inputs[name] for name in self.inputs), *study.dependence]
        stated = any(law.draws or law.errors for law in laws)
        return stated or bool(study.analysis.floods_per_year_error)

    @cached_property
    def indices(self) -> pd.DataFrame:
        return self.table("indices.csv", ["output", "input", "caution"])

    @cached_property
    def group_indices(self) -> pd.DataFrame:
        return self.table("group_indices.csv", ["output", "input", "caution"])

    @cached_property
    def rankings(self) -> pd.DataFrame:
        return self.table("rankings.csv", ["output", "input"])

    @cached_property
    def validation(self) -> pd.DataFrame:
        """validation.csv, and the Q² under the stated law as the methods `law` and `expected`."""
        scores, accuracy = (
            self.table(f"{name}.csv", ["output"]) for name in ("validation", "accuracy")
        )
        if accuracy.empty:
            return scores
        methods = {"q2_weighted": "law", "q2_expected": "expected"}
        stated = accuracy[accuracy["law"] == "dependent"].drop(columns="law")
        stated = stated.rename(columns=methods).melt("output", [*methods.values()], "method", "q2")
        return pd.concat([scores, stated], ignore_index=True)

    @cached_property
    def events(self) -> pd.DataFrame:
        return self.table("events.csv", ["event", "caution"])

    @cached_property
    def samples(self) -> dict[str, pd.DataFrame]:
        """By law; choices and regimes hold their labels."""
        dataset = xr.load_dataset(self.folder / "samples.nc")
        tables = {}
        for law in self.laws:
            columns = {}
            for name, variable in dataset.sel(law=law).data_vars.items():
                labels = json.loads(variable.attrs.get("labels", "[]"))
                values = variable.to_numpy()
                columns[name] = np.take(labels, values) if labels else values
            tables[law] = pd.DataFrame(columns)
        return tables

    @cached_property
    def surrogate(self) -> KrigingSurrogate:
        return KrigingSurrogate.load(self.folder / "surrogate.nc")

    @cached_property
    def laws(self) -> list[str]:
        """The laws worth showing. The last is the one that the user stated."""
        laws = self.table("laws.csv")
        differ = len(laws) and laws["has_dependence"].any()
        return ["independent", "dependent"] if differ else ["dependent"]

    @cached_property
    def inputs(self) -> list[str]:
        """Those that vary, in the user's order."""
        return [name for name in self.study.inputs if name not in self.study.fixed]

    @cached_property
    def outputs(self) -> list[str]:
        """Those that are analysed as numbers."""
        outputs = self.study.outputs.items()
        return [
            name for name, kind in outputs if not (kind.regime or kind.series or kind.margin_of)
        ]

    @cached_property
    def regimes(self) -> list[str]:
        return [name for name, output in self.study.outputs.items() if output.regime]

    @cached_property
    def constant(self) -> list[str]:
        runs = self.finished
        return [name for name in self.outputs if len(runs) and runs[name].nunique() == 1]

    @cached_property
    def varying(self) -> list[str]:
        return [name for name in self.outputs if name not in self.constant]

    @property
    def many_outputs(self) -> bool:
        return len(self.outputs) > MOST_IN_DETAIL

    @cached_property
    def featured(self) -> list[str]:
        """The outputs shown one by one: those of events, then others from highest to lowest."""
        moving = self.varying or self.outputs
        if not self.many_outputs or self.finished.empty:
            return moving[:MOST_IN_DETAIL]
        telling = [name for name in moving if not self.is_doubted(name)] or moving
        ranked = self.finished[telling].mean().sort_values(ascending=False).index
        named = dict.fromkeys(event.output for event in self.study.events.values())
        watched = [name for name in named if name in ranked][:2]
        steps = np.linspace(0, len(ranked) - 1, STANDING_FOR_ALL - len(watched))
        return list(dict.fromkeys([*watched, *ranked[steps.round().astype(int)]]))

    @cached_property
    def flags(self) -> pd.DataFrame:
        """The `output`, `law`, `reliable` and `caution` of every level, index and event."""
        events = self.events
        if len(events):
            events = events.assign(output=[self.study.events[e].output for e in events["event"]])
        columns = ["output", "law", "reliable", "caution"]
        every = self.quantiles, self.hazard, self.indices, events
        tables = [table[columns] for table in every if len(table)]
        return pd.concat(tables or [pd.DataFrame(columns=columns)]).astype({"reliable": bool})

    @cached_property
    def doubted(self) -> list[str]:
        """The outputs of which no result is reliable under the stated law, whatever the cause."""
        stated = self.flags[self.flags["law"] == "dependent"]
        supported = stated.groupby("output", sort=False)["reliable"].any()
        return list(supported.index[~supported])

    @cached_property
    def doubted_events(self) -> list[str]:
        rows = self.events
        if rows.empty:
            return []
        return rows.loc[(rows["law"] == "dependent") & ~rows["reliable"], "event"].tolist()

    @cached_property
    def lowest_q2(self) -> pd.DataFrame:
        """By output, the worst `q2` of any test of the surrogate, and that test's `method`."""
        own = pd.Series(self.surrogate.q2, dtype=float).rename_axis("output")
        tests = [own.reset_index(name="q2").assign(method="kfold")]
        if len(scores := self.validation):
            enough_checks = (self.finished["role"] == "check").sum() >= FEWEST_CHECKS
            methods = ["law", "expected", *(["check"] if enough_checks else [])]
            tests.append(scores.loc[scores["method"].isin(methods), ["output", "q2", "method"]])
        rows = pd.concat(tests).dropna(subset="q2").sort_values("q2", kind="stable")
        return rows.drop_duplicates("output").set_index("output")

    @cached_property
    def too_poor(self) -> list[str]:
        """The outputs that the surrogate predicts too badly to conclude, the worst first.

        The flags have the last word: an output with a reliable result is never among them.
        """
        if not self.has("surrogate.nc"):
            return []
        least = dict.fromkeys(self.outputs, self.study.analysis.min_q2)
        least |= dict.fromkeys(self.regimes, MIN_REGIME_SKILL)
        supported = set(self.flags.loc[self.flags["reliable"], "output"])
        scores = self.lowest_q2["q2"].items()
        return [n for n, q2 in scores if q2 < least.get(n, -np.inf) and n not in supported]

    @property
    def nothing_supported(self) -> bool:
        """Whether every output that moves is doubted, which leaves little trust in the runs."""
        return bool(self.varying) and all(map(self.is_doubted, self.varying))

    def is_doubted(self, name: str) -> bool:
        return name in self.doubted or name in self.too_poor

    def unit(self, name: str) -> str:
        return (self.study.inputs.get(name) or self.study.outputs[name]).unit

    @cached_property
    def _labels(self) -> dict[str, str]:
        blocks = self.study.inputs | self.study.outputs
        return telling_labels({name: block.label for name, block in blocks.items()})

    def named(self, name: str, first: bool = False) -> str:
        """What the report calls an input or an output: its label, or else its name.

        A label that comes `first` in a sentence gets a capital. A name never changes case.
        """
        label = self._labels.get(name)
        return name if label is None else capitalised(label) if first else label

    def event(self, name: str, first: bool = False) -> str:
        """Likewise for an event, which may have the name of an output."""
        events = self.study.events.items()
        label = telling_labels({key: event.label for key, event in events}).get(name)
        return name if label is None else capitalised(label) if first else label

    def measure(self, output: str) -> str:
        """The output's label, or 'depth at P7'; blank if only its name tells what it is."""
        variable = self.variable(output)
        label = self._labels.get(output, "").removeprefix("the ")
        return label or (variable and f"{variable} at {output}")

    def the(self, output: str, first: bool = False) -> str:
        """'the depth at P7', or a bare name."""
        measure = self.measure(output)
        return f"{'The' if first else 'the'} {measure}" if measure else output

    def place(self, output: str) -> str:
        """For a point on a map of anything: 'P7' if the output P7 is labelled 'depth at P7'."""
        label = self.named(output, first=True)
        return output if label.split()[-1] == output else label

    def label(self, name: str) -> str:
        """For an axis or a panel."""
        return marked(self.row_label(name), self.is_doubted(name))

    def variable(self, output: str) -> str:
        """'depth', 'level' or 'speed' for the maximum of one at a point; otherwise blank."""
        return peak_at_point(self.study.outputs[output])

    def shared_label(self, outputs: Sequence[str]) -> str:
        """For an axis that outputs of one unit share."""
        if len(outputs) == 1:
            return self.label(outputs[0])
        variable, *others = {self.variable(name) for name in outputs}
        name = f"Maximum {variable}" if variable and not others else "Output"
        return axis_label(name, self.unit(outputs[0]))

    def row_label(self, name: str, first: bool = True) -> str:
        return axis_label(self.named(name, first), self.unit(name))

    def digits(self, name: str, value: float, row: Any) -> str:
        """The value, to the digits that the interval of the `row` of a result table allows."""
        if row.high > row.low:
            most = DECIMALS_OF_METRES if self.unit(name) == "m" else 9
            return to_width(value, row.low, row.high, row.value, most)
        return self.rounded(name, value)

    def with_interval(self, name: str, row: Any) -> list[str]:
        """The row's value, low and high, each with the unit."""
        ends = row.value, row.low, row.high
        return [with_unit(self.digits(name, end, row), self.unit(name)) for end in ends]

    def side_by_side(self, name: str, *rows: Any) -> list[str]:
        """The values of rows that a sentence compares, all to the same digit.

        That is the digit of the widest interval, unless values which differ would then read alike.
        """
        for sets_digits in sorted(rows, key=lambda row: row.low - row.high):
            said = [self.digits(name, row.value, sets_digits) for row in rows]
            if len(set(said)) == len(rows):
                break
        return [with_unit(text, self.unit(name)) for text in said]

    def estimate(self, name: str, row: Any) -> str:
        """A table's cell: the value, marked if it must not be used, over its interval."""
        value, low, high = (self.digits(name, end, row) for end in (row.value, row.low, row.high))
        return f"{marked(value, not row.reliable)}\n{low} to {high}"

    def quantity(self, name: str, value: float, digits: int | None = None) -> str:
        text = number(value, digits) if digits else self.rounded(name, value)
        return with_unit(text, self.unit(name))

    def rounded(self, name: str, value: float) -> str:
        """To three digits of the largest run, or finer for a level like 212.46 m."""
        values = self.finished.get(name, pd.Series(dtype=float))
        if not (value and np.isfinite(value) and values.std() > 0):
            return number(value)
        largest, spread = np.floor(np.log10([values.abs().max(), values.std()]))

        def digits(of: float) -> int:
            return int(np.clip(np.floor(np.log10(abs(of))) - min(largest - 3, spread - 2), 2, 9))

        return number(value, digits(float(f"{value:.{digits(value)}g}")))  # or 9.98 would be "10"

    def by_unit(self, outputs: Sequence[str]) -> list[tuple[str, list[str]]]:
        """Outputs that can share an axis. A few with no unit each get their own."""
        groups: dict[tuple[str, str], list[str]] = {}
        for name in outputs:
            alone = not self.unit(name) and not self.many_outputs
            kind = name if alone else self.variable(name)  # a level would flatten a depth
            groups.setdefault((self.unit(name), kind), []).append(name)
        return [(unit, names) for (unit, _), names in groups.items()]
