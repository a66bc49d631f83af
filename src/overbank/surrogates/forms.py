"""Choose each output's form of kriging by its leave-one-out error."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from overbank.surrogates.censoring import maximise_censored
from overbank.surrogates.covariance import EVERY_STATE, Covariance, Term
from overbank.surrogates.likelihood import maximise
from overbank.surrogates.parts import Conditioned, Form
from overbank.surrogates.runs import REFINE_RUNS, SEARCH_RUNS, Runs, spread_over
from overbank.surrogates.space import evening_warp, is_grid

ADDITIVE, GAUSSIAN, SMOOTH, ROUGH = "additive", "Gaussian", "Matérn 5/2", "Matérn 3/2"
ALIKE = 0.9  # outputs this correlated start with shared length scales
# The error of a form that costs more, or risks more, must be under these shares of the best yet.
LOGARITHM_GAIN, OWN_SCALES_GAIN = 0.9, 0.75
OPTIMISM = 0.5  # in log-error, per fitted number and run
STUCK_RUNS = 8  # this many runs at the same extreme value show a bound that nobody declared


@dataclass(frozen=True)
class Candidate:
    shared: tuple[str, ...]  # kernels across the regimes
    own: tuple[str, ...]  # kernels within each
    warped: bool
    linear_trend: bool = False
    nugget: float = 1e-5

    def prior(self, size: int, counts: np.ndarray) -> Covariance:
        """The first kernel is for the broad shape, and later ones for the detail."""
        detail = 0.5 if ADDITIVE in self.shared else 0.1
        terms = []
        for rank, kernel in enumerate(self.shared + self.own):
            rates = np.full(size, 3 if kernel == ADDITIVE else 2 / size**0.5, float)
            states = [EVERY_STATE] if rank < len(self.shared) else range(len(counts))
            terms += [Term(kernel, rates, detail**rank, state) for state in states]
        shifted = tuple(int(state) for state in np.flatnonzero(counts > 2)[1:])
        nuggets = np.full(len(counts), self.nugget)
        return Covariance(terms, np.zeros(size), nuggets, self.linear_trend, shifted)


PLAIN = Candidate(("tensor Matérn 5/2",), (), warped=False, linear_trend=True)
GRID = Candidate((GAUSSIAN,), (SMOOTH,), warped=False, linear_trend=True)
CANDIDATES = [
    Candidate((GAUSSIAN,), (SMOOTH,), warped=True),
    Candidate((ADDITIVE,), (GAUSSIAN,), warped=True),
    Candidate((ADDITIVE,), (SMOOTH,), warped=False),
    Candidate((), (ROUGH,), warped=False, linear_trend=True, nugget=0.1),
]
REGIME_CANDIDATES = [
    Candidate((), (SMOOTH,), warped=True),
    Candidate((GAUSSIAN,), (SMOOTH,), warped=True),
    Candidate((SMOOTH,), (ROUGH,), warped=True),
    Candidate((ADDITIVE, GAUSSIAN), (), warped=True),
]


@dataclass(frozen=True)
class Trial:
    form: Form
    prior: Covariance
    errors: np.ndarray  # per column

    @property
    def score(self) -> float:
        return float(np.exp(np.log(self.errors).mean()))


def plain_forms(runs: Runs, limits: np.ndarray) -> list[Form]:
    """One model per output, as DiceKriging fits it with a linear trend."""
    runs = runs.take(np.arange(min(len(runs), REFINE_RUNS)))
    forms = [_start(runs, [column], limits, PLAIN) for column in _moving(runs)]
    return [_fit(form, form.covariance, runs, warped=False) for form in forms]


def choose_forms(runs: Runs, limits: np.ndarray) -> list[Form]:
    """A form for every output that moves within some state."""
    columns = [c for c in _moving(runs) if (limits[0, :, c] < limits[1, :, c])[runs.states].any()]
    few = runs.take(spread_over(runs.states, SEARCH_RUNS))
    most_groups = 24 if len(runs) <= SEARCH_RUNS else 6
    trials = []
    for group in _alike(few.y, columns, most_groups):
        best = _search(few, group, limits)
        affordable = len(group) > 1 and len(columns) <= most_groups
        trials += _split(best, few, limits) if affordable else [best]
    if len(few) == len(runs):
        return [trial.form for trial in trials]
    more = runs.take(spread_over(runs.states, REFINE_RUNS))
    return [_fit(t.form, t.prior, more, t.form.covariance.warped, steps=20) for t in trials]


def find_limits(runs: Runs, bounds: np.ndarray, state_count: int) -> np.ndarray:
    """The declared bounds per state, tightened to any extreme value that many runs sit at."""
    limits = np.repeat(bounds[:, None], state_count, axis=1)
    for state, column in itertools.product(np.unique(runs.states), range(runs.y.shape[1])):
        values, ties = np.unique(runs.y[runs.states == state, column], return_counts=True)
        usual = ties[1:-1].mean() if len(ties) > 2 else 1  # rounded values tie everywhere
        for end in (0, -1):
            if ties[end] >= max(STUCK_RUNS, 4 * usual):
                limits[end, state, column] = values[end].clip(*bounds[:, column])
    return limits


def _moving(runs: Runs) -> list[int]:
    return np.flatnonzero(np.ptp(runs.y, axis=0) > 0).tolist()


def _alike(y: np.ndarray, columns: list[int], most: int) -> list[list[int]]:
    if len(columns) < 2:
        return [columns] * len(columns)
    with np.errstate(invalid="ignore"):
        correlation = np.nan_to_num(np.corrcoef(y[:, columns].T))
    tree = linkage(1 - np.abs(correlation[np.triu_indices(len(columns), 1)]), "average")
    groups = fcluster(tree, 1 - ALIKE, "distance")
    if groups.max() > most:
        groups = fcluster(tree, most, "maxclust")
    return [np.array(columns)[groups == group].tolist() for group in np.unique(groups)]


def _start(
    runs: Runs, columns: list[int], limits: np.ndarray, candidate: Candidate, log: bool = False
) -> Form:
    y = np.log(runs.y[:, columns]) if log else runs.y[:, columns]
    limits = limits[..., columns]
    counts = np.bincount(runs.states, minlength=limits.shape[1])
    counts[(limits[0] == limits[1]).all(axis=1)] = 0
    size = runs.unit.shape[1]
    if counts.sum() < 2 * size + 4:
        candidate = replace(candidate, linear_trend=False)
    if len(counts) == 1:
        candidate = replace(candidate, shared=candidate.shared + candidate.own, own=())
    spread = np.where(np.ptp(y, axis=0) > 0, y.std(axis=0), 1)
    prior = candidate.prior(size, counts)
    if candidate.warped:
        prior = replace(prior, warp=evening_warp(runs.unit))
    return Form(columns, prior, limits, y.mean(axis=0), spread, log)


def _fit(form: Form, prior: Covariance, runs: Runs, warped: bool, steps: int = 60) -> Form:
    runs = runs.take(form.informative(runs))
    if not form.censored:
        return replace(form, covariance=maximise(form.plain(runs), prior, warped, steps))
    # Censoring differs between outputs: the middle one of those that have any speaks for all.
    stuck = np.abs(form.sides(runs)).sum(axis=0)
    ranked = np.argsort(stuck)[np.sum(stuck == 0) :]
    lead = form.only(ranked[len(ranked) // 2] if len(ranked) else 0)
    covariance = maximise_censored(
        lead.plain(runs), lead.sides(runs)[:, 0], prior, warped, steps // 5
    )
    return replace(form, covariance=covariance)


def _try(form: Form, prior: Covariance, runs: Runs, warped: bool, steps: int = 60) -> Trial:
    form = _fit(form, prior, runs, warped, steps)
    rows = np.arange(len(runs))
    predicted = form.decode(Conditioned(form, runs).leave_one_out(rows)[0])[runs.states, rows]
    errors = np.sqrt(np.mean((predicted - runs.y[:, form.columns]) ** 2, axis=0))
    errors += 1e-7 * runs.y[:, form.columns].std(axis=0) + 1e-300
    # The length scales were fitted to these same runs, which flatters a form that has many.
    fitted = (len(prior.terms) + warped) * len(prior.warp)
    return Trial(form, prior, errors * np.exp(min(OPTIMISM * fitted / len(runs), 20)))


def _search(runs: Runs, columns: list[int], limits: np.ndarray) -> Trial:
    def attempt(candidate: Candidate, log: bool = False) -> Trial:
        form = _start(runs, columns, limits, candidate, log)
        return _try(form, form.covariance, runs, candidate.warped)

    candidates = CANDIDATES if limits.shape[1] == 1 else REGIME_CANDIDATES
    if is_grid(runs.unit):
        # Runs left out of a grid cannot show which form is right between its lines.
        candidates = [GRID]
    trials = {candidate: attempt(candidate) for candidate in candidates}
    winner = min(trials, key=lambda candidate: trials[candidate].score)
    best, y = trials[winner], runs.y[:, columns]
    used = runs.take(best.form.informative(runs))
    if np.abs(best.form.sides(used)).sum(axis=0).max() >= max(3, 0.02 * len(used)):
        # A rough form may have won only for the kink at the bound, which censoring takes away.
        form = _start(runs, columns, limits, winner if limits.shape[1] > 1 else CANDIDATES[0])
        censored = _try(replace(form, censored=True), form.covariance, runs, warped=True)
        return min(best, censored, key=lambda trial: trial.score)
    if y.min() > 0 and (y.max(axis=0) > 5 * y.min(axis=0)).all():
        logarithmic = attempt(replace(winner, linear_trend=False), log=True)
        if logarithmic.score < LOGARITHM_GAIN * best.score:
            return logarithmic
    return best


def _split(shared: Trial, runs: Runs, limits: np.ndarray) -> list[Trial]:
    """Give length scales of its own to each output that is clearly better for them."""
    form, trials, kept = shared.form, [], []
    for place, error in enumerate(shared.errors):
        own = _try(form.only(place), shared.prior, runs, form.covariance.warped, steps=15)
        if own.score < OWN_SCALES_GAIN * error:
            trials.append(_search(runs, own.form.columns, limits))
        else:
            kept.append(place)
    return [*trials, replace(shared, form=form.only(*kept))] if kept else trials
