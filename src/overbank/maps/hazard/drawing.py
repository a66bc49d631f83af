"""The rasters of a study's maps, and the outlines of its floods.

A cell's depth is the water's `surface` less the ground, which is the model's own unless a terrain
is given. Where that terrain has no height, the model's is used, so that a gap in a survey never
reads as dry land. On a terrain, only the cells that the water can `reach` are flooded.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import rasterio
import shapely

from overbank.config.maps import ENDS, map_name
from overbank.maps.hazard.layers import FLOODING, HIGH, VARIABLES, HazardMaps
from overbank.maps.hazard.reach import Pools
from overbank.maps.hazard.surface import NodeWater, planes
from overbank.spatial.extents import outlines, write_geopackage
from overbank.spatial.rasters import MeshCells, Raster, Strip, new_map, new_raster, write_strip
from overbank.spatial.terrain import Terrain
from overbank.spatial.true_scale import ground_metres

EXTENTS_FILE = "extents.gpkg"
GDAL_CACHE = 64 * 2**20  # bytes; by default it takes a twentieth of the machine's memory
# Our rasters, and the statistics and overviews that a GIS leaves beside them.
_OURS = re.compile(
    rf"(({'|'.join(VARIABLES)})_[\dp]+y|{FLOODING})(_low|_high)?\.tif(\.aux\.xml|\.ovr)?"
)

Flood = tuple[int, int]  # the places of an end in ENDS, and of a return period
Cells = dict[str, np.ndarray]  # the depth, level and speed in a strip; NaN where it is dry


class Drawing:
    """`change` is the study's difference from another. `facts` go in every file's metadata."""

    def __init__(
        self,
        maps: HazardMaps,
        raster: Raster,
        terrain: Terrain | None = None,
        change: HazardMaps | None = None,
        facts: dict[str, Any] | None = None,
        tell: Callable[[str], None] = lambda done: None,
    ) -> None:
        self._maps, self._terrain, self._change, self._tell = maps, terrain, change, tell
        self._facts, self._cells = maps.facts | (facts or {}), MeshCells(maps.ground, raster)
        self._triangles = maps.ground.header.triangles
        self._floods: list[Flood] = list(product(range(len(ENDS)), range(len(maps.periods))))
        plain = self._cells.are_nodes and not terrain
        self._planes = {
            flood: planes(NodeWater.of(maps, *flood), self._triangles, plain)
            for flood in self._floods
        }

    def write(self, folder: Path) -> dict[str, np.ndarray]:
        """Returns the `flooded` and `cut_off` areas in m², each (ends, return periods)."""
        folder.mkdir(parents=True, exist_ok=True)
        with (
            rasterio.Env(GDAL_CACHEMAX=GDAL_CACHE),
            TemporaryDirectory(dir=folder, prefix=".") as scratch,
        ):
            classes = {flood: Path(scratch, f"{flood}.tif") for flood in self._floods}
            written = self._write_rasters(folder, classes)
            for path in folder.iterdir():
                if _OURS.fullmatch(path.name) and path.name not in written:
                    path.unlink()
            return self._write_extents(folder / EXTENTS_FILE, classes)

    def _write_rasters(self, folder: Path, classes: dict[Flood, Path]) -> set[str]:
        """`classes` get 1 where the ground is flooded, and 2 where it is only below the water."""
        raster, pools = self._cells.raster, self._pools()
        with ExitStack() as stack:
            files: dict[str, Any] = {}
            class_files = {
                flood: stack.enter_context(new_raster(path, raster, dtype="uint8", nodata=0))
                for flood, path in classes.items()
            }

            def write(variable: str, period: int | None, end: int, values: np.ndarray) -> None:
                key = variable, None if period is None else self._maps.periods[period], ENDS[end]
                if (name := f"{map_name(*key)}.tif") not in files:
                    maps = self._change if self._change and "change" in variable else self._maps
                    tags = maps.facts | self._facts | maps.verdict(key[1])
                    described = maps.title(*key), VARIABLES[variable][2], tags
                    files[name] = stack.enter_context(new_map(folder / name, raster, *described))
                write_strip(files[name], strip.window, values)

            for strip, heights in self._strips("rasters"):
                # For each end, how many of the return periods leave the cell dry.
                dry_for = np.zeros((len(ENDS), *strip.holder.shape), np.uint8)
                for (end, period), cells, below in self._flooded(strip, heights, pools):
                    dry = np.isnan(cells["depth"])
                    dry_for[end] += dry
                    kinds = np.where(dry, np.uint8(2) * below, np.uint8(1))
                    class_files[end, period].write(kinds, 1, window=strip.window)
                    for variable, values in cells.items():
                        write(variable, period, end, values)
                    for variable, values in self._change.values.items() if self._change else ():
                        write(variable, period, end, self._between(strip, values[end, period]))
                for end in range(len(ENDS)):  # the widest floods give the shortest periods
                    write(FLOODING, None, end, self._flooding(strip, end, dry_for[HIGH - end]))
        return set(files)

    def _strips(self, doing: str) -> Iterator[tuple[Strip, np.ndarray | None]]:
        """Each with the terrain's heights, if there is one."""
        raster = self._cells.raster
        for window in raster.strips():
            self._tell(f"{doing}: row {window.row_off:,} of {raster.height:,}")
            heights = self._terrain.heights(raster, window) if self._terrain else None
            yield self._cells.strip(window), heights

    def _below(
        self, flood: Flood, strip: Strip, heights: np.ndarray | None
    ) -> tuple[Cells, np.ndarray]:
        """The level, the depth that it would give, and whether that is enough to count as wet."""
        level = strip.interpolate(self._planes[flood]["level"])
        ground = heights
        if ground is None or np.isnan(ground).any():
            own = strip.interpolate(self._planes[flood]["ground"])
            ground = own if ground is None else np.where(np.isnan(ground), own, ground)
        depth = level - ground
        return {"depth": depth, "level": level}, depth >= self._maps.wet_depth

    def _pools(self) -> dict[Flood, Pools]:
        if not self._terrain:  # on the model's own bed, every pool holds a wet node
            return {}
        maps, pools = self._maps, {flood: Pools(self._cells) for flood in self._floods}
        for strip, heights in self._strips("where water can reach"):
            for flood, own in pools.items():
                own.survey(strip, self._below(flood, strip, heights)[1])
        assert maps.flooding is not None
        chances = np.nan_to_num(1 / (maps.flooding * maps.facts["floods_per_year"]))
        for (end, period), own in pools.items():
            own.settle(maps.ground, NodeWater.of(maps, end, period), chances[HIGH - end])
        return pools

    def _flooded(
        self, strip: Strip, heights: np.ndarray | None, pools: dict[Flood, Pools]
    ) -> Iterator[tuple[Flood, Cells, np.ndarray]]:
        """Each flood's values, and the cells that lie below its surface, reached or not."""
        latest: dict[int, Cells] = {}  # of each end
        for flood in sorted(self._floods, key=lambda flood: flood[::-1]):
            cells, below = self._below(flood, strip, heights)
            dry = ~(pools[flood].reached(strip, below) if pools else below)
            if "speed" in self._maps.values:
                cells["speed"] = strip.interpolate(self._planes[flood]["speed"])
            cells = {name: cells[name] for name in self._maps.values}
            # Shores and sources differ between floods, but no map may show less than a lesser one.
            end = flood[0]
            for name, values in cells.items():
                values[dry] = np.nan
                for lesser in filter(None, (latest.get(end - 1), latest.get(end))):
                    np.fmax(values, lesser[name], out=values)
            latest[end] = cells
            yield flood, cells, below

    def _between(self, strip: Strip, at_nodes: np.ndarray) -> np.ndarray:
        """Interpolated between those corners that have a value."""
        corners = at_nodes[self._triangles]
        known = ~np.isnan(corners)
        with np.errstate(invalid="ignore"):
            mean = np.nansum(corners, axis=1, keepdims=True) / known.sum(axis=1, keepdims=True)
        return strip.interpolate(np.where(known, corners, mean))

    def _flooding(self, strip: Strip, end: int, dry_for: np.ndarray) -> np.ndarray:
        """The nodes' return period of flooding, held between those whose maps are dry and wet."""
        assert self._maps.flooding is not None
        periods, at_nodes = self._maps.periods, self._maps.flooding[end]
        logarithms = np.log(np.fmin(at_nodes, periods[-1]))
        steps = np.array([0, *periods, np.nan], np.float32)
        found = np.exp(strip.interpolate(logarithms[self._triangles]))
        return found.clip(steps[dry_for], steps[1:][dry_for])

    def _write_extents(self, path: Path, classes: dict[Flood, Path]) -> dict[str, np.ndarray]:
        self._tell("outlines of the floods")
        # The rarest floods come first, so that a GIS draws the others over them.
        floods = sorted(self._floods, key=lambda flood: (-flood[1], -flood[0]))
        flooded, cut_off = zip(*(outlines(classes[flood], 2) for flood in floods), strict=True)
        layers = {"flooded": flooded} | ({"cut_off": cut_off} if self._terrain else {})
        ends, periods = np.transpose(floods)
        named = {"return_period": np.array(self._maps.periods, float)[periods]}
        named["bound"] = np.array(ENDS, object)[ends]
        cautions = np.array([self._maps.caution(years) for years in named["return_period"]], object)
        verdicts = {"reliable": cautions == "", "caution": cautions}
        crs, columns, areas = self._cells.raster.crs, {}, {}
        for name, shapes in layers.items():
            sizes = np.array([_area(own, crs) for own in shapes])
            columns[name] = named | {"area_m2": sizes} | verdicts
            areas[name] = np.zeros((len(ENDS), len(self._maps.periods)))
            areas[name][ends, periods] = sizes
        write_geopackage(path, layers, columns, crs)
        return areas


def _area(shape: shapely.MultiPolygon, crs: str | None) -> float:
    """In m² on the ground, at the scale of each part's centre."""
    parts = shapely.get_parts(shape)
    scales = ground_metres(crs, *shapely.get_coordinates(shapely.centroid(parts)).T)
    return float(shapely.area(parts) @ scales.prod(axis=1))
