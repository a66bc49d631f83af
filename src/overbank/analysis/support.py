"""How well the runs support conclusions under a law, and the cautions where they do not."""

import numpy as np
from scipy.spatial import KDTree

from overbank.laws.joint import JointLaw
from overbank.surrogates.model import Surrogate

ROWS = 2**14
PATH_ROWS = 1024
MIN_REGIME_SKILL = 0.3  # Brier skill: a sharp edge keeps it well under a like Q²
MAX_UNSUPPORTED = 0.05  # of the law's probability
MAX_OUTSIDE = 0.25  # of a tail's or an event's probability
MAX_FAILED = 0.5  # likewise


def join(*cautions: str | bool) -> str:
    return "; ".join(caution for caution in cautions if isinstance(caution, str) and caution)


class Support:
    def __init__(
        self,
        surrogate: Surrogate,
        law: JointLaw,
        succeeded: np.ndarray,
        failed: np.ndarray,
        min_q2: float,
        seed: int,
    ) -> None:
        self._surrogate, self._min_q2 = surrogate, min_q2
        x = law.sample(ROWS, seed)
        outside = surrogate.space.outside(x)
        self.outside_by_input = outside.mean(axis=0)
        self.outside = float(outside.any(axis=1).mean())
        self.near_failed = 0.0
        if len(failed):
            # The probability of the points whose nearest run is a failed one.
            runs = np.vstack([failed, succeeded])
            scale = np.where(np.ptp(runs, axis=0) > 0, np.ptp(runs, axis=0), 1)
            nearest = KDTree(runs / scale).query(x / scale)[1]
            self.near_failed = float(np.mean(nearest < len(failed)))

        # Q² is measured over the runs, but a law may sit just where the surrogate is weakest.
        central = surrogate.respond(x[:PATH_ROWS])[0]
        drawn = surrogate.paths(16, seed)(x[:PATH_ROWS])[0]
        error, variance = ((drawn - central) ** 2).mean(axis=(0, 1)), drawn.var(axis=1).mean(axis=0)
        varies = variance > (1e-12 * np.abs(central).max(axis=0)) ** 2
        expected = 1 - error / np.where(varies, variance, np.nan)
        self.q2_under_law = dict(zip(surrogate.outputs, expected, strict=True))

    def of_surrogate(self, output: str) -> str:
        q2 = self._surrogate.q2[output]
        if output in self._surrogate.labels:
            return join(
                q2 < MIN_REGIME_SKILL and f"the regime is poorly predicted (skill {q2:.2f})"
            )
        if q2 < self._min_q2:
            return f"the surrogate is poor (Q² {q2:.2f})"
        if (q2 := self.q2_under_law[output]) < self._min_q2:
            return f"the surrogate is poor where this law lies (expected Q² {q2:.2f})"
        return ""

    def of_whole_law(self, output: str) -> str:
        """For results that rest on all of the law, as indices do."""
        return join(
            self.of_surrogate(output),
            self.outside > MAX_UNSUPPORTED
            and f"{self.outside:.0%} of the law lies outside the runs' ranges",
            self.near_failed > MAX_UNSUPPORTED and self._failures(),
        )

    def of_tail(self, output: str, probability: float, outside: float) -> str:
        """For a tail or an event of this probability, of which the share `outside` is so."""
        return join(
            self.of_surrogate(output),
            outside > MAX_OUTSIDE and f"{outside:.0%} of its cases lie outside the runs' ranges",
            # A failed run may have been anything, whatever the surrogate says there.
            self.near_failed > MAX_FAILED * min(probability, 1 - probability) and self._failures(),
        )

    def _failures(self) -> str:
        return f"{100 * self.near_failed:.2g}% of the law lies where runs failed"
