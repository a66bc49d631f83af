"""A model form: a prior for some outputs, and the transform to the scale on which they are kriged.

The kriged, or latent, value of an output y is (g(y) − centre) / spread. The function g is the
identity, the logarithm, or a shifted logarithm (Box and Cox 1964), for an output with one long tail
that a plain logarithm does not tame. A shift is an origin and a knee. With d = (y − origin) / knee,

    g(y) = sign(knee) · log d      where d ≥ 1,
    g(y) = sign(knee) · (d − 1)    elsewhere.

So nearer than the knee the transform goes on straight, and the origin is no bound. A negative knee
puts the origin above the values.

An output that rests on a floor y₀ may leave it as a power p of some smooth quantity: the flow over
a weir as the head to the 3/2, or the depth in a hollow as the root of its volume. Then

    g(y) = sign(y − y₀) · |y − y₀|^(1/p)

is that quantity, and is censored at the floor.

References
----------
Box, G. E. P. and Cox, D. R. (1964). An analysis of transformations. Journal of the Royal
    Statistical Society B 26, 211-252.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from overbank.storage import stored
from overbank.surrogates.gp.covariance import Covariance
from overbank.surrogates.gp.regression import Kriging
from overbank.surrogates.runs import Runs

# The least standard deviation of a latent value (a judgement). Where a form is exact, rounding is
# all the error, and kriging does not see it.
ROUNDING = 1e-10


@stored("Form")
@dataclass(frozen=True)
class ModelForm:
    """All that model selection chose for some outputs. Arrays end in an axis over `columns`."""

    columns: list[int]  # its outputs, by their places among all
    covariance: Covariance
    limits: np.ndarray  # (low and high, states, columns); equal where a state has one value
    centre: np.ndarray
    spread: np.ndarray
    logarithmic: bool = False
    censored: bool = False  # a run at a limit only says that the latent value is beyond it
    shift: np.ndarray | None = None  # of a shifted logarithm, in place of the plain one
    onset: float = 1.0  # p
    film: np.ndarray | None = None  # a run at or below this counts as on the lower limit
    uncut: list[int] = field(default_factory=list)  # columns whose values go on past their limits

    @property
    def cut_at(self) -> np.ndarray:
        """The `limits` that the outputs' values keep to."""
        if not self.uncut:
            return self.limits
        return np.where(np.isin(self.columns, self.uncut), [[[-np.inf]], [[np.inf]]], self.limits)

    @property
    def floor(self) -> np.ndarray:
        """y₀, for each column."""
        return self.limits[0].min(axis=0)

    def encode(self, y: np.ndarray) -> np.ndarray:
        """The latent values of `y`."""
        if self.logarithmic:  # a run held out for validation may be zero
            y = np.log(np.maximum(y, np.exp(self.centre - 12 * self.spread)))
        elif self.shift is not None:
            y = shifted_log(y, self.shift)
        elif self.onset != 1:
            y = signed_power(y - self.floor, 1 / self.onset)
        return (y - self.centre) / self.spread

    def slope(self, y: np.ndarray) -> np.ndarray:
        """The derivative of `encode`."""
        if self.shift is not None:
            return shifted_slope(y, self.shift) / self.spread
        if self.onset != 1:  # on the floor itself the slope is 0 or infinite
            root = np.maximum(signed_power(y - self.floor, 1 / self.onset), self.spread / 100)
            return root ** (1 - self.onset) / self.onset / self.spread
        return (1 / y if self.logarithmic else np.ones_like(y)) / self.spread

    def on_scale(
        self,
        runs: Runs,
        logarithmic: bool = False,
        shift: np.ndarray | None = None,
        onset: float = 1.0,
    ) -> "ModelForm":
        """With this transform of the outputs, after which those of `runs` are standardised."""
        y = runs.y[:, self.columns]
        y = np.log(y) if logarithmic else y if shift is None else shifted_log(y, shift)
        y = y if onset == 1 else signed_power(y - self.floor, 1 / onset)
        spread = np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1)
        return replace(
            self,
            centre=y.mean(axis=0),
            spread=spread,
            logarithmic=logarithmic,
            shift=shift,
            onset=onset,
        )

    def untransform(self, values: np.ndarray, place: int | slice = slice(None)) -> np.ndarray:
        """Undo g, for all columns or the one at `place`."""
        if self.onset != 1:
            return self.floor[place] + signed_power(values, self.onset)
        if self.shift is not None:
            return shifted_exp(values, self.shift[:, place])
        return np.exp(np.minimum(values, 300)) if self.logarithmic else values

    def decode(self, latent: np.ndarray) -> np.ndarray:
        """From latent values of (states, points, columns) to the outputs' units, within limits."""
        return self.untransform(latent * self.spread + self.centre).clip(*self.cut_at[:, :, None])

    def inwards(self, latent: np.ndarray) -> np.ndarray:
        """The way from each of these latent values back to the limit that it has passed, if any."""
        return self.encode(replace(self, uncut=[]).decode(latent)) - latent

    def moments(self, latent: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The prediction in the outputs' units, with its standard deviation.

        They are the median, and a quarter of the width that two latent deviations either way span.
        Unlike true moments, these stay moderate on a logarithmic scale.
        """
        sd = np.maximum(sd, ROUNDING)
        width = self.decode(latent + 2 * sd) - self.decode(latent - 2 * sd)
        return self.decode(latent), width / 4

    def sides(self, runs: Runs) -> np.ndarray:
        """-1 where a run sits at its lower limit, +1 at its upper one, else 0."""
        low, high = self.limits[:, runs.states]
        y = runs.y[:, self.columns]
        return (y >= high) * 1.0 - (y <= (low if self.film is None else np.maximum(low, self.film)))

    def informative(self, runs: Runs) -> np.ndarray:
        """The rows outside those states in which these outputs never move."""
        return np.flatnonzero((self.limits[0] < self.limits[1]).any(axis=1)[runs.states])

    def plain(self, runs: Runs) -> Kriging:
        """The kriging of these runs under this form, without regard to censoring."""
        return Kriging(
            self.covariance, runs.unit, self.encode(runs.y[:, self.columns]), runs.states
        )

    def only(self, *places: int) -> "ModelForm":
        """The same form for the outputs at these places of `columns`."""
        each = {
            name: getattr(self, name) for name in ("limits", "centre", "spread", "shift", "film")
        }
        arrays = {name: array[..., places] for name, array in each.items() if array is not None}
        return replace(self, columns=[self.columns[place] for place in places], **arrays)

    @property
    def description(self) -> str:
        """The words in which the report names it."""
        covariance = self.covariance
        shared = [term.kernel for term in covariance.terms if term.state < 0]
        own = [term.kernel for term in covariance.terms if term.state == 0]
        kernels = [*shared, *(f"{kernel} per regime" for kernel in own)]
        if covariance.chaos is not None:
            kernels.insert(0, f"sparse polynomial chaos of {len(covariance.chaos) + 1} terms")
        traits = {
            "linear trend": covariance.linear_trend,
            "warped inputs": covariance.warped,
            "on logarithms": self.logarithmic,
            "on shifted logarithms": self.shift is not None,
            "censored at its bound": self.censored,
            "taking a film for dry": self.film is not None,
            f"rising from it as the power {self.onset:.2g}": self.onset != 1,
            "shared length scales": len(self.columns) > 1,
        }
        return ", ".join([" + ".join(kernels), *(trait for trait, has in traits.items() if has)])


def signed_power(values: np.ndarray, power: float) -> np.ndarray:
    return np.copysign(np.abs(values) ** power, values)


def shifted_log(y: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """g(y). `shift` has two rows, the origin and the knee, with a column for each output."""
    origin, knee = shift
    distance = (y - origin) / knee
    return np.sign(knee) * (np.log(np.maximum(distance, 1)) + np.minimum(distance - 1, 0))


def shifted_exp(values: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The inverse of `shifted_log`."""
    origin, knee = shift
    values = np.sign(knee) * values
    return origin + knee * (np.exp(values.clip(0, 300)) + np.minimum(values, 0))


def shifted_slope(y: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """The derivative of `shifted_log`."""
    origin, knee = shift
    return 1 / np.abs(knee) / np.maximum((y - origin) / knee, 1)
