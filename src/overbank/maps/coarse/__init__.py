"""A field on the fine mesh, from many coarse runs and a few fine ones.

Each coarse run is turned into the run that the fine mesh would have given at its inputs, as in the
LSG model of Fraehr et al. (2022). The field is then emulated from these corrected runs and the fine
ones, by the usual methods.

| Module       | Job                                                                      |
| ------------ | ------------------------------------------------------------------------ |
| `transfer`   | where each fine node lies in the coarse mesh, and which of them give way |
| `carry`      | first guesses of the fine field, from a coarse run's levels and depths   |
| `correction` | what those guesses miss, learnt from runs made on both meshes            |
| `fit`        | how far cross-validation trusts the result, and its emulator             |

References
----------
Fraehr, N., Wang, Q. J., Wu, W. and Nathan, R. (2022). Upskilling low-fidelity hydrodynamic models
    of flood inundation through spatial analysis and Gaussian process learning. Water Resources
    Research 58(8), e2022WR032248.
"""
