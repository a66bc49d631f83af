"""Emulators of fields, and their statistics: maps of the maximum depth, and series in time.

A field has a value at many locations, which are the nodes of a mesh, or the times at some points.
It is held as an array (locations, runs) of heights above a floor such as the ground, so 0 is dry.

| Module                          | Job                                                         |
| ------------------------------- | ----------------------------------------------------------- |
| `depth`, `series`               | the two fields of a study, from its runs to their emulators |
| `hazard_fields`                 | the level and the speed as well, for return periods         |
| `mesh_runs`, `coarse`           | a maximum at every node, from fine and coarse runs          |
| `runs`                          | what a field is fitted to                                   |
| `fit`                           | the choice of a method by cross-validation                  |
| `covariances`, `dry_ground`     | the first steps, which all methods share                    |
| `outer_product`, `subemulators` | the methods                                                 |
| `breaches`                      | runs aligned on a breach that moves                         |
| `emulator`                      | a fitted field, and its predictions                         |
| `errors`                        | draws of its error                                          |
| `statistics`, `shapley`         | a law of the inputs passed through it                       |
| `layers`                        | those statistics under the names that the files give them   |
| `blocks`                        | work on large fields, a block of locations at a time        |
"""
