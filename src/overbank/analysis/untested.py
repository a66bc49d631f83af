"""The caution for a level that rests on a bound which the runs suggest, but cannot prove."""

import numpy as np

from overbank.analysis.support import never_seen_bound
from overbank.config.study import Study


def at_untested_bound(study: Study, output: str, y: np.ndarray, p: float, value: float) -> str:
    """A pool that held its level in every high run may still rise in a flood that none reached."""
    spec = study.outputs[output]
    key, declared, extreme = ("max", spec.max, y.max()) if p > 0.5 else ("min", spec.min, y.min())
    bound = never_seen_bound(len(y), study.analysis.interval)
    # Zero is the floor of depths, flows and counts, whether or not it is declared.
    known = extreme == declared or (key == "min" and extreme == 0) or not np.ptp(y)
    if known or value != extreme or min(p, 1 - p) >= bound:
        return ""
    return (
        f"no run passed {extreme:.6g}, but up to {100 * bound:.2g}% of the law may; if it cannot, "
        f"declare that as the output's `{key}`"
    )
