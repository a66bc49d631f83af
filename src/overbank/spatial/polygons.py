"""Named polygons from a GIS file or a table of vertices, and the nodes that lie in each."""

import warnings
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely

from overbank.config.friction import Friction
from overbank.errors import OverbankError, located, nearest
from overbank.spatial.zones import Zones, zone_key

MAX_BYTES = 1_000_000_000
_LAYERS = (".geojson", ".json", ".shp", ".gpkg")
_TABLES = (".csv", ".tsv", ".txt")
_RING_COLUMNS = ("part", "polygon", "ring", "id", "fid")
# A node this close to a polygon, as a share of the mesh's size, is in it: single precision moves
# the nodes to which a polygon was snapped by about as much.
_TOLERANCE = 2e-7

Polygons = tuple[list[str], np.ndarray, str | None]  # their zones, their shapes, the file's CRS


def zones_of_polygons(
    path: Path, spec: Friction, x: np.ndarray, y: np.ndarray, mesh_crs: str | None
) -> Zones:
    """A node that lies in several polygons goes to the smallest, whatever their order."""
    if not path.is_file():
        raise OverbankError(f"{path} does not exist. Mend the name, or put the file there.")
    if path.suffix.lower() not in _LAYERS + _TABLES or path.stat().st_size > MAX_BYTES:
        raise OverbankError(
            f"{path} must end in {', '.join(_LAYERS + _TABLES)}, and have "
            f"{MAX_BYTES / 1e9:g} GB at most. Export the zones in one of these formats."
        )
    names, shapes, crs = (_layer if path.suffix.lower() in _LAYERS else _table)(path, spec)
    with located(path):
        shapes = shapely.make_valid(on_mesh(shapes, spec.crs or crs, mesh_crs))
    # Each piece of a feature competes by its own area, as it would if it were a feature.
    shapes, feature = shapely.get_parts(shapes, return_index=True)
    has_area = shapely.area(shapes) > 0
    shapes, pieces = shapes[has_area], [names[at] for at in feature[has_area]]
    spelling = {zone_key(name): name for name in sorted(names)}
    number_of = {key: number for number, key in enumerate(sorted(spelling))}
    numbers = np.array([number_of[zone_key(name)] for name in pieces], int)
    margin = _TOLERANCE * max(np.ptp(x), np.ptp(y))
    nodes = shapely.STRtree(shapely.points(x, y))
    of_node, inside, overlap = np.full(len(x), -1), np.full(len(x), -1), np.zeros(len(x), bool)
    for at in np.lexsort([numbers, -shapely.area(shapes).astype(np.float32)]):
        widened, narrowed = shapely.buffer(shapes[at], [margin, -margin], join_style="mitre")
        of_node[nodes.query(widened, "intersects")] = numbers[at]
        within = nodes.query(narrowed, "intersects")
        overlap[within] |= (inside[within] >= 0) & (inside[within] != numbers[at])
        inside[within] = numbers[at]
    if (of_node < 0).all():
        west, south, east, north = shapely.total_bounds(shapes)
        raise OverbankError(
            f"{path}: no polygon holds a node. They span x from {west:.8g} to {east:.8g} and y "
            f"from {south:.8g} to {north:.8g}; the mesh, with its origin, spans x from "
            f"{x.min():.8g} to {x.max():.8g} and y from {y.min():.8g} to {y.max():.8g}. Give the "
            "mesh's coordinate system as `model.crs`, and theirs as `model.friction.crs`."
        )
    return Zones([spelling[key] for key in number_of], of_node, int(overlap.sum()))


def on_mesh(shapes: np.ndarray, crs: str | None, mesh_crs: str | None) -> np.ndarray:
    """Unless both coordinate systems are known, the shapes are taken to be in the mesh's."""
    if not (crs and mesh_crs):
        return shapes
    try:
        theirs = pyproj.CRS(crs)
        # GeoJSON that states no system is read as degrees, though it is often written in metres.
        if theirs.is_engineering or (
            theirs.is_geographic and (np.abs(shapely.total_bounds(shapes)) > [360, 90] * 2).any()
        ):
            return shapes
        transformer = pyproj.Transformer.from_crs(theirs, mesh_crs, always_xy=True)
        return shapely.transform(
            shapes,
            lambda xy: np.column_stack(transformer.transform(xy[:, 0], xy[:, 1], errcheck=True)),
        )
    except pyproj.exceptions.ProjError:
        raise OverbankError(
            f"its coordinates cannot be turned from {crs:.40} into {mesh_crs:.40}. Check "
            "`model.crs` and that of the file (for zones, `model.friction.crs`), such as EPSG:2154."
        ) from None


def _layer(path: Path, spec: Friction) -> Polygons:
    import pyogrio

    with located(path), warnings.catch_warnings(action="ignore"):
        try:
            layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
            if spec.layer not in layers and (spec.layer or len(layers) != 1):
                raise OverbankError(
                    "name the layer of the zones as `model.friction.layer`. "
                    + nearest(spec.layer or "", layers)
                )
            meta, _, geometries, values = pyogrio.raw.read(
                path, layer=spec.layer or layers[0], force_2d=True
            )
        except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError, UnicodeError):
            raise OverbankError(
                "it cannot be read as a vector layer. Check that it is whole, in UTF-8, and that "
                "a shapefile has its .shx and .dbf beside it."
            ) from None
        columns = dict(zip(meta["fields"], values, strict=True))
        return *_named(columns, shapely.from_wkb(geometries, "fix"), path, spec), meta["crs"]


def _table(path: Path, spec: Friction) -> Polygons:
    from overbank.tables import column_kinds, read_table

    others = [name for name in column_kinds(path) if name.casefold() not in ("x", "y", "z")]
    table = read_table(path, numbers=["x", "y"], labels=others, blanks=others)
    with located(path):
        columns = {name: table[name].to_numpy() for name in others}
        zones = _zone_names(columns, len(table), path, spec)
        parts = [_labels(columns[name]) for name in others if name.casefold() in _RING_COLUMNS]
        spelling = {zone_key(zone): zone for zone in zones}
        labels = list(zip((spelling[zone_key(zone)] for zone in zones), *parts, strict=True))
        rings = list(_rings(labels, table[["x", "y"]].to_numpy(), table.index))
    names, shapes = [name for name, _ in rings], np.array([ring for _, ring in rings])
    return *_with_holes(names, shapely.make_valid(shapes)), None


def _rings(
    labels: Sequence[tuple[str, ...]], points: np.ndarray, lines: Sequence[int]
) -> Iterator[tuple[str, shapely.Polygon]]:
    """A ring ends where its labels change, or where it comes back to its first vertex."""
    first = 0
    for at, label in enumerate(labels):
        closed = at > first + 2 and (points[at] == points[first]).all()
        if closed or at + 1 == len(labels) or labels[at + 1] != label:
            if at < first + 2 or not label[0]:
                raise OverbankError(
                    f"line {lines[first]}: a polygon needs three vertices or more, on rows that "
                    "follow each other and each name its zone. Mend the rows."
                )
            ring = shapely.Polygon(points[first : at + 1])
            if not ring.is_simple and lines[at] - lines[first] > at - first:
                raise OverbankError(
                    f"line {lines[first]}: this outline crosses itself, and has empty rows. If "
                    "they part two polygons, end each on its first vertex, or add a column `part`."
                )
            yield label[0], ring
            first = at + 1


def _with_holes(names: list[str], rings: np.ndarray) -> tuple[list[str], np.ndarray]:
    """A ring inside another of the same zone is a hole, and a ring inside that an island."""
    outer, inner = shapely.STRtree(rings).query(rings, "contains_properly")
    same_zone = np.array(names)[outer] == np.array(names)[inner]
    outer, inner = outer[same_zone], inner[same_zone]
    depth, shapes = np.bincount(inner, minlength=len(rings)), rings.copy()
    for around, hole in zip(outer, inner, strict=True):
        shapes[around] = shapes[around].difference(rings[hole])
    solid = np.flatnonzero(depth % 2 == 0)
    return [names[at] for at in solid], shapes[solid]


def _named(
    columns: Mapping[str, np.ndarray], shapes: np.ndarray, path: Path, spec: Friction
) -> tuple[list[str], np.ndarray]:
    """The features that have a shape and the name of a zone."""
    names = _zone_names(columns, len(shapes), path, spec)
    kept = [at for at, name in enumerate(names) if name and shapes[at]]
    for at in kept:
        if shapely.get_dimensions(shapes[at]) != 2:
            raise OverbankError(
                f"feature {at + 1} ('{names[at]:.40}') is a {shapes[at].geom_type}. Turn it into "
                "a polygon, or remove it."
            )
    if not kept:
        raise OverbankError("it holds no polygon with a name. Check that it is the right file.")
    return [names[at] for at in kept], shapes[kept]


def _zone_names(
    columns: Mapping[str, np.ndarray], count: int, path: Path, spec: Friction
) -> list[str]:
    """Each row's zone. A file with no attribute that names zones may be one zone, as a whole."""
    labels = {name: _labels(values) for name, values in columns.items()}
    if spec.column:
        for name in labels:
            if name.casefold() == spec.column.casefold():
                return labels[name]
        raise OverbankError(f"it has no attribute '{spec.column}'. {nearest(spec.column, labels)}")
    held = {name: _count_held(spec.zones, values) for name, values in labels.items()}
    best = [name for name in held if held[name] == max(held.values()) > 0]
    if len({tuple(labels[name]) for name in best}) > 1:
        raise OverbankError(
            f"the attributes {' and '.join(best)} could each name the zones. Choose one as "
            "`model.friction.column`."
        )
    if best:
        return labels[best[0]]
    if _count_held(spec.zones, [path.stem]):
        return [path.stem] * count
    wanted = next(iter(spec.zones))
    known = [label for values in labels.values() for label in values[:1000] if label]
    raise OverbankError(
        f"no attribute holds the zone '{wanted}'. {nearest(wanted, known)} To take the whole "
        f"file as one zone, call that '{path.stem}'."
    )


def _count_held(zones: Collection[str], labels: Collection[str]) -> int:
    return len(set(map(zone_key, zones)).intersection(map(zone_key, set(labels))))


def _labels(values: Any) -> list[str]:
    """As text; empty for a missing value."""
    import pandas as pd

    return [
        "" if missing else f"{value:.12g}" if isinstance(value, float) else str(value).strip()
        for value, missing in zip(values, pd.isna(values), strict=True)
    ]
