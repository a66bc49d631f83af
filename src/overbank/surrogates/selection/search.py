"""Choose the form of each output.

    1. Group the outputs that are strongly correlated.
    2. For each group, fit each candidate prior, and keep the one with the most evidence.
    3. If many runs sit at a bound, try censoring, and other ways to leave it. Otherwise try other
       scales for the outputs, and then a polynomial chaos. Last, try a film as a bound.
    4. Search again, by itself, for any output that is clearly better with its own length scales.

The candidates and the constants here are judgements, which benchmarks/surrogate_functions.py and
benchmarks/surrogate_cases.py put to the test. The plain form is that of Roustant et al. (2012).

References
----------
Roustant, O., Ginsbourger, D. and Deville, Y. (2012). DiceKriging, DiceOptim: two R packages for the
    analysis of computer experiments by kriging-based metamodeling and optimization. Journal of
    Statistical Software 51(1).
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from overbank.surrogates.atoms import LEAST_TIES, STANDS_OUT
from overbank.surrogates.gp.covariance import EVERY_STATE, Covariance, Term
from overbank.surrogates.model_form import ModelForm
from overbank.surrogates.runs import REFINE_RUNS, SEARCH_RUNS, Runs
from overbank.surrogates.selection import films
from overbank.surrogates.selection.chaos import challenge_with_chaos
from overbank.surrogates.selection.onsets import with_onset
from overbank.surrogates.selection.output_scales import rescale
from overbank.surrogates.selection.trials import FormTrial, fit_form
from overbank.surrogates.space import centring_warp, is_grid
from overbank.surrogates.subsets import stratified_subset

ADDITIVE, GAUSSIAN, SMOOTH, ROUGH = "additive", "Gaussian", "Matérn 5/2", "Matérn 3/2"
ALIKE = 0.9  # outputs this correlated start with shared length scales
OWN_SCALES_GAIN = 0.75  # they cost more, so their error must be under this share of the shared one
# A fit that starts with no nugget threads through noise and stays there, so some start with this.
NOISE = 0.05
# The evidence charges a form about this much for pinning its nugget down, and nothing for leaving
# it at zero. Noise is no less likely than none, and the safer mistake, so that is given back.
NOISE_HEAD_START = 2.0
# This many runs at the same extreme value show a bound that nobody declared. Fewer do if no other
# two runs share a value.
STUCK_RUNS = 8
CENSORED_RUNS, CENSORED_SHARE = 3, 0.02  # censoring is tried if this many runs sit at a bound
MOST_GROUPS, FEW_GROUPS = 24, 6  # the second holds beyond SEARCH_RUNS runs, and for a quick search
REFINE_STEPS, SPLIT_STEPS = 20, 15  # of a search that starts from a covariance already fitted


@dataclass(frozen=True)
class Candidate:
    """A family of priors, which `prior` fills in for a given table of runs."""

    shared: tuple[str, ...]  # kernels across the regimes
    own: tuple[str, ...]  # kernels within each
    warped: bool
    linear_trend: bool = False
    nugget: float = 1e-5

    def prior(self, size: int, counts: np.ndarray) -> Covariance:
        """The centre of the prior, for `size` inputs and `counts` runs in each state.

        The first kernel is for the broad shape, and each later one, for the detail, has a smaller
        variance. Length scales start at half the box's diagonal, or at a third of a range for the
        additive kernel. A state with three runs or more gets its own level.
        """
        detail = 0.5 if ADDITIVE in self.shared else 0.1
        terms = []
        for rank, kernel in enumerate(self.shared + self.own):
            inverse_lengths = np.full(size, 3 if kernel == ADDITIVE else 2 / size**0.5, float)
            states = [EVERY_STATE] if rank < len(self.shared) else range(len(counts))
            terms += [Term(kernel, inverse_lengths, detail**rank, state) for state in states]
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
NOISY_CANDIDATES = [
    Candidate((ADDITIVE,), (GAUSSIAN,), warped=False, nugget=NOISE),
    Candidate((), (GAUSSIAN,), warped=False, nugget=NOISE),
]
REGIME_CANDIDATES = [
    Candidate((), (SMOOTH,), warped=True),
    Candidate((GAUSSIAN,), (SMOOTH,), warped=True),
    Candidate((SMOOTH,), (ROUGH,), warped=True),
    Candidate((ADDITIVE, GAUSSIAN), (), warped=True),
]


@dataclass(frozen=True)
class Menu:
    """What a search tries. One that is not `thorough` leaves out the chaos and step 4."""

    smooth: Sequence[Candidate]
    noisy: Sequence[Candidate]
    by_regime: Sequence[Candidate]
    thorough: bool = True


FULL_MENU = Menu(CANDIDATES, NOISY_CANDIDATES, REGIME_CANDIDATES)
# To place a round takes only the broad shape and its error, and must be quick with many outputs.
QUICK_MENU = Menu(CANDIDATES[:2] + CANDIDATES[3:], [], REGIME_CANDIDATES[:2], thorough=False)
# Pieces were found for being very smooth. Other outputs may be smooth across them.
PIECE_CANDIDATES = [Candidate((), (GAUSSIAN,), warped=False), REGIME_CANDIDATES[1]]


def plain_forms(runs: Runs, limits: np.ndarray) -> list[ModelForm]:
    """One model per output, as DiceKriging fits it with a linear trend."""
    runs = runs.take(np.arange(min(len(runs), REFINE_RUNS)))
    forms = [_start(runs, [column], limits, PLAIN) for column in _moving(runs)]
    return [fit_form(form, form.covariance, runs, warped=False) for form in forms]


def choose_forms(runs: Runs, limits: np.ndarray, menu: Menu = FULL_MENU) -> list[ModelForm]:
    """A form for every output that moves within some state."""
    columns = [c for c in _moving(runs) if (limits[0, :, c] < limits[1, :, c])[runs.states].any()]
    few = runs.take(stratified_subset(runs.states, SEARCH_RUNS))
    most_groups = MOST_GROUPS if menu.thorough and len(runs) <= SEARCH_RUNS else FEW_GROUPS
    trials = []
    for group in _correlated_groups(few.y, columns, most_groups):
        best = _search(few, group, limits, menu)
        affordable = menu.thorough and len(group) > 1 and len(columns) <= most_groups
        trials += _split(best, few, limits, menu) if affordable else [best]
    if len(few) == len(runs):
        return [trial.form for trial in trials]
    more = runs.take(stratified_subset(runs.states, REFINE_RUNS))
    return [fit_form(t.form, t.prior, more, t.form.covariance.warped, REFINE_STEPS) for t in trials]


def find_limits(runs: Runs, bounds: np.ndarray, state_count: int) -> np.ndarray:
    """The declared bounds per state, tightened to any extreme value that many runs sit at."""
    limits = np.repeat(bounds[:, None], state_count, axis=1)
    for state, column in itertools.product(np.unique(runs.states), range(runs.y.shape[1])):
        values, ties = np.unique(runs.y[runs.states == state, column], return_counts=True)
        usual = ties[1:-1].mean() if len(ties) > 2 else 1  # rounded values tie everywhere
        is_unrounded = usual == 1 and len(ties) > LEAST_TIES + 2
        for end in (0, -1):
            if ties[end] >= (LEAST_TIES if is_unrounded else max(STUCK_RUNS, STANDS_OUT * usual)):
                limits[end, state, column] = values[end].clip(*bounds[:, column])
    return limits


def _moving(runs: Runs) -> list[int]:
    """The outputs that are not constant."""
    return np.flatnonzero(np.ptp(runs.y, axis=0) > 0).tolist()


def _correlated_groups(y: np.ndarray, columns: list[int], most: int) -> list[list[int]]:
    """Step 1: at most `most` groups of `columns`, by average linkage on 1 − |correlation|."""
    if len(columns) < 2:
        return [columns] * len(columns)
    with np.errstate(invalid="ignore"):
        correlation = np.nan_to_num(np.corrcoef(y[:, columns].T))
    tree = linkage(1 - np.abs(correlation[np.triu_indices(len(columns), 1)]), "average")
    groups = fcluster(tree, 1 - ALIKE, "distance")
    if groups.max() > most:
        groups = fcluster(tree, most, "maxclust")
    return [np.array(columns)[groups == group].tolist() for group in np.unique(groups)]


def _start(runs: Runs, columns: list[int], limits: np.ndarray, candidate: Candidate) -> ModelForm:
    """The form from which a fit of this candidate starts, simplified if the runs are too few."""
    limits = limits[..., columns]
    counts = np.bincount(runs.states, minlength=limits.shape[1])
    counts[(limits[0] == limits[1]).all(axis=1)] = 0
    size = runs.unit.shape[1]
    if counts.sum() < 2 * size + 4:
        candidate = replace(candidate, linear_trend=False)
    if len(counts) == 1:
        candidate = replace(candidate, shared=candidate.shared + candidate.own, own=())
    prior = candidate.prior(size, counts)
    if candidate.warped:
        prior = replace(prior, warp=centring_warp(runs.unit))
    unscaled = ModelForm(columns, prior, limits, np.zeros(len(columns)), np.ones(len(columns)))
    return unscaled.on_scale(runs)


def _search(runs: Runs, columns: list[int], limits: np.ndarray, menu: Menu) -> FormTrial:
    """Steps 2 and 3, for one group of outputs."""
    winner, best = _likeliest_candidate(runs, columns, limits, menu)
    best = _on_best_scale(winner, best, limits, menu)
    smooth = CANDIDATES[0] if limits.shape[1] == 1 else winner
    if best.exact or not (form := films.under_film(_start(runs, columns, limits, smooth), runs)):
        return best
    censored = FormTrial.of(form, form.covariance, runs, warped=True)
    censored = with_onset(censored, censored)
    return censored if censored.score < films.CLEAR_GAIN * best.score else best


def _on_best_scale(winner: Candidate, best: FormTrial, limits: np.ndarray, menu: Menu) -> FormTrial:
    """`best`, which is the trial of the `winner`, or whatever step 3 finds better."""
    runs, columns = best.runs, best.form.columns
    one_state = limits.shape[1] == 1
    at_a_bound = np.abs(best.form.sides(best.used)).sum(axis=0).max()
    if at_a_bound >= max(CENSORED_RUNS, CENSORED_SHARE * len(best.used)):
        # A rough form may have won only for the kink at the bound, which censoring takes away.
        smooth = CANDIDATES[0] if one_state and winner not in NOISY_CANDIDATES else winner
        form = replace(_start(runs, columns, limits, smooth), censored=True)
        censored = FormTrial.of(form, form.covariance, runs, warped=True)
        return with_onset(censored, min(best, censored, key=lambda trial: trial.score))
    if (rescaled := rescale(best)) is not best:
        # On that scale another form may be the likeliest.
        best = _likeliest_candidate(runs, columns, limits, menu, {winner: rescaled})[1]
    # Polynomials follow neither jumps nor grids, and cannot gain on many runs or on an exact fit.
    suits_chaos = one_state and not is_grid(runs.unit) and len(runs) < SEARCH_RUNS
    if menu.thorough and suits_chaos and not best.exact:
        return challenge_with_chaos(best)
    return best


def _likeliest_candidate(
    runs: Runs,
    columns: list[int],
    limits: np.ndarray,
    menu: Menu,
    tried: dict[Candidate, FormTrial] | None = None,
) -> tuple[Candidate, FormTrial]:
    """Step 2: the candidate with the most evidence, on the output scale of any already `tried`."""
    trials = dict(tried or {})

    def attempt(candidate: Candidate) -> FormTrial:
        if candidate not in trials:
            form = _start(runs, columns, limits, candidate)
            if trials:
                form = replace(next(iter(trials.values())).form, covariance=form.covariance)
            trials[candidate] = FormTrial.of(form, form.covariance, runs, candidate.warped)
        return trials[candidate]

    candidates, noisy = menu.smooth, menu.noisy
    if is_grid(runs.unit):
        # Runs left out of a grid cannot show which form is right between its lines.
        candidates, noisy = [GRID], [replace(GRID, nugget=NOISE)]
    elif limits.shape[1] > 1:
        candidates, noisy = menu.by_regime, menu.noisy[:1]
    head_starts = dict.fromkeys(candidates, 0.0)
    if not any(attempt(candidate).exact for candidate in candidates):
        head_starts |= dict.fromkeys(noisy, NOISE_HEAD_START)
    winner = max(head_starts, key=lambda c: attempt(c).evidence + head_starts[c])
    return winner, trials[winner]


def _split(shared: FormTrial, runs: Runs, limits: np.ndarray, menu: Menu) -> list[FormTrial]:
    """Step 4: give length scales of its own to each output that is clearly better for them."""
    form, trials, kept = shared.form, [], []
    for place, error in enumerate(shared.errors):
        own = FormTrial.of(
            form.only(place), shared.prior, runs, form.covariance.warped, SPLIT_STEPS
        )
        if own.score < OWN_SCALES_GAIN * error:
            trials.append(_search(runs, own.form.columns, limits, menu))
        else:
            kept.append(place)
    return [*trials, replace(shared, form=form.only(*kept))] if kept else trials
