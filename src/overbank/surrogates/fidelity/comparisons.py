"""Set the two surrogates side by side at the fine runs, and fit each output's blend.

A fine run is compared with its twin where it has one in the same regime, and otherwise with the
coarse surrogate. If the coarse runs scatter about their trend, that may be detail which the fine
model shares, or noise of the coarse mesh's own. So the trend is tried in place of the twins, and if
it leaves a smaller gap, the noise is kept out of the fine model.
"""

from dataclasses import replace

import numpy as np

from overbank.surrogates.fidelity.blends import BlendFit, Comparison, fit_blend
from overbank.surrogates.fidelity.gaps import Pairs
from overbank.surrogates.fidelity.levels import NO_TWIN, Level
from overbank.surrogates.fidelity.sources import ITS_OWN, RELEVANCE_POINTS, Source, relevance
from overbank.surrogates.pipeline import with_states

# Both are judgements.
MOST_NOISE = 0.9  # of the coarse surrogate's squared error, whose trend is never exact
MOST_DEVIATION = 2  # a twin's, in typical errors: that over all regimes may hold a whole jump


def fit_blends(
    fine: Level,
    coarse: Level,
    sources: list[Source],
    twins: np.ndarray,
    states: np.ndarray,
    coarse_states: np.ndarray,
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
    paired = (twins != NO_TWIN) & same_regime
    values = np.where(paired[:, None], runs.y[twins], means[own])
    left_out = means - means[own] + values - paired[:, None] * validation.errors[twins]
    most = MOST_DEVIATION * np.sqrt(np.mean(validation.errors**2, axis=0))
    deviations = np.where(paired[:, None], validation.sds["loo"][twins].clip(0, most), sds[own])

    some = np.arange(min(len(runs), RELEVANCE_POINTS))
    alone_there = alone.moments(coarse.x[some])[0][coarse_states[some], some]
    assert fine.surrogate.left_out is not None
    final_errors = fine.surrogate.left_out.simulated - fine.surrogate.left_out.outcomes
    shares = relevance(lambda at: predictor.respond(at)[0], runs.unit)
    # Without declared regimes, the fine runs alone have an answer on every side of a jump.
    unseen = (np.bincount(states, minlength=len(source.states)) == 0) & bool(fine.surrogate.labels)
    noise_shares = _noise_shares(source, runs.unit[some])

    def of_output(column: int, place: int) -> BlendFit | None:
        comparison = Comparison(
            Pairs(unit, states, values[:, place], fine.training.runs.y[:, column]),
            paired,
            left_out[..., place],
            deviations[:, place],
            fine.fit.validation.errors[:, column],
            final_errors[:, column],
            Pairs(
                runs.unit[some], coarse_states[some], runs.y[some, place], alone_there[:, column]
            ),
            runs.y[:, place],
            source.states[:, None] == ran_in,
            shares[:, place],
            fine.training.pipeline.bounds[:, column],
            unseen,
        )
        fit = fit_blend(comparison)
        if not noise_shares[place]:
            return fit
        quiet = float(np.sqrt(1 - noise_shares[place]))
        pairs = replace(comparison.pairs, coarse=means[own][:, place])
        smooth = fit_blend(
            replace(comparison, pairs=pairs, coarse_sds=quiet * deviations[:, place])
        )
        # Without twins the two are the same, and nothing shows that the noise is shared.
        if smooth is None or (fit and fit.gap_error < smooth.gap_error and paired.any()):
            return fit
        return replace(smooth, blend=replace(smooth.blend, quiet=quiet))

    return [
        of_output(column, cheap.outputs.index(name)) if name in cheap.outputs else None
        for column, name in enumerate(fine.surrogate.outputs)
    ]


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
