"""Adds each study's runs to what is known."""

import csv
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from overbank.campaign.facts import Facts, Version
from overbank.campaign.readings import recorded_states
from overbank.campaign.store import Store
from overbank.files import read_json, write_json
from overbank.models.usage.states import State


def main(known: Path, target: Path, *tables: Path) -> None:
    provenance = read_json(known)
    for name, study in provenance["studies"].items():
        _add_what_was_used(name, study)
        if "coarse" in study:
            _add_what_was_used(name, study["coarse"])
    for table in tables:
        study = provenance["studies"][table.parent.name]
        mesh = study["coarse"] if table.name == "coarse_runs.csv" else study
        with table.open(encoding="utf-8-sig", newline="") as file:
            mesh["runs"] = [row["run"] for row in csv.DictReader(file)]
    write_json(target, provenance, indent=1)


def _add_what_was_used(name: str, mesh: dict[str, Any]) -> None:
    mesh["runs"] = []
    if facts := mesh.pop("facts", None):
        version = Version(**facts["version"])
        shelf = Store(Path(facts["store"])).shelf(version.case)
        mesh["used"] = _shown(Facts().read(shelf).binding(version))
        mesh["used_by_steps"] = {s: _shown(recorded_states(name, s)) for s in facts["steps"]}


def _shown(states: Mapping[str, State]) -> dict[str, State]:
    """Variables by name alone: a short secret could be guessed from its digest."""
    shown: dict[str, State] = {}
    for key, state in states.items():
        kind = key.partition(":")[0]
        if kind == "variables":
            names = (entry.partition("=")[0] for entry in (state or "").split())
            shown |= {f"variable:{name}": "set" for name in names}
        else:
            shown[key] = "set" if state and kind == "variable" else state
    return dict(sorted(shown.items()))
