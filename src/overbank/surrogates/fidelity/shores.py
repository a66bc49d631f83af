"""Outputs that rest on the same limit in both models, as a depth does on dry ground.

The two models wet that ground in different floods. A depth of zero does not say how near the coarse
model came to it, but its censored kriging goes on below the ground (`gp/censoring.py`). So that
value c is corrected, and the result is cut off afterwards:

    y = max(0, c^(1/p) + δ)^p,

where p is the power with which the coarse output leaves the ground (`model_form.py`), most often 1.
A gap of some centimetres then moves the water's edge by as much, and leaves higher ground dry.
"""

from dataclasses import dataclass, field

import numpy as np

from overbank.storage import stored
from overbank.surrogates.model_form import signed_power


@stored("Shore")
@dataclass(frozen=True)
class Shore:
    """The default is that of an output with no shore, and changes no value."""

    limits: np.ndarray = field(default_factory=lambda: np.array([-np.inf, np.inf]))
    onset: float = 1.0  # p
    film: float = -np.inf  # a run of either model at or below this counts as dry

    @property
    def exists(self) -> bool:
        return bool(np.isfinite(self.limits).any())

    def is_free(self, y: np.ndarray) -> np.ndarray:
        return (y > max(self.limits[0], self.film)) & (y < self.limits[1])

    def root(self, y: np.ndarray) -> np.ndarray:
        """From the output's values to those on which the correction works."""
        return self._raised(y, 1 / self.onset)

    def root_error(self, y: np.ndarray, error: np.ndarray) -> np.ndarray:
        return error if self.onset == 1 else self.root(y + error) - self.root(y)

    def root_sd(self, y: np.ndarray, sd: np.ndarray) -> np.ndarray:
        return (self.root_error(y, 2 * sd) - self.root_error(y, -2 * sd)) / 4

    def cut(self, root: np.ndarray) -> np.ndarray:
        """The way back, within the limits."""
        return self._raised(root, self.onset).clip(*self.limits)

    def cut_factor(self, root: np.ndarray, sd: np.ndarray) -> np.ndarray | float:
        """What the way back multiplies this deviation by."""
        if not self.exists:
            return 1.0
        return (self.cut(root + 2 * sd) - self.cut(root - 2 * sd)) / (4 * sd + 1e-300)

    def _raised(self, y: np.ndarray, power: float) -> np.ndarray:
        return y if power == 1 else self.limits[0] + signed_power(y - self.limits[0], power)
