"""Test functions for surrogates, each on the unit box."""

import numpy as np


def ishigami(u):
    a, b, c = (np.pi * (2 * u - 1)).T
    return np.sin(a) + 7 * np.sin(b) ** 2 + 0.1 * c**4 * np.sin(a)


def borehole(u):
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    rw, r, tu, hu, tl, hl, length, kw = (low + (high - low) * u).T
    log = np.log(r / rw)
    return 2 * np.pi * tu * (hu - hl) / (log * (1 + 2 * length * tu / (log * rw**2 * kw) + tu / tl))


def welch(u):
    """The 20-input screening function of Welch et al. (1992)."""
    x = dict(enumerate((u - 0.5).T, start=1))
    slopes = {2: 0.05, 3: 0.08, 5: 1, 6: -0.03, 7: 0.03, 9: -0.09, 10: -0.01, 11: -0.07}
    slopes |= {14: -0.04, 15: 0.06, 17: -0.01, 18: -0.03, 19: -5}
    curved = 5 * x[12] / (1 + x[1]) + 5 * (x[4] - x[20]) ** 2 + 40 * x[19] ** 3 + 0.25 * x[13] ** 2
    return curved + sum(slope * x[i] for i, slope in slopes.items())


def levee_fails(u):
    return u[:, 0] + 0.4 * u[:, 1] ** 2 - 0.6 * u[:, 2] > 0.35


def levee(u):
    """A depth that jumps where the load passes the strength, across a curved, oblique edge."""
    seepage = u[:, 0] * (1 + u[:, 3]) + 0.3 * np.sin(3 * u[:, 1])
    return seepage + levee_fails(u) * (1 + u[:, 4] * u[:, 0])
