"""Set the two surrogates side by side at the fine runs, and fit each output's blend.

A fine run is compared with its twin where it has one in the same regime, and otherwise with the
coarse surrogate. If the coarse runs scatter about their trend, that may be detail which the fine
model shares, or noise of the coarse mesh's own. So the trend is tried in place of the twins, and if
it leaves a smaller gap, the noise is kept out of the fine model.
"""

from dataclasses import replace

import numpy as np

from overbank.surrogates.fidelity.blends import BlendFit, Comparison, fit_blend
from overbank.surrogates.fidelity.gaps import FEWEST_TO_CORRECT, Pairs
from overbank.surrogates.fidelity.levels import NO_TWIN, Level
from overbank.surrogates.fidelity.shores import Shore
from overbank.surrogates.fidelity.sources import ITS_OWN, RELEVANCE_POINTS, Source, relevance
from overbank.surrogates.model_form import ModelForm
from overbank.surrogates.pipeline import with_states
from overbank.surrogates.selection.films import THICKEST

# All are judgements.
FINE_FILM = 0.01  # of an output's range: a fine run this near to the coarse floor counts as dry
MOST_NOISE = 0.9  # of the coarse surrogate's squared error, whose trend is never exact
MOST_DEVIATION = 2  # a twin's, in typical errors: that over all regimes may hold a whole jump


def fit_blends(
    fine: Level,
    coarse: Level,
    sources: list[Source],
    twins: np.ndarray,
    states: np.ndarray,
    coarse_states: np.ndarray,
    shores: dict[str, Shore],
) -> list[BlendFit | None]:
    """The blend of each fine output, or None where the coarse runs lack it or do nothing for it.

    `states` and `coarse_states` are the fine model's, at the fine runs and at the coarse ones.
    """
    (alone, source), runs, validation = sources, coarse.training.runs, coarse.fit.validation
    cheap, own = coarse.surrogate, (states, np.arange(len(states)))
    predictor, unit = cheap.ordinary_predictor, cheap.space.unit(fine.x)
    means, sds = source.moments(fine.x)

    wanted, ran_in = source.states[states], with_states(predictor, runs).states
    same_regime = (wanted == ran_in[twins]) | (wanted == ITS_OWN)
    of_place = [shores.get(name, Shore()) for name in cheap.outputs]
    # A dry twin does not say how far below the ground the water stayed.
    is_free = np.transpose([shore.is_free(y) for shore, y in zip(of_place, runs.y.T, strict=True)])
    paired = ((twins != NO_TWIN) & same_regime)[:, None] & is_free[twins]
    values = np.where(paired, runs.y[twins], means[own])
    left_out = means - means[own] + values - paired * validation.errors[twins]
    most = MOST_DEVIATION * np.sqrt(np.mean(validation.errors**2, axis=0))
    deviations = np.where(paired, validation.sds["loo"][twins].clip(0, most), sds[own])

    some = np.arange(min(len(runs), RELEVANCE_POINTS))
    alone_there = alone.moments(coarse.x[some])[0][coarse_states[some], some]
    there = runs.y[some]
    if shores:
        below = source.moments(coarse.x[some])[0][coarse_states[some], some]
        there = np.where(is_free[some], there, below)
    assert fine.surrogate.left_out is not None
    final_errors = fine.surrogate.left_out.simulated - fine.surrogate.left_out.outcomes
    shares = relevance(lambda at: predictor.respond(at)[0], runs.unit)
    # Without declared regimes, the fine runs alone have an answer on every side of a jump.
    unseen = (np.bincount(states, minlength=len(source.states)) == 0) & bool(fine.surrogate.labels)
    noise_shares = _noise_shares(source, runs.unit[some])

    def of_output(column: int, place: int) -> BlendFit | None:
        shore, y = of_place[place], fine.training.runs.y[:, column]
        bounds = fine.training.pipeline.bounds[:, column]
        bounds = np.where(np.isfinite(shore.limits), shore.limits, bounds)
        sides, root = (y >= bounds[1]) * 1.0 - (y <= max(bounds[0], shore.film)), shore.root
        elsewhere = root(there[:, place]), root(alone_there[:, column]), np.zeros(len(some))
        comparison = Comparison(
            Pairs(unit, states, root(values[:, place]), root(y), sides),
            paired[:, place],
            root(left_out[..., place]),
            shore.root_sd(values[:, place], deviations[:, place]),
            shore.root_error(y, -fine.fit.validation.errors[:, column]),
            shore.root_error(y, -final_errors[:, column]),
            Pairs(runs.unit[some], coarse_states[some], *elsewhere),
            root(runs.y[:, place]),
            source.states[:, None] == ran_in,
            shares[:, place],
            root(bounds),
            shore,
            unseen,
        )
        fit = fit_blend(comparison)
        if not noise_shares[place]:
            return fit
        quiet = float(np.sqrt(1 - noise_shares[place]))
        pairs = replace(comparison.pairs, coarse=root(means[own][:, place]))
        smooth = fit_blend(
            replace(comparison, pairs=pairs, coarse_sds=quiet * comparison.coarse_sds)
        )
        # Without twins the two are the same, and nothing shows that the noise is shared.
        if smooth is None or (
            fit and fit.gap_error < smooth.gap_error and comparison.has_twin.any()
        ):
            return fit
        return replace(smooth, blend=replace(smooth.blend, quiet=quiet))

    return [
        of_output(column, cheap.outputs.index(name)) if name in cheap.outputs else None
        for column, name in enumerate(fine.surrogate.outputs)
    ]


def find_shores(fine: Level, coarse: Level) -> dict[str, Shore]:
    """The shore of each output that has one."""
    found, cheap = {}, coarse.surrogate
    for form in (group.form for group in cheap.ordinary_predictor.groups if group.form.censored):
        for place, column in enumerate(form.columns):
            k = fine.surrogate.outputs.index(name := cheap.outputs[column])
            y, bounds = fine.training.runs.y[:, k], fine.training.pipeline.bounds[:, k]
            shore = _shore(form.only(place), coarse.training.runs.y[:, column], y, bounds)
            if shore.exists and shore.is_free(y).sum() >= FEWEST_TO_CORRECT:
                found[name] = shore
    return found


def _shore(form: ModelForm, coarse: np.ndarray, y: np.ndarray, bounds: np.ndarray) -> Shore:
    """The limits that `coarse` runs rest on, if the fine runs `y` or their `bounds` share them."""
    by_state = form.limits[..., 0]
    # A regime that never leaves the limit says nothing of how far below it lies.
    if (by_state != by_state[:, :1]).any():
        return Shore()
    low, high = np.where(np.isin(by_state[:, 0], coarse), by_state[:, 0], Shore().limits)
    if high not in (np.inf, bounds[1], y.max()):
        return Shore()
    if low == -np.inf:
        return Shore(np.array([low, high]))
    # Either model may leave a film. The floor is then what the fine one typically leaves.
    film = float(max(low + FINE_FILM * np.ptp(y), low if form.film is None else form.film[0]))
    dry = y[y <= film] if y.min() <= film else bounds[:1]
    if abs(dry.min() - low) > THICKEST * np.ptp(y):
        return Shore()
    return Shore(np.array([np.quantile(dry, 0.5, method="lower"), high]), form.onset, film)


def without_own_noise(source: Source, names: list[str]) -> Source:
    """The source, with no noise in these outputs."""
    surrogate, predictor = source.surrogate, source.surrogate.ordinary_predictor
    groups = []
    for group in predictor.groups:
        kept = [surrogate.outputs[column] not in names for column in group.form.columns]
        noises = [noise.times(keep) for noise, keep in zip(group.noises, kept, strict=False)]
        groups.append(replace(group, noises=noises))
    return replace(
        source, surrogate=replace(surrogate, predictor=replace(predictor, groups=groups))
    )


def _noise_shares(source: Source, unit: np.ndarray) -> np.ndarray:
    """For each coarse output, the share of its squared error that is drawn as noise."""
    predictor = source.surrogate.ordinary_predictor
    shares = np.zeros(len(source.surrogate.outputs))
    for group in (group for group in predictor.groups if group.noises):
        noise = group.noise(unit, group.kriging.means(unit)) ** 2
        whole = group.kriging.variances(unit)[:, :, None] * group.deviations**2
        shares[group.form.columns] = np.median(noise / (whole + 1e-300), axis=(0, 1))
    return shares.clip(0, MOST_NOISE)
