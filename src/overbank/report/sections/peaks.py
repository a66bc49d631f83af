"""Maxima that fall at the start of a run, or are still rising at its end."""

import json

import pandas as pd
import xarray as xr

from overbank.models.outcomes import count_cautions
from overbank.models.peaks import CURES
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.words import counted, listed

MOST_NAMES = 5
# A caution bears on page one if it is on this share of all runs, or on TOP_SHARE of the tenth
# with the highest values. Both are judgements.
SHARE, TOP_SHARE = 0.05, 0.2


def build(results: StudyResults, section: Section) -> None:
    counts = count_cautions(results.finished.get("reason", []))
    if results.has("maps.nc"):
        with xr.open_dataset(results.folder / "maps.nc") as maps:
            on_maps = json.loads(maps.attrs.get("missed_peaks", "{}"))
        counts.update({("the maps", caution): runs for caution, runs in on_maps.items()})
    rows = [(name, caution, runs) for (name, caution), runs in counts.most_common()]
    if not rows:
        return
    table = pd.DataFrame(rows, columns=["Output", "Cause", "Runs"])
    for caution, own in table.groupby("Cause", sort=False):
        names = list(map(results.named, own["Output"]))
        others = [counted(len(names) - MOST_NAMES, "other")] if len(names) > MOST_NAMES else []
        most = int(own["Runs"].max())
        some = f"Up to {most}" if own["Runs"].nunique() > 1 else most
        section.warning(
            f"{some} of {counted(len(results.finished), 'run')} give{'s' * (most == 1)} no flood's "
            f"peak for {listed([*names[:MOST_NAMES], *others])}: {caution}.",
            CURES.get(str(caution), ""),
            minor=most < SHARE * len(results.finished)
            and not any(_among_highest(results, name, str(caution)) for name in own["Output"]),
        )
    with section.annex():
        section.table(
            table.assign(Output=table["Output"].map(results.named)),
            "These runs are kept in every result. runs.csv marks them under reason.",
        )


def _among_highest(results: StudyResults, output: str, caution: str) -> bool:
    """Whether the runs that decide the output's upper tail often have this caution."""
    if output not in results.featured:
        return False
    highest = results.finished.nlargest(1 + len(results.finished) // 10, output)
    return count_cautions(highest["reason"])[output, caution] >= TOP_SHARE * len(highest)
