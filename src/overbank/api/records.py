"""Input laws fitted to a gauge record or a table of events, as `overbank fit` does it."""

from __future__ import annotations

import re
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from overbank.api.arguments import as_path
from overbank.api.laws import law_as_written
from overbank.api.points import named_table
from overbank.config.load import validated
from overbank.errors import OverbankError
from overbank.tables import write_table
from overbank.threads import on_one_thread

if TYPE_CHECKING:  # fitting needs libraries that are slow to import
    from overbank.laws.fitting.procedure import FittedFile

FIRST_YEAR = 1000  # of any record of floods
RENAMED_OPTIONS = {"column": "columns", "law": "laws"}  # the others keep their names
WITHOUT_ERROR = "# Best estimates only. `write_laws(folder)` gives blocks that carry their error.\n"


class RecordFit:
    """The result of `fit_record`.

    law              the fitted `JointLaw`; `analyse_runs` takes its error and floods a year too
    draws            that law's parameters in the first row, then equally likely ones
    events           the floods or events that were fitted: (events, inputs)
    margins          a row for each input and law that was tried, with its AIC or BIC as `score`
    dependence       a row for each edge of the vine, with Kendall's tau as observed and as fitted
    floods_per_year  None if it is not known
    config           the blocks to paste into a config; they carry the error after `write_laws`
    notes, warnings  what was chosen, left out or doubted in the data; warnings are printed too

    >>> import numpy as np
    >>> peaks = pd.DataFrame({"qmax": np.random.default_rng(0).gumbel(300, 80, 60)})
    >>> fit = fit_record(peaks, laws={"qmax": "gumbel"}, per_year=1)
    >>> fit.margins.loc[fit.margins["chosen"], "law"].tolist(), fit.floods_per_year
    (['gumbel'], 1.0)
    """

    def __init__(self, found: FittedFile) -> None:
        from overbank.report.records.doubts import doubts

        self._found, fitted = found, found.fitted
        self.draws = fitted.draws()
        # A study reads its draws from a file, which must last as long as any copy of this law.
        file = Path(tempfile.mkdtemp(dir=_scratch().name)) / "draws.csv"
        write_table(self.draws, file)
        self.law = law_as_written(fitted.study(str(file)))
        self.events = found.events
        self.margins = pd.DataFrame(
            {"input": name, "law": fit.spec.law, "score": fit.score, "chosen": fit is fits[0]}
            for name, fits in fitted.margins.items()
            for fit in fits
        )
        self.dependence = pd.DataFrame(
            [
                (fit.edge.pair, fit.edge.given, fit.edge.copula, fit.observed_tau, fit.fitted_tau)
                for fit in fitted.edges
            ],
            columns=["pair", "given", "copula", "observed_tau", "fitted_tau"],
        )
        self.floods_per_year = self.law.study.analysis.floods_per_year
        self.config = WITHOUT_ERROR + fitted.yaml()
        self.notes = [_as_arguments(note) for note in found.source.notes]
        by_section = doubts(found.source, fitted, found.floods).values()
        self.warnings = [_as_arguments(" ".join(doubt).strip()) for doubt in chain(*by_section)]

    def return_levels(self, periods: Sequence[float] = (10, 100, 1000, 10_000)) -> pd.DataFrame:
        """The peak by period in years: `best_fit`, `median`, and 90% from `low` to `high`."""
        peak = next(iter(self._found.fitted.peaks.values()), None)
        if peak is None or not self.floods_per_year:
            raise OverbankError("return periods need the floods a year. Give `per_year`.")
        years = np.atleast_1d(np.asarray(periods, float))
        if not (years * self.floods_per_year > 1).all():
            raise OverbankError(f"periods: give years above {1 / self.floods_per_year:.3g}.")
        return peak.return_levels(years)

    def write_laws(self, folder: Path | str) -> str:
        """Write laws.yaml and draws.csv in `folder`. Returns the blocks, the new `config`."""
        from overbank.laws.fitting.folder import DRAWS_FILE, LAWS_FILE, write_laws

        for name in (LAWS_FILE, DRAWS_FILE):
            _refuse_existing(as_path(folder) / name)
        self.config = write_laws(self._found.fitted, as_path(folder))
        return self.config

    def write_report(self, folder: Path | str) -> list[str]:
        """Write the diagnostics to report.html and figures/ in `folder`, and give its findings."""
        import matplotlib as mpl

        from overbank.report.records.page import write_fit_page

        found, page = self._found, as_path(folder) / "report.html"
        _refuse_existing(page)
        with mpl.rc_context():  # the report's style must not reach the caller's own figures
            remarks = write_fit_page(page, found.source, found.fitted, found.floods, self.config)
        return [_as_arguments(remark) for remark in remarks]


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """A folder that is removed when Python ends."""
    return tempfile.TemporaryDirectory(prefix="overbank-fits-")


def _refuse_existing(path: Path) -> None:
    if path.exists():
        raise OverbankError(f"{path} exists already. Remove it, or name another folder.")


@on_one_thread
def fit_record(
    data: Any,
    *,
    columns: Sequence[str] = (),
    laws: Mapping[str, str] | None = None,
    per_year: float | None = None,
    criterion: str = "aic",
    **options: Any,
) -> RecordFit:
    """Fit margins and a vine to a gauge record, or to a table with one event a row.

    `data` is a file, a data frame or a series; a record's dates may be its index. `laws` imposes a
    law on some columns, and `criterion` is `aic` or `bic`. The other arguments are the options of
    `overbank fit` (docs/records.md): `flow`, `site`, `sheet`, `scale`, `unit`, `time_unit`,
    `threshold`, `base`, `separation`, `peak_only`, `history` (a file or a data frame),
    `history_years`, `history_threshold`, `shape_prior`, `skew_prior` and `censor_below`.

    >>> import numpy as np
    >>> peaks = pd.Series(np.random.default_rng(0).gumbel(300, 80, 60), name="qmax")
    >>> fit_record(peaks, per_year=1).law.sample_table(100).shape
    (100, 1)
    """
    from overbank.laws.fitting.procedure import FitOptions, fit_file

    given: dict[str, Any] = {
        "columns": [columns] if isinstance(columns, str) else columns,
        "laws": laws or {},
    }
    given |= options | {"per_year": per_year, "criterion": criterion}
    if isinstance(years := given.get("history_years"), tuple | list):
        given["history_years"] = "-".join(map(str, years))
    with ExitStack() as files:
        path, name = files.enter_context(_as_file(data, "data"))
        names = {str(path): name}
        if given.get("history") is not None:
            given["history"], name = files.enter_context(_as_file(given["history"], "history"))
            names[str(given["history"])] = name
        try:
            fit = RecordFit(fit_file(path, validated(FitOptions, given)))
        except OverbankError as error:
            message = str(error)
            for file, name in names.items():
                message = message.replace(file, name)
            raise OverbankError(_as_arguments(message)) from None
    for warning in fit.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    return fit


@contextmanager
def _as_file(data: Any, argument: str) -> Iterator[tuple[Path, str]]:
    """A file, and its name for errors. A frame goes through one, to get every check of files."""
    frame = data.to_frame() if isinstance(data, pd.Series) else named_table(data)
    if frame is None:
        yield as_path(data), str(data)
        return
    # A heading that is a number, such as a gauge's, would be read as the first flood.
    if pd.to_numeric(frame.columns.map(str), errors="coerce").notna().any():
        if frame.shape[1] > 1:
            raise OverbankError(
                f"{argument}: its columns have numbers for names. Give each a word."
            )
        frame = frame.set_axis(["qmax"], axis="columns")
    if isinstance(frame.index, pd.PeriodIndex):
        frame = frame.to_timestamp()
    if isinstance(frame.index, pd.DatetimeIndex):
        frame = frame.rename_axis("date").reset_index(drop="date" in frame)
    elif frame.index.name and frame.index.name not in frame and not _counts_rows(frame.index):
        frame = frame.reset_index()
    with tempfile.TemporaryDirectory() as folder:
        write_table(frame.rename(columns=str), path := Path(folder) / "data.csv")
        yield path, f"{argument} (its first row is line 2)"


def _counts_rows(index: pd.Index) -> bool:
    """Whole numbers that are neither years nor times, such as those of storms."""
    is_time = re.search("time|hour|day|year", str(index.name), re.IGNORECASE)
    return pd.api.types.is_integer_dtype(index) and not (is_time or index.min() > FIRST_YEAR)


def _as_arguments(message: str) -> str:
    """The command's options, such as --per-year, as this function's arguments."""

    def argument(option: re.Match[str]) -> str:
        return f"`{RENAMED_OPTIONS.get(option[1], option[1].replace('-', '_'))}`"

    return re.sub(r"(?<![\w-])--([a-z][a-z-]*)", argument, message)
