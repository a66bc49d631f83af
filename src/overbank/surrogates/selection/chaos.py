"""Sparse polynomial chaos, alone or as the trend of a kriging, where it beats the best kriging.

A chaos is a sum Σ βₖ Ψₖ(z) of products of Legendre polynomials. OpenTURNS picks the few Ψₖ that
matter, by least-angle regression with a corrected leave-one-out error (Blatman and Sudret 2011).
They are then a trend like any other, so nothing else needs OpenTURNS. With only a nugget beside it,
universal kriging is the least-squares fit of the chaos; with a kernel too, it is the PC-kriging of
Schöbi et al. (2015).

References
----------
Blatman, G. and Sudret, B. (2011). Adaptive sparse polynomial chaos expansion based on least angle
    regression. Journal of Computational Physics 230, 2345-2367.
Schöbi, R., Sudret, B. and Wiart, J. (2015). Polynomial-chaos-based kriging. International Journal
    for Uncertainty Quantification 5, 171-193.
"""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from overbank.surrogates.gp.covariance import Covariance, Term
from overbank.surrogates.model_form import ModelForm
from overbank.surrogates.runs import Runs
from overbank.surrogates.selection.trials import FormTrial, fit_form, left_out_errors
from overbank.surrogates.subsets import deal_folds

# The first three are judgements.
DEGREES = (2, 3, 5, 8)  # the total degrees of the bases to pick from
MOST_CANDIDATES = 600  # polynomials in a basis: each costs time, and may fit the noise by luck
FEWEST_RUNS = 20
# The chaos's error must be under this share of the kriging's. On the development seeds of
# benchmarks/surrogate_functions.py, closer contests were decided by luck.
CHAOS_GAIN = 0.85


def challenge_with_chaos(best: FormTrial) -> FormTrial:
    """`best`, or a chaos on its scale of the outputs if that predicts left-out runs better."""
    runs = best.runs
    if len(runs) < FEWEST_RUNS:
        return best
    forms = _chaos_forms(best.form, runs)
    chaos_alone, _ = forms[0]
    if not chaos_alone.covariance.varying_trend(runs.unit).size:  # no polynomial was worth picking
        return best
    trials = [FormTrial(form, prior, runs, warped=False) for form, prior in forms]
    # These errors flatter the chaos, which was picked on the same runs. So it must at least win
    # here.
    if min(trial.score for trial in trials) > CHAOS_GAIN * best.score:
        return best

    squares = np.zeros((1 + len(trials), len(best.form.columns)))
    for rows, other_rows in deal_folds(np.arange(len(runs))):
        others = runs.take(other_rows)
        kriging = fit_form(
            replace(best.form, covariance=best.prior), best.prior, others, best.warped
        )
        refitted = [kriging, *(form for form, _ in _chaos_forms(best.form, others))]
        squares += [(left_out_errors(form, runs, rows) ** 2).sum(axis=0) for form in refitted]
    scores = np.exp(np.log(squares + 1e-300).mean(axis=1) / 2)
    scores[0] *= CHAOS_GAIN
    return [best, *trials][scores.argmin()]


def select_degrees(unit: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The degrees, (terms, inputs), of the few polynomials that best explain `y`.

    The constant is not among them, as every trend has it.
    """
    import openturns as ot  # takes half a second, and most fits never come here

    levels = _levels(unit)
    # OpenTURNS 1.28 refuses polynomials that are exactly redundant on these runs, and may stop at
    # the constant if the values' mean is zero.
    shaken = 2 * unit - 1 + np.random.default_rng(0).normal(0, 1e-5, unit.shape)
    x, values = ot.Sample(shaken), ot.Sample(y[:, None] + 10 * np.ptp(y))
    least, chosen = np.inf, np.zeros((0, len(levels)), int)
    for degree in DEGREES if np.ptp(y) else ():
        if degree > DEGREES[0] and degree * len(levels) > MOST_CANDIDATES:
            break  # the polynomials of single inputs would alone be too many
        degrees, basis = _basis(levels, degree)
        selection = ot.LeastSquaresMetaModelSelection(
            x, values, basis, ot.Indices(range(len(degrees))), ot.LARS(), ot.CorrectedLeaveOneOut()
        )
        with _one_thread():
            selection.run()
        if selection.getRelativeError() < least:
            least = selection.getRelativeError()
            chosen = degrees[1:][np.array(selection.getCoefficients())[1:] != 0]
    return chosen


def _chaos_forms(like: ModelForm, runs: Runs) -> list[tuple[ModelForm, Covariance]]:
    """The chaos alone, and with a kriging of what it leaves: each fitted, with its prior."""
    size = runs.unit.shape[1]
    # The outputs of a group are alike, so their first principal component stands for them.
    encoded = like.encode(runs.y[:, like.columns])
    common = np.linalg.svd(encoded - encoded.mean(axis=0), full_matrices=False)[0][:, 0]
    alone = Covariance([], np.zeros(size), np.ones(1), chaos=select_degrees(runs.unit, common))
    detail = Term("Matérn 5/2", np.full(size, 2 / size**0.5))
    trend = replace(alone, terms=[detail], nuggets=np.full(1, 0.1))
    kriged = fit_form(replace(like, covariance=trend), trend, runs, warped=False)
    return [(replace(like, covariance=alone), alone), (kriged, trend)]


def _levels(unit: np.ndarray) -> tuple[int, ...]:
    """How many values each input takes, or one if it follows from the inputs before it."""
    levels = []
    for place, column in enumerate(unit.T):
        before = np.column_stack([np.ones(len(unit)), unit[:, :place]])
        own = column - before @ np.linalg.lstsq(before, column)[0]
        levels.append(min(len(np.unique(column)), max(DEGREES) + 1) if own.std() > 1e-9 else 1)
    return tuple(levels)


@contextmanager
def _one_thread() -> Iterator[None]:
    """OpenTURNS brings thread pools of its own, which `overbank.threads` cannot have seen."""
    import openturns as ot

    before = ot.TBB.GetThreadsNumber()
    ot.TBB.SetThreadsNumber(1)
    try:
        yield
    finally:
        ot.TBB.SetThreadsNumber(before)


@cache
def _basis(levels: tuple[int, ...], degree: int) -> tuple[np.ndarray, Any]:
    """The degrees of the candidate polynomials up to this total degree, and OpenTURNS' functions.

    Polynomials of one input come first, then those of two and of three while MOST_CANDIDATES
    allows. An input that takes only so many `levels` can show no degree as high as that. Two inputs
    of two levels may be values of one choice, whose product is nothing new.
    """
    import openturns as ot

    found = [np.zeros(len(levels), int)]
    for count in (1, 2, 3):
        more = [
            np.bincount(inputs, powers, len(levels)).astype(int)
            for inputs in itertools.islice(
                itertools.combinations(range(len(levels)), count), MOST_CANDIDATES
            )
            if sum(levels[i] == 2 for i in inputs) < 2
            for powers in itertools.product(range(1, degree + 1), repeat=count)
            if sum(powers) <= degree
            and all(p < levels[i] for i, p in zip(inputs, powers, strict=True))
        ]
        if count > 1 and len(found) + len(more) > MOST_CANDIDATES:
            break
        found += more
    factory = ot.OrthogonalProductPolynomialFactory([ot.LegendreFactory()] * len(levels))
    return np.array(found), [factory.build(row.tolist()) for row in found]
