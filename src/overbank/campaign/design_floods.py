"""The direct runs that verify the design floods.

They come after the analysis, and never feed the surrogate: that would move the floods, and so ask
for other runs. Their points are known only once aimed_floods.csv is. The store's record of them,
named after all that decides them, lets `overbank plan` and `overbank status` count them later.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from overbank.campaign.aims import aim_of
from overbank.campaign.case import Case
from overbank.campaign.designs import Design, design_folder, runs_asked
from overbank.campaign.rounds import Round, distinct
from overbank.campaign.store import ours, read_stored
from overbank.config.study import Point, Study
from overbank.files import digest

if TYPE_CHECKING:
    import pandas as pd

# By default a study gets as many of these runs as it has runs, within these limits. Like the
# number of quite different floods that one level is allowed on average, they are judgements.
LEAST_CAP, GREATEST_CAP, FLOODS_FOR_A_LEVEL = 12, 60, 3


def outputs_with_levels(study: Study) -> list[str]:
    numbers = (n for n, o in study.outputs.items() if not (o.series or o.regime or o.margin_of))
    return list(numbers) if study.analysis.return_periods else []


def most_runs(study: Study) -> int:
    if not study.case:
        return 0
    cap = study.design_flood_runs
    if cap is None:
        cap = min(max(runs_asked(study), LEAST_CAP), GREATEST_CAP)
    levels = len(outputs_with_levels(study)) * len(study.analysis.return_periods)
    return min(cap, FLOODS_FOR_A_LEVEL * levels)


def planned_round(design: Design, case: Case, retries: list[str]) -> Round:
    """`retries` are those of the design's runs."""
    study, most = design.study, most_runs(design.study)
    coarse = design.coarse and design.coarse.study.case
    key = [aim_of(study), study.ranges, study.surrogate, design.identity(), coarse, retries, most]
    record = _folder(study, case) / f"{digest(key)}.json"
    return Round(1, design.size, most, record, kind="floods")


def ever_verified(study: Study, case: Case) -> list[Point]:
    records = ours(_folder(study, case).glob("*.json"))
    return [point for record in records for point in read_stored(record)["points"]]


def read_aimed(study: Study, folder: Path) -> "pd.DataFrame":
    from overbank.tables import read_result

    return read_result(folder / "aimed_floods.csv", text=["output", *study.choices])


def points_of(study: Study, aimed: "pd.DataFrame") -> list[Point]:
    kinds = {name: str if name in study.choices else float for name in study.varying}
    return [row | study.fixed for row in aimed[study.varying].astype(kinds).to_dict("records")]


def points_to_run(study: Study, aimed: "pd.DataFrame") -> list[Point]:
    """Each point once: every level's likeliest flood before any second one, the rarest first."""
    ranked = aimed.sort_values(["flood", "return_period"], ascending=[True, False], kind="stable")
    return distinct(points_of(study, ranked))[: most_runs(study)]


def _folder(study: Study, case: Case) -> Path:
    return design_folder(study, case, "floods", case.name)
