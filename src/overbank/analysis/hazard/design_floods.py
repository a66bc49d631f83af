"""The design flood: the likeliest inputs that give a return level.

Many floods give the same level z. Among them this finds the point of highest density,

    u* = argmax p(u)   such that   y(u) = z,

where u are the inputs' normal scores, so that the answer does not depend on units or scales. With
independent or normally dependent inputs it is the design point of Hasofer and Lind (1974).

OpenTURNS finds that point from gradients, which a breach or a choice does not have. So here the
search starts from the sample's floods near the level. They are split into groups that lie far
apart, such as a short high flood and a long one that breaches. Each group's best point is then
improved by trying directions around it, each followed to where it meets the level.

Reference
    Hasofer, A. M. and Lind, N. C. (1974). Exact and invariant second-moment code format. Journal of
        the Engineering Mechanics Division 100, 111–121.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import fclusterdata

from overbank.analysis.hazard.curve import curve_proposal, signs_of
from overbank.analysis.hazard.levels import exceedance
from overbank.analysis.hazard.proposal import fitted_to
from overbank.config.study import Study
from overbank.laws.joint import JointLaw
from overbank.laws.plausible import PlausibleLaws
from overbank.surrogates.protocol import SurrogateModel

# The values below are judgements.
ROWS = 2**15
NEAR = 2.0  # floods up to this many times rarer or commoner than the level count as near it
CELLS = 8  # into which those floods are cut, before neighbours are joined again
APART = 2.0  # in normal scores, between floods that are quite different
LEAST_SHARE = 0.1  # of the floods near the level, for a group to be reported
ROUNDS, TRIALS, BISECTIONS = 7, 16, 11
REACH = 0.35  # along a direction, the level is sought this far either way, as a share
TOLERANCE = 0.02  # the miss of the level that is allowed, as a share of the near floods' range
SEARCHES_AT_A_TIME = 64
SURE = 4  # the power of a regime's probability, which keeps a flood off the brink of a breach


@dataclass
class _Search:
    """For one group of floods near one level."""

    output: str
    period: float
    level: float
    share: float
    tolerance: float
    start: np.ndarray  # (2, inputs): the group's mean, and its flood that is nearest to the level


def design_floods(study: Study, surrogate: SurrogateModel, hazard: pd.DataFrame) -> pd.DataFrame:
    """For the levels of `hazard`, a table like hazard.csv, under the dependent law."""
    law, rng = JointLaw(study), np.random.default_rng([study.seed, 6])
    noise, weights = curve_proposal(study, surrogate, PlausibleLaws(study, central=law)).sample(
        ROWS, rng
    )
    z, allowed = law.weighted_scores(noise, rng)
    z, weights = z[allowed > 0], weights[allowed > 0]
    values, regime = surrogate.respond(law.values(z))
    is_choice = np.array([bool(study.inputs[name].values) for name in law.names])
    levels, searches = hazard[hazard["law"] == "dependent"], []
    for k, sign in enumerate(signs_of(study, surrogate)):
        output, column = surrogate.outputs[k], values[:, k]
        rarity = exceedance(sign * column[:, None], weights)[:, 0]
        own = levels.loc[levels["output"] == output, ["return_period", "value"]]
        for period, level in own.to_numpy():
            miss = abs(column - level)
            near = abs(np.log(rarity / rarity[miss.argmin()])) < np.log(NEAR)
            tolerance = max(TOLERANCE * np.ptp(column[near]), 1e-9 * abs(level))
            mass = weights[near] / weights[near].sum()
            for group in _groups(np.where(is_choice, 0, z[near]), regime[near], mass, rng):
                nearest = z[near][group][miss[near][group].argmin()]
                mean = np.where(is_choice, nearest, np.average(z[near][group], 0, mass[group]))
                start = np.array([mean, nearest])
                searches.append(_Search(output, period, level, mass[group].sum(), tolerance, start))
    found = [
        _improve(searches[start : start + SEARCHES_AT_A_TIME], surrogate, law, is_choice, rng)
        for start in range(0, len(searches), SEARCHES_AT_A_TIME)
    ]
    return _table(study, surrogate, law, searches, np.vstack(found), is_choice)


def _groups(
    z: np.ndarray, regime: np.ndarray, mass: np.ndarray, rng: np.random.Generator
) -> list[np.ndarray]:
    """Masks of the points in each group that is large enough, the largest first."""
    groups = []
    for inside in (regime == each for each in np.unique(regime)):
        joined = np.zeros(len(z), int)
        if len(np.unique(z[inside], axis=0)) > CELLS:
            centres = fitted_to(z[inside], mass[inside], CELLS, rng).centres
            cell = ((z[:, None] - centres) ** 2).sum(axis=2).argmin(axis=1)
            if len(centres) > 1:
                joined = fclusterdata(centres, APART, "distance")[cell]
        groups += [inside & (joined == each) for each in np.unique(joined[inside])]
    groups.sort(key=lambda group: -mass[group].sum())
    return groups[:1] + [group for group in groups[1:] if mass[group].sum() >= LEAST_SHARE]


def _improve(
    searches: list[_Search],
    surrogate: SurrogateModel,
    law: JointLaw,
    is_choice: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """The scores of each search's best flood. All go forward together, to share calls."""
    surrogate = surrogate.only({search.output for search in searches})
    columns = np.array([surrogate.outputs.index(search.output) for search in searches])
    levels, tolerances = np.array([[search.level, search.tolerance] for search in searches]).T
    each, size = np.arange(len(searches)), len(law.names)

    def miss(z: np.ndarray) -> np.ndarray:
        values = surrogate.respond(law.values(z.reshape(-1, size)))[0]
        return values.reshape(*z.shape[:2], -1)[each, :, columns] - levels[:, None]

    def onto_level(z: np.ndarray) -> np.ndarray:
        """By bisection on the line from the median flood; a line that misses the level stays."""

        def at(stretch: np.ndarray) -> np.ndarray:
            return np.where(is_choice, z, z * stretch[..., None])

        inner, outer = np.full((2, *z.shape[:2]), [[[1 - REACH]], [[1 + REACH]]])
        side = np.sign(miss(at(inner)))
        meets = side * miss(at(outer)) <= 0
        for _ in range(BISECTIONS):
            middle = (inner + outer) / 2
            short = side * miss(at(middle)) > 0
            inner, outer = np.where(short, middle, inner), np.where(short, outer, middle)
        return at(np.where(meets, outer, 1))

    def ranked(z: np.ndarray) -> np.ndarray:
        """The likeliest first, of those on the level; then the others, by how near they come."""
        scores = z.reshape(-1, size)
        x = law.values(scores)
        sure = SURE * np.log(surrogate.regime_probabilities(x).max(axis=1))
        density = (law.score_logpdf(scores, x) + sure).reshape(z.shape[:2])
        excess = np.maximum(abs(miss(z)) - tolerances[:, None], 0)
        return z[each[:, None], np.lexsort([-density, excess, np.isneginf(density)])]

    starts = np.array([search.start for search in searches])
    # The median flood is the answer where the level is that of dry ground.
    z = ranked(np.hstack([starts, onto_level(starts), np.where(is_choice, starts, 0)]))
    centre = z[:, :1]
    for step in 0.4 * 0.65 ** np.arange(ROUNDS):
        spread = np.where(is_choice, 1, step / max(1, np.sqrt(size / 4)))
        moves = spread * rng.standard_normal((len(searches), TRIALS // 2, size))
        moves *= ~is_choice | (rng.random(moves.shape) < 1 / (1 + is_choice.sum()))
        trials = np.hstack([centre, centre + moves, centre - moves])
        z = ranked(np.hstack([z[:, :1], onto_level(trials)]))
        centre = np.where(is_choice, z[:, :1], z[:, : TRIALS // 4].mean(axis=1, keepdims=True))
    return z[:, 0]


def _table(
    study: Study,
    surrogate: SurrogateModel,
    law: JointLaw,
    searches: list[_Search],
    z: np.ndarray,
    is_choice: np.ndarray,
) -> pd.DataFrame:
    x = law.values(z)
    regime = surrogate.respond(x)[1]
    shares = np.array([search.share for search in searches])
    kept: dict[tuple[str, float], list[int]] = {}
    for i, search in enumerate(searches):
        others = kept.setdefault((search.output, search.period), [])
        # Two groups may have climbed to the same flood.
        close = [j for j in others if np.linalg.norm((z[i] - z[j])[~is_choice]) < APART]
        if same := [j for j in close if regime[j] == regime[i]]:
            shares[same[0]] += shares[i]
        else:
            others.append(i)
    rows = []
    for (output, period), floods in kept.items():
        for number, i in enumerate(sorted(floods, key=lambda i: -shares[i]), 1):
            inputs = {}
            for name in study.varying_as_written:
                value, labels = x[i, law.names.index(name)], study.inputs[name].values
                inputs[name] = labels[round(value)] if labels else float(f"{value:.6g}")
            about = {"output": output, "return_period": period, "flood": number}
            rows.append(about | inputs | {"aimed": searches[i].level, "share": shares[i]})
    return pd.DataFrame(rows)
