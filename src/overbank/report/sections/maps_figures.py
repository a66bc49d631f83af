"""Values at a mesh's nodes, and rasters, drawn as maps."""

from collections.abc import Sequence
from typing import Any, cast

import matplotlib as mpl
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, Normalize, PowerNorm
from matplotlib.figure import Figure
from matplotlib.transforms import IdentityTransform

from overbank.report.map_frame import FLATTEST, MapFrame, Places, name_places, padded
from overbank.report.style import COLOURS, INK
from overbank.report.words import wrapped
from overbank.spatial.mesh import Mesh, opposite_areas

PIXELS = 1100  # across a map
GROUND = "#d9d5cc", "#f1efea"  # dry ground, from its lowest to its highest
Extent = tuple[float, float, float, float]  # west, east, south and north


class Canvas:
    """Finds each pixel's triangle once, so that a map costs the same on a mesh of any size."""

    def __init__(self, mesh: Mesh, shown: np.ndarray, places: Places, metres: np.ndarray) -> None:
        """The view holds the `shown` nodes, if any, and the named places."""
        corners = np.column_stack([mesh.x, mesh.y])[mesh.triangles]
        held = corners[shown[mesh.triangles].any(axis=1) | ~shown.any()].reshape(-1, 2)
        held = np.vstack([held, *places.values()])
        room = 0.02 * (np.ptp(held, axis=0) * metres).max() / metres
        view = np.array([held.min(axis=0) - room, held.max(axis=0) + room])
        wide, tall = np.ptp(view, axis=0) * metres
        self.is_strip = tall < FLATTEST * wide  # too thin to be worth page one
        self._view, self._places, self._metres = padded(view, metres), places, metres
        low, size = self._view[0], np.ptp(self._view, axis=0)
        self.extent = cast(Extent, tuple(self._view.T.ravel()))
        pixels = np.ceil(PIXELS * size * metres / (size * metres)[0])
        corners = (corners - low) / size * pixels
        found = _triangle_of_each_pixel(corners, pixels)
        self._inside = found >= 0
        found = found[self._inside]
        self._nodes, centres = mesh.triangles[found], np.argwhere(self._inside)[:, ::-1] + 0.5
        opposite = opposite_areas(*np.moveaxis(corners[found] - centres[:, None], 2, 0))
        weights = (opposite * np.sign(opposite.sum(axis=1, keepdims=True))).clip(1e-12)
        self._weights = weights / weights.sum(axis=1, keepdims=True)
        relief = LinearSegmentedColormap.from_list("ground", GROUND)
        self._ground = ScalarMappable(cmap=relief).to_rgba(self._picture(mesh.bed), bytes=True)

    def scalars(self, values: np.ndarray, title: str, label: str, scale: ScalarMappable) -> Figure:
        """Zero is left as dry ground."""
        picture = np.ma.masked_equal(self._picture(values), 0)
        return self.raster(picture, self.extent, title, label, scale)

    def in_view(self, values: np.ndarray) -> np.ndarray:
        """The values of the pixels that a map of them would colour."""
        return np.ma.masked_equal(self._picture(values), 0).compressed()

    def raster(
        self,
        picture: np.ma.MaskedArray,
        extent: Extent,
        title: str,
        label: str,
        scale: ScalarMappable,
    ) -> Figure:
        """The picture's first row is its southernmost."""
        frame = self._frame(scale.to_rgba(picture, bytes=True), extent, title)
        seen = picture.compressed()
        under, over = (seen < scale.norm.vmin).any(), (seen > scale.norm.vmax).any()
        ends = {(True, True): "both", (True, False): "min", (False, True): "max"}
        frame.colour_bar(scale, label, ends.get((bool(under), bool(over)), "neither"))
        return frame.figure

    def leaders(self, values: np.ndarray, title: str, names: Sequence[str]) -> Figure:
        """The values number `names` from 1. The rarest leaders share the last colour."""
        nearest = np.take_along_axis(self._nodes, self._weights.argmax(axis=1)[:, None], 1)[:, 0]
        picture = np.zeros(self._inside.shape, int)
        picture[self._inside] = np.nan_to_num(values[nearest])
        counts = np.bincount(picture.ravel(), minlength=len(names) + 1)[1:]
        order = np.argsort(-counts, kind="stable")
        ranks = np.append(0, np.argsort(order).clip(max=len(COLOURS) - 1))
        colours = ListedColormap(COLOURS)(
            np.ma.masked_where(picture == 0, ranks[picture]), bytes=True
        )
        leading = [names[index] for index in order[: np.count_nonzero(counts)]]
        if len(leading) > len(COLOURS):
            leading[len(COLOURS) - 1 :] = ["others"]
        leading = [wrapped(name, 75, 75) for name in leading]
        columns = max(1, 75 // (7 + max(map(len, leading), default=0)))
        frame = self._frame(colours, self.extent, title, -(-len(leading) // columns))
        frame.key(dict(zip(leading, COLOURS, strict=False)), columns)
        return frame.figure

    def _picture(self, values: np.ndarray) -> np.ma.MaskedArray:
        picture = np.zeros(self._inside.shape, np.float32)
        picture[self._inside] = np.vecdot(values[self._nodes], self._weights)
        return np.ma.masked_array(picture, ~self._inside)

    def _frame(
        self, colours: np.ndarray, extent: Extent, title: str, key_lines: int = 2
    ) -> MapFrame:
        frame = MapFrame(self._view, self._metres, title, key_lines)
        style: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "none"}
        frame.panel.imshow(self._ground, extent=self.extent, **style)
        frame.panel.imshow(colours, extent=extent, **style)
        for at in self._places.values():
            frame.panel.plot(*at, "o", color=INK, ms=4.5, mec="white", mew=0.7)
        name_places(frame.panel, self._places)
        return frame


def top_of_scale(values: np.ndarray) -> float:
    """The size that nearly all the values stay under. A few wild ones do not set it."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if not len(sizes):
        return 0.0
    most, nearly_all = np.quantile(sizes, [0.9, 0.995])
    return float(min(nearly_all, 10 * most))


def water_scale(depths: np.ndarray, deepest: np.ndarray | None = None) -> ScalarMappable:
    """For these depths, and within reason for the `deepest` map that shares their scale.

    It starts clearly blue, so that shallow water never reads as dry land. Where a deep river runs
    by a shallow plain, colour follows the square root of the depth, so that both can be read.
    """
    top = top_of_scale(depths) or 1.0
    if deepest is not None:
        top = float(np.clip(top_of_scale(deepest), top, 1.5 * top))
    blues = ListedColormap(mpl.colormaps["YlGnBu"](np.linspace(0.3, 1, 256)))
    is_shallow = np.sum(depths < top / 4) > len(depths) / 2
    return ScalarMappable(PowerNorm(0.5, 0, top) if is_shallow else Normalize(0, top), blues)


def change_scale(top: float) -> ScalarMappable:
    return ScalarMappable(Normalize(-top, top), "RdBu_r")


def _triangle_of_each_pixel(corners: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Paint each triangle with its number as a colour; -1 is off the mesh.

    Matplotlib's own search refuses meshes with a flat or doubled triangle, which real ones have.
    """
    numbers = np.arange(1, len(corners) + 1)
    colours = (numbers[:, None] >> np.array([0, 8, 16]) & 255) / 255
    figure = Figure(figsize=tuple(pixels), dpi=1, facecolor="black")
    style: dict[str, Any] = {"linewidths": 0, "antialiased": False, "snap": False}
    faces = PolyCollection(cast(Any, corners), facecolors=colours, **style)
    figure.add_artist(faces).set_transform(IdentityTransform())
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[::-1, :, :3] @ np.array([1, 2**8, 2**16]) - 1
