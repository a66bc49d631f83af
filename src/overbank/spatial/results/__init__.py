"""Readers of the files in which solvers write their fields. Each gives a `Results`.

| Module     | Reads                                                        |
| ---------- | ------------------------------------------------------------ |
| `formats`  | any of the others, by the ending of the file's name          |
| `sww`      | ANUGA's NetCDF                                               |
| `ugrid`    | NetCDF by the UGRID conventions, as D-Flow FM writes it      |
| `selafin`  | TELEMAC's own format                                         |
| `raster`   | a GeoTIFF or ESRI ASCII grid of the maximum depth            |
"""
