"""The small annual maxima that would bend a log-Pearson III law away from the large floods.

On a logarithmic scale a year with next to no flow weighs more than a great flood. Bulletin 17C
finds such years by the multiple Grubbs–Beck test, and counts them only as being low. The test's
p-values are simulated here, where the Bulletin approximates them.

Reference
    Cohn, T. A. and others (2013). A generalized Grubbs-Beck test statistic for detecting multiple
    potentially influential low outliers in flood series. Water Resources Research 49, 5047–5058.
"""

import numpy as np

OUTWARD_LEVEL, INWARD_LEVEL = 0.005, 0.1  # of the sweeps from the median and from the smallest
SAMPLES, MOST_CELLS = 20_000, 4_000_000


def _statistics(ordered: np.ndarray) -> np.ndarray:
    """How far each value of the lower half lies below all larger ones, in their deviations."""
    size, half = ordered.shape[-1], ordered.shape[-1] // 2
    larger = np.arange(size - 1, size - 1 - half, -1)

    def sum_of_larger(values: np.ndarray) -> np.ndarray:
        return values.sum(axis=-1, keepdims=True) - values[..., :half].cumsum(axis=-1)

    mean = sum_of_larger(ordered) / larger
    variance = (sum_of_larger(ordered**2) - larger * mean**2) / (larger - 1)
    return (ordered[..., :half] - mean) / np.sqrt(np.maximum(variance, 1e-12))


def low_flood_threshold(flows: np.ndarray, dry_years: int = 0) -> float | None:
    """The smallest of these positive flows that is no low outlier; None if none is one."""
    ordered = np.r_[np.full(dry_years, flows.min() * 1e-8), np.sort(flows)]
    shape = min(SAMPLES, MOST_CELLS // len(ordered)), len(ordered)
    normal = np.sort(np.random.default_rng(0).standard_normal(shape))
    p_values = (_statistics(normal) <= _statistics(np.log10(ordered))).mean(axis=0)
    outward = max(np.flatnonzero(p_values < OUTWARD_LEVEL) + 1, default=0)
    inward = np.cumprod(p_values < INWARD_LEVEL).sum()
    threshold = ordered[max(outward, inward)]
    return float(threshold) if threshold > flows.min() else None
