"""A case on a thinned copy of its mesh, for `model.thin`.

Each run is filled in and hooked on the fine mesh, as any other. Only then are its files and
keywords carried over, so templates and hooks may use the fine mesh's node numbers.

| Module          | Job                                                          |
| --------------- | ------------------------------------------------------------ |
| `case`          | makes the mesh once, and carries each run over to it         |
| `features`      | the bed, the nodes and the zones that the coarse mesh must keep |
| `numbers`       | where keywords and text files name nodes                     |
| `mesh_files`    | the files that have a value or a line for each node          |
| `breaches`      | control nodes, and breaches too short for the coarse mesh    |
| `time_step`     | a longer step, with the same duration and printout times     |
| `refusals`      | what cannot be carried over, and the cure                    |
| `fortran_nodes` | where user Fortran names a node by its number                |
"""
