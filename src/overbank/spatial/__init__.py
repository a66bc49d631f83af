"""Where a model's values lie, and the files that hold them. Nothing here knows a solver.

| Module      | Job                                                                  |
| ----------- | -------------------------------------------------------------------- |
| `mesh`      | a triangular mesh: locating a point, and the ground under a polygon  |
| `grid`      | a raster of square cells, which is read as the mesh of their centres |
| `cells`     | the mesh for values that belong to cells: that of their centres      |
| `results`   | readers of solvers' files of fields: UGRID, SWW, Selafin and rasters |
| `variables` | depth, level and speed, under the names that files give them         |
| `banks`     | the water at a point whose triangle is partly dry                    |
| `points`    | tables of named points                                               |
| `polygons`  | named polygons from GIS files, and the `zones` that they make        |
| `layers`    | values at the nodes, ready to be written as `ugrid` or `selafin`     |
| `lines`     | users' lines, and where many points at once lie in a mesh            |
| `rasters`   | cells over a mesh, written as GeoTIFF, and their outlines: `extents` |
| `terrain`   | a user's terrain model, on those cells                               |
| `heights`   | the values of any raster in metres, whatever unit it states          |
| `true_scale`| the metres on the ground in a unit of a coordinate system            |
"""
