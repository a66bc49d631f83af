"""Flood maps for return periods, from the emulated fields to the files that a GIS opens.

| Module       | Job                                                                      |
| ------------ | ------------------------------------------------------------------------ |
| `floods`     | a few hundred weighted floods under each plausible law                   |
| `strata`     | groups of floods that are alike at every node, from which those are drawn |
| `statistics` | depth, level and speed for each return period, in each draw              |
| `layers`     | their medians and bounds, and the files that hold them                   |
| `checks`     | the maps against hazard.csv, and whether each period can be relied on    |
| `difference` | one study's maps less another's                                          |
| `surface`    | the water between the nodes, up to the edge of the flood                 |
| `reach`      | which of the terrain below that surface the water can get to             |
| `drawing`    | the rasters and the outlines                                             |
| `profile`    | levels, bed and banks along a line                                       |
"""
