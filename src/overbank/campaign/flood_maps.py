"""Which studies get maps for their return periods, and what is checked of those before any run."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from overbank.campaign.study_plan import StudyPlan
from overbank.config.maps import DRAWING_KEYS, Maps
from overbank.errors import OverbankError, located, nearest
from overbank.files import file_digest, once_per_version
from overbank.models.spatial import SpatialModel

# What else decides how a terrain or a line is read, beside the file that the config names.
_SIDE_FILES = (".prj", ".PRJ", ".tfw", ".shx")
_digest = once_per_version(file_digest)


def has_flood_maps(plan: StudyPlan) -> bool:
    return bool(plan.is_analysed and plan.study.maps and plan.study.analysis.return_periods)


def baseline(plans: Mapping[str, StudyPlan], name: str) -> str | None:
    """The study whose maps are subtracted from this one's, if any."""
    mapped = [other for other, plan in plans.items() if has_flood_maps(plan)]
    if name not in mapped:
        return None
    against = (plans[name].study.maps or Maps()).against or mapped[0]
    return None if against == name else against


def rasters_beside(result: str) -> list[str]:
    """The rasters that may be written with one of depth, and that their rule cannot declare."""
    if not result.startswith("gis/depth_"):
        return []
    others = "level", "speed", "depth_change", "level_change"
    return [result.replace("depth", variable, 1) for variable in others]


def drawing_settings(maps: Maps, keys: Collection[str]) -> dict[str, Any]:
    """These `keys` of the block, and the digests of the `files` that they name."""
    given = maps.model_dump(mode="json", include=set(keys))
    named = [given.get("terrain"), *given.get("profiles", {}).values()]
    paths = [Path(name) for name in named if name and isinstance(name, str)]
    paths += [path.with_suffix(suffix) for path in paths for suffix in _SIDE_FILES if path.name]
    return {"keys": given, "files": [_digest(path) for path in paths if path.is_file()]}


def check_flood_maps(plans: Mapping[str, StudyPlan]) -> None:
    mapped = [name for name, plan in plans.items() if has_flood_maps(plan)]
    for name, plan in plans.items():
        if not (maps := plan.study.maps):
            continue
        with located(f"studies.{name}.maps"):
            if name not in mapped:
                if given := sorted(DRAWING_KEYS & maps.model_dump(exclude_defaults=True).keys()):
                    raise OverbankError(
                        f"`{given[0]}` is for the maps of return periods. Give "
                        "`analysis.return_periods`, or remove it."
                    )
            elif maps.against == name:
                raise OverbankError(
                    f"against: '{name}' is this study itself. Name another, or remove the key."
                )
            elif maps.against and maps.against not in mapped:
                raise OverbankError(
                    f"against: '{maps.against}' is no study with `maps`. "
                    + nearest(maps.against, mapped)
                )
            elif plan.case and isinstance(plan.case.model, SpatialModel):
                _check_drawing(maps, plan.case.model)


def _check_drawing(maps: Maps, model: SpatialModel[Any]) -> None:
    """A model whose mesh comes with its first result can only have the files checked alone."""
    if not (maps.terrain or maps.cell_size or maps.profiles):
        return
    from overbank.spatial.lines import read_line  # these are slow to import
    from overbank.spatial.rasters import Raster
    from overbank.spatial.terrain import checked_file, open_terrain

    ground = model.ground() if model.knows_mesh else None
    if maps.terrain and ground:
        with open_terrain(maps, ground) as terrain:
            terrain.compare()
            terrain.raster()
    elif maps.terrain:
        with checked_file(maps):
            pass
    elif ground:
        Raster.over(ground, maps.cell_size)
    for name, line in maps.profiles.items():
        with located(f"profiles.{name}"):
            read_line(line, ground)
