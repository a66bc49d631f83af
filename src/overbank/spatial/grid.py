"""A raster of square cells, on which many flood models compute.

The rest of Overbank knows only meshes, so a grid is read as the mesh whose nodes are the centres of
its cells, with two triangles between each four of them. A point's value is then interpolated
between centres, while areas and volumes count whole cells.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from overbank.errors import OverbankError
from overbank.spatial.cells import CellMesh


@dataclass(frozen=True)
class Grid:
    """`bed` is (rows, columns), with its first row to the north, and NaN outside the domain.

    `west` and `north` are the outer edges of the raster. All lengths are in metres.
    """

    bed: np.ndarray
    west: float
    north: float
    cell_size: float

    def at_nodes(self, values: np.ndarray) -> np.ndarray:
        """Values (..., rows, columns) as (..., nodes) of `mesh`."""
        return values[..., self._in_domain]

    @cached_property
    def mesh(self) -> CellMesh:
        rows, columns = np.nonzero(self._in_domain)
        node = np.full(self.bed.shape, -1)
        node[rows, columns] = np.arange(len(rows))
        north_west, north_east = node[:-1, :-1], node[:-1, 1:]
        south_west, south_east = node[1:, :-1], node[1:, 1:]
        # Anticlockwise from the south-west. A square that lacks one corner keeps one triangle.
        squares = np.stack([south_west, south_east, north_east, north_west], axis=-1).reshape(-1, 4)
        corner_count = (squares >= 0).sum(axis=1)
        whole, partial = squares[corner_count == 4], squares[corner_count == 3]
        triangles = np.vstack(
            [whole[:, [0, 1, 2]], whole[:, [0, 2, 3]], partial[partial >= 0].reshape(-1, 3)]
        )
        if not len(triangles):
            raise OverbankError(
                "the grid has no three neighbouring cells with a bed level. Check its terrain."
            )
        return CellMesh(
            x=self.west + (columns + 0.5) * self.cell_size,
            y=self.north - (rows + 0.5) * self.cell_size,
            triangles=triangles.astype(np.int32),
            bed=self.at_nodes(self.bed).astype(float),
            areas=np.full(len(rows), float(self.cell_size) ** 2),
        )

    @cached_property
    def _in_domain(self) -> np.ndarray:
        return np.isfinite(self.bed)
