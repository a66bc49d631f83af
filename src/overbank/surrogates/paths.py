"""Sample paths: draws of the whole function that the runs leave possible.

In each path, every boundary between regimes is its kriged mean plus a draw of its error, so the
boundaries move. Each output, in the regime that those boundaries give and on the scale on which it
is kriged, is then

    its kriged mean + c · its calibrated deviation · Σₖ (its loading on k) · eₖ(x),
    c = √(ν / χ²), where χ² has ν degrees of freedom.

The eₖ are independent draws of the kriging error (`gp/regression.py`), and the loadings give the
outputs of a group their correlation. The factor c is drawn once for each path. It makes the errors
follow Student's law, because their size is itself only estimated. Errors that would wet a
dry run are then turned back (`reflections.py`).
"""

import numpy as np

from overbank.surrogates.gp.regression import Evaluator
from overbank.surrogates.predictor import Predictor, with_auxiliary_features
from overbank.surrogates.reflections import Walls

# The ν above. It and the constants below are judgements.
DEGREES_OF_FREEDOM = 6
RUNS_PER_DEGREE = 4  # the size of the noise is better known: its ν is the runs over this
CHUNK_VALUES = 50_000  # paths times points that are evaluated at a time


class SamplePaths:
    """`count` paths, drawn once, which can then be evaluated at any points."""

    def __init__(
        self, predictor: Predictor, correlation: np.ndarray, count: int, rng: np.random.Generator
    ) -> None:
        self.predictor, self.count = predictor, count

        def student_factors(nu: float) -> np.ndarray:
            return np.sqrt(nu / rng.chisquare(nu, (count, 1)))

        self.error_factors = student_factors(DEGREES_OF_FREEDOM)
        self.boundaries = [
            boundary.errors(count, rng) for boundary in predictor.classifier.boundaries
        ]
        self.groups = []
        for group in predictor.groups:
            loadings = group.loadings(correlation)
            errors = group.kriging.error_components(count * loadings.shape[1], rng)
            noise_factors = self.error_factors
            if group.noises:
                runs = len(group.kriging.unit)
                noise_factors = student_factors(max(DEGREES_OF_FREEDOM, runs / RUNS_PER_DEGREE))
            turned = self._turned_back(group.walls, loadings, errors[0]) if group.walls else None
            self.groups.append((group, loadings, errors, noise_factors, turned))
        kriged = (group.form.columns for group in predictor.groups)
        self.constant_outputs = set(range(len(correlation))).difference(*kriged)

    def _turned_back(
        self, walls: Walls, loadings: np.ndarray, errors: Evaluator
    ) -> Evaluator | None:
        runs = len(walls.unit)
        at_runs = errors(walls.unit)[walls.states, np.arange(runs)]
        factors = at_runs.reshape(runs, self.count, loadings.shape[1]) * self.error_factors
        return walls.correction(np.einsum("cf,rpf->cpr", loadings, factors))

    def __call__(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Values (count, points, outputs) and regimes (count, points)."""
        values = np.empty((self.predictor.constants.shape[1], self.count, len(unit)))
        regimes = np.empty((self.count, len(unit)), int)
        size = max(256, CHUNK_VALUES // self.count)
        for start in range(0, len(unit), size):
            rows = slice(start, start + size)
            regimes[:, rows] = self._draw(unit[rows], values[:, :, rows])
        return np.moveaxis(values, 0, 2), regimes

    def _draw(self, unit: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Fill `values`, (outputs, count, points), and return the regimes."""
        predictor = self.predictor
        latents = [group.kriging.quick_means(unit) for group in predictor.groups]
        augmented, functions = with_auxiliary_features(unit, latents), []
        for boundary, errors in zip(predictor.classifier.boundaries, self.boundaries, strict=True):
            at = boundary.columns(augmented)
            functions.append((boundary.kriging.quick_means(at) + errors(at))[0].T)
        regime = predictor.classifier.decide(functions, values.shape[1:])
        state = predictor.regimes.states[regime]
        # For each path and point, its place in a flattened array of (states, points), and in one of
        # (states, points, paths). `take` on these is quicker than indexing by several arrays.
        flat = state * len(unit) + np.arange(len(unit))
        cell = flat * self.count + np.arange(self.count)[:, None]

        def pick(per_state: np.ndarray) -> np.ndarray | float:
            """The value for each path and point, from one for each state."""
            return per_state[0] if (per_state == per_state[0]).all() else per_state.take(state)

        def per_output(errors: np.ndarray, loadings: np.ndarray) -> np.ndarray:
            """From errors of (states, points, paths × factors) to (columns, paths, points)."""
            factors = errors.reshape(-1, loadings.shape[1]).take(cell, axis=0)
            return np.tensordot(loadings, factors * self.error_factors[:, :, None], (1, 2))

        for column in self.constant_outputs:
            values[column] = pick(predictor.constants[:, column])
        for latent, (group, loadings, components, noise_factors, turned) in zip(
            latents, self.groups, strict=True
        ):
            smooth, nugget_errors = (error(unit) for error in components)
            if group.noises:
                profile = np.moveaxis(group.noise_profile(unit, latent), 2, 0)
                profile = profile.reshape(len(loadings), -1).take(flat, axis=1)
                profile = profile * (noise_factors / self.error_factors)
                mixed = per_output(smooth, loadings) + per_output(nugget_errors, loadings) * profile
            else:
                mixed = per_output(smooth + nugget_errors, loadings)
            if turned:
                by_cell = turned(unit).reshape(-1, len(loadings), self.count)
                mixed += np.moveaxis(by_cell, 1, 0).reshape(len(loadings), -1).take(cell, axis=1)
            form = group.form
            faded = group.deviations_at(latent) if form.censored else None
            for place, (column, value) in enumerate(zip(form.columns, mixed, strict=True)):
                if faded is None:
                    value *= pick(group.deviations[:, 0, place] * form.spread[place])
                else:
                    value *= (faded[..., place] * form.spread[place]).take(flat)
                value += (latent[..., place] * form.spread[place] + form.centre[place]).take(flat)
                low, high = form.cut_at[..., place]
                np.clip(form.untransform(value, place), pick(low), pick(high), out=values[column])
        return regime
