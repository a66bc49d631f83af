"""A coarser mesh made of some of a mesh's own nodes, so that values at nodes carry over by index.

| Module      | Job                                                                     |
| ----------- | ----------------------------------------------------------------------- |
| `rounds`    | `thin`, which removes nodes in rounds, the cheapest first               |
| `costs`     | what it costs to move a node: the change of bed, of zones and of size   |
| `outline`   | the walls and islands, and how far they may move                        |
| `collapses` | the best neighbour to merge each node into                              |
| `flips`     | better triangles on the same nodes                                      |
| `triangles` | their shape and their neighbours                                        |
| `transfer`  | where each node of the fine mesh lies in the coarse one                 |
| `lift`      | the water of the coarse mesh, laid over the fine ground                 |
"""
