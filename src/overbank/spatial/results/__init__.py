"""Readers of the files in which solvers write their fields.

| Module    | Job                                                         |
| --------- | ----------------------------------------------------------- |
| `frames`  | what each reader gives: a mesh, and the water at each time  |
| `formats` | chooses the reader, by the ending of the file's name        |
| `sww`     | ANUGA's files                                               |
| `ugrid`   | NetCDF by the UGRID conventions, as D-Flow FM writes it     |
| `selafin` | TELEMAC's own format                                        |
| `raster`  | a GeoTIFF or ESRI ASCII grid of the maximum depth           |
"""
