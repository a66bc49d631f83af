"""The mesh, its bed, and where the outputs are read."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.tri import Triangulation

from overbank.campaign.fields import StoredFields
from overbank.config.models import SpatialSpec
from overbank.models.spatial import Overview
from overbank.report.case_overlays import draw_zones, number_boundaries
from overbank.report.map_frame import name_places, scale_bar
from overbank.report.results import StudyResults
from overbank.report.section import Section
from overbank.report.style import INK, RED, WIDTH, new_figure, settle
from overbank.report.words import counted
from overbank.spatial.mesh import Mesh

MOST_EDGES_DRAWN = 30_000
MOST_NAMES = 20
INCHES_A_TICK = 0.7  # room for a coordinate of seven digits


def build(results: StudyResults, section: Section) -> None:
    if not isinstance(results.study.model, SpatialSpec):
        return
    from overbank.spatial.rasters import metres_per_unit  # it is slow to import

    fields, outputs = StoredFields(results.study), results.study.outputs
    mesh, metres = fields.mesh(), metres_per_unit(fields.ground())
    places: dict[tuple[float, float], str] = {}
    for name in (*results.featured, *results.outputs, *(n for n in outputs if outputs[n].series)):
        if at := outputs[name].at:
            places.setdefault(at, name)
    named = list(places.values()) if len(places) <= MOST_NAMES else results.featured
    polygons = [output.polygon for output in outputs.values() if isinstance(output.polygon, list)]
    labels = {at: results.place(n) if n in named else "" for at, n in places.items()}
    figure = draw_case(mesh, labels, polygons, metres=metres)
    marks = ", with the points where outputs are read" if places else ""
    section.figure(figure, "case", f"The bed and the mesh ({counted(len(mesh.x), 'node')}){marks}.")


def draw_case(
    mesh: Mesh,
    places: dict[tuple[float, float], str],
    polygons: list[Any],
    overview: Overview | None = None,
    metres: np.ndarray | None = None,
) -> Figure:
    """The whole mesh, and below it a closer view if the points lie in a small part.

    With an `overview`, the open boundaries are numbered, and a last panel shows the friction zones.
    `metres` is the length of a unit of x and of y, where that is not one.
    """
    metres = np.ones(2) if metres is None else metres
    unit = " (m)" if np.allclose(metres, 1) else ""
    corners = np.array([[mesh.x.min(), mesh.y.min()], [mesh.x.max(), mesh.y.max()]])
    views = [corners]
    if len(places) > 1:
        low, high = np.min(list(places), axis=0), np.max(list(places), axis=0)
        room = 0.45 * (high - low).max()
        near = np.clip([low - room, high + room], *corners)
        views += [near] if np.ptp(near, axis=0).max() < 0.4 * np.ptp(corners, axis=0).max() else []
    beds = len(views)
    if overview and overview.zones:
        views.append(corners)
    sizes = [np.ptp(view, axis=0) * metres for view in views]
    heights = [min((WIDTH - 1.5) * tall / wide, 3.4 / len(views) + 0.6) for wide, tall in sizes]
    figure = new_figure(
        max(1.6, sum(heights) + 0.62 * len(views) + 0.1 + 0.7 * (len(views) - beds))
    )
    every = figure.subplots(len(views), squeeze=False, height_ratios=heights)[:, 0]
    axes = every[:beds]
    grid, scale = Triangulation(mesh.x, mesh.y, mesh.triangles), Normalize()
    for panel in axes:
        bed = panel.tripcolor(
            grid, mesh.bed, shading="gouraud", cmap="BrBG_r", norm=scale, rasterized=True
        )
        if len(mesh.triangles) <= MOST_EDGES_DRAWN and panel is axes[-1]:
            panel.triplot(grid, color=INK, linewidth=0.15, alpha=0.4, rasterized=True)
        for polygon in polygons:
            panel.fill(*np.transpose(polygon), fill=False, edgecolor=RED, linewidth=0.9)
        _mark(panel, places, named=panel is axes[-1])
    for panel, view, (wide, tall), height in zip(every, views, sizes, heights, strict=True):
        panel.set(xlim=view[:, 0], ylim=view[:, 1], aspect=metres[1] / metres[0], ylabel=f"y{unit}")
        scale_bar(panel, metres[0], "lower right", (1, 1), 4)
        panel.locator_params(axis="y", nbins=4)
        panel.locator_params(axis="x", nbins=max(2, int(height * wide / tall / INCHES_A_TICK)))
    every[-1].set_xlabel(f"x{unit}")
    if overview and overview.zones:
        draw_zones(every[-1], grid, overview.zones, overview.zone_values)
        every[-1].set_anchor("E")  # as the colour bar leaves the panels above
    figure.colorbar(bed, ax=axes, label="Bed level (m)", shrink=0.8, pad=0.02)
    settle(figure)
    for panel in every:
        panel.apply_aspect()
    if overview:
        number_boundaries(axes[0], grid, overview.boundaries)
    named = [(name, at) for at, name in places.items() if name]
    name_places(axes[-1], dict(named[:MOST_NAMES]))
    return figure


def _mark(panel: Axes, places: dict[tuple[float, float], str], named: bool) -> None:
    if places:
        size = 5 if named and len(places) <= MOST_NAMES else 3
        panel.plot(*np.transpose(list(places)), "o", color=INK, ms=size, mec="white", mew=0.6)
