"""Move the results that today's settings would not give out of the way.

Snakemake remakes only what it is asked for, and only gets there if nothing stops it. Other files
would stay, and pass for current ones. So each result has a key, the digest of all that its rule
reads, and one whose key has changed goes to the folder `outdated` beside it before any job starts.
It comes back if the edit is undone first. It takes the place of any that was set aside before.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from overbank.campaign.flood_maps import rasters_beside
from overbank.campaign.outdated import BASIS, OUTDATED, basis_of
from overbank.campaign.plan import RESULTS, Plan
from overbank.campaign.store import FORMAT, read_stored
from overbank.files import digest, write_json

_FIGURES = "figures"  # its rule declares one file of this folder, and writes them all


def keys_of(reads: Mapping[str, list[Any]]) -> dict[str, str]:
    """`reads` gives each result's inputs and parameters. Other inputs are named by content."""

    @cache
    def key(result: str) -> str:
        return digest([key(x) if isinstance(x, str) and x in reads else x for x in reads[result]])

    return {result: key(result) for result in reads}


def set_aside(plan: Plan, keys: Mapping[str, str], overrides: Mapping[str, Any]) -> None:
    # Planning needs a result that the config names as a table, until its rule replaces it.
    config = plan.config.model_dump_json()
    named = {Path(result) for result in keys if f'{result}"' in config}
    moved = _sort_out(RESULTS, (p for p in keys if Path(p).parent == RESULTS), keys, named, {})
    of_study = defaultdict(list)
    for result in keys:
        of_study[Path(result).parts[1]].append(result)
    for study in plan.studies:
        folder = RESULTS / study.study.name
        coarse_case = study.coarse.case if study.coarse else None
        basis = basis_of(study.study, study.case, coarse_case) | {"config": str(plan.file)}
        own = (result for result in of_study[folder.name] if Path(result) != folder)
        moved += _sort_out(folder, own, keys, named, basis | {"overrides": overrides})
    if moved:
        print(
            f"Results that are out of date were moved to {OUTDATED}/ beside them: {moved}.",
            file=sys.stderr,
        )


def _sort_out(
    folder: Path,
    results: Iterable[str],
    keys: Mapping[str, str],
    staying: set[Path],
    basis: dict[str, Any],
) -> int:
    """The number of results that were moved away."""
    before = read_stored(folder / BASIS) if (folder / BASIS).exists() else {}
    made, aside, moved = before.get("made", {}), dict(before.get("aside", {})), 0
    now = {str(Path(result).relative_to(folder)): keys[result] for result in results}
    returning = []
    for name in sorted(made.keys() | now.keys()):
        if folder / name in staying:
            continue
        if made.get(name) != now.get(name) and (folder / name).exists():
            _move(name, folder, folder / OUTDATED)
            aside[name], moved = made.get(name), moved + 1
        elif name in now and aside.get(name) == now[name] and not (folder / name).exists():
            returning.append(name)
            del aside[name]
    # Between the two moves, so that a kill at any moment leaves no file under a wrong key.
    after = {"format": FORMAT, **basis, "made": now, "aside": aside}
    if after != before:
        write_json(folder / BASIS, after, indent=1)
    for name in returning:
        _move(name, folder / OUTDATED, folder)
    return moved


def _move(name: str, source: Path, target: Path) -> None:
    files = [source / name]
    if Path(name).parent.name == _FIGURES:
        files = list((source / name).parent.glob("*"))
    for other in rasters_beside(name):
        (target / other).unlink(missing_ok=True)  # an older one must not come back with these
        files.append(source / other)
    for file in filter(Path.is_file, files):
        destination = target / file.relative_to(source)
        destination.parent.mkdir(parents=True, exist_ok=True)
        file.replace(destination)
