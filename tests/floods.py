"""A valley whose flood is known in closed form, for the tests of maps."""

from functools import cache

import numpy as np
from matplotlib.tri import Triangulation
from scipy.stats import qmc

from overbank.config.outputs import Output
from overbank.config.study import Study
from overbank.maps.fit import FieldFitter
from overbank.maps.runs import StudyRuns, design_of
from overbank.spatial.layers import Ground
from overbank.spatial.mesh import Mesh
from overbank.spatial.selafin import Header
from overbank.surrogates.fit import fit_surrogate

RANGES = dict.fromkeys(("crest", "flow", "tide"), (0.0, 1.0))
OUTPUTS = {"P": Output(at=(0, 0), min=0), "breached": Output(regime=True)}
OUTPUTS["margin"] = Output(margin_of="breached")
X, Y = (axis.ravel() for axis in np.meshgrid(np.linspace(0, 1000, 21), np.linspace(-100, 300, 17)))
TRIANGLES = Triangulation(X, Y).triangles
# The river is at y = 0, with a slope to its north and a polder to its south.
POLDER, BED = Y < 0, Y.clip(0) / 100
FILM = 0.01


def margin(x):
    return x[:, 1] - 0.3 - 0.5 * x[:, 0]


def levels(x, east=X):
    """(nodes, points). The flow sets the level upstream, and the tide downstream."""
    _, flow, tide = x.T
    share = east[:, None] / 1000
    return 0.4 + 1.5 * (1 - share) * flow**1.5 + share * np.sin(2 * tide)


def depths(x):
    return under(levels(x), x, Y)


def under(level, x, north):
    """The depths that these levels give, at nodes this far north of the river."""
    north = north[:, None]
    depth = np.where(north < 0, level * (margin(x) > 0), level - north / 100)
    return np.where(depth < FILM, 0, depth).astype(np.float32)


def scoured(mesh):
    """Where the river digs its bed, the more the higher the flow."""
    return (mesh.y == 0) & (mesh.x < 200)


class Valley:
    """A `FieldSource`, whose runs are named by their inputs."""

    def runs(self, surrogate, x):
        names = [",".join(map(str, point)) for point in x]
        return StudyRuns.of(surrogate, self, x, table(x) | {"run": names})

    def depths(self, x):
        return depths(x)

    def field(self, x, variable):
        depth, mesh = self.depths(x), self.mesh()
        if variable == "level":
            return depth + mesh.bed[:, None] - 0.3 * np.outer(scoured(mesh), x[:, 1])
        return depth if variable == "depth" else depth ** (2 / 3) * (1 + x[:, 1])

    def mesh(self):
        return Mesh(X, Y, TRIANGLES, BED)

    def ground(self):
        mesh = self.mesh()
        return Ground(Header(mesh.x, mesh.y, mesh.triangles), mesh.bed, None)

    def fields_kept(self, runs):
        return {"depth", "level", "speed"}

    def max_fields(self, runs, variable):
        return self.field(self.inputs(runs), variable).astype(np.float32)

    def inputs(self, runs):
        return np.array([run.split(",") for run in runs], float)

    def final_beds(self, runs):
        return self.mesh().bed[:, None].repeat(len(runs), axis=1)

    def missed_peaks(self, runs):
        return {}


def points(count, seed=0):
    return qmc.Halton(3, seed=seed).random(count)


def table(x):
    at_origin = depths(x)[(X == 0) & (Y == 0)][0]
    return {"P": at_origin, "breached": (margin(x) > 0).astype(int), "margin": margin(x)}


def study(**keys):
    inputs = {name: {"law": "uniform", "min": 0, "max": 1} for name in ("tide", "flow", "crest")}
    return Study(inputs=inputs, ranges=RANGES, outputs=OUTPUTS, **keys)


@cache
def trained():
    """The surrogate of the regime, the design and its points."""
    x = points(50)
    surrogate = fit_surrogate(x, table(x), OUTPUTS, RANGES)
    design, rows = design_of(surrogate, x, table(x))
    return surrogate, design, x[rows]


@cache
def fitted(method="subemulators"):
    surrogate, design, x = trained()
    return surrogate, FieldFitter(FILM).fit(design, depths(x), method)
