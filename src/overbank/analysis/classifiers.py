"""Rank inputs for a yes-or-no outcome by three classifiers, learnt from the runs themselves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import LinearSVC

METHODS = ("boosting", "forest", "svm")
MIN_CASES = 5  # of each outcome
MAX_CASES = 2000  # likewise; more only cost time
FOLDS = 3
SHADOW_FITS = 3
MIN_SHADOWS = 20
SHADOW_MARGIN = 1.5  # among many idle inputs, a few would just beat the best shadow


@dataclass(frozen=True)
class Ranking:
    method: str
    shares: np.ndarray
    noise_level: float
    auc: float
    balanced_accuracy: float
    settings: str
    skilful: bool  # better than chance; if not, the whole ranking is noise


def _candidates(seed: int) -> dict[str, tuple[Any, dict[str, list[Any]]]]:
    return {
        "boosting": (  # Friedman (2001)
            GradientBoostingClassifier(
                n_estimators=60,
                learning_rate=0.15,
                subsample=0.7,
                max_features=0.5,
                random_state=seed,
            ),
            {"max_depth": [1, 2, 4]},
        ),
        "forest": (  # Breiman (2001)
            RandomForestClassifier(
                60, max_features=0.3, class_weight="balanced", random_state=seed
            ),
            {"min_samples_leaf": [2, 8]},
        ),
        "svm": (  # ranked by squared weights, as in Guyon et al. (2002)
            LinearSVC(class_weight="balanced", dual=False),
            {"C": [0.001, 0.01, 0.1, 1, 10]},
        ),
    }


def _encode(x: np.ndarray, is_choice: Sequence[bool]) -> list[np.ndarray]:
    """Each input as standardised columns: one, or one for each value of a choice."""
    blocks = [
        column[:, None] == np.unique(column) if choice else column[:, None]
        for column, choice in zip(x.T, is_choice, strict=True)
    ]
    return [(b - b.mean(axis=0)) / (np.sqrt(b.var(axis=0).sum()) or 1) for b in blocks]


def _importance(model: Any, blocks: list[np.ndarray], outcome: np.ndarray) -> np.ndarray:
    model = clone(model).fit(np.hstack(blocks), outcome)
    columns = model.coef_[0] ** 2 if hasattr(model, "coef_") else model.feature_importances_
    return np.add.reduceat(columns, np.cumsum([0, *(block.shape[1] for block in blocks[:-1])]))


def can_learn(outcome: np.ndarray) -> bool:
    return min(outcome.sum(), (~outcome).sum()) >= MIN_CASES


def rank_inputs(
    x: np.ndarray, is_choice: Sequence[bool], outcome: np.ndarray, seed: int
) -> Iterator[Ranking]:
    """Tune each classifier by cross-validation, then refit it beside shuffled copies of the inputs.

    A copy cannot matter, so the best of them shows what chance gives (Kursa and Rudnicki 2010).
    """
    rng = np.random.default_rng(seed)
    cases = [rng.permutation(np.flatnonzero(side))[:MAX_CASES] for side in (outcome, ~outcome)]
    kept = np.sort(np.concatenate(cases))
    blocks, outcome = _encode(x[kept], is_choice), outcome[kept]
    # The spread of the AUC of a classifier that guesses (Mann and Whitney 1947).
    chance = np.sqrt((len(kept) + 1) / (12 * len(cases[0]) * len(cases[1])))
    state = int(rng.integers(2**31))
    for method, (model, grid) in _candidates(state).items():
        search = GridSearchCV(
            model,
            grid,
            scoring=["roc_auc", "balanced_accuracy"],
            refit=False,
            cv=StratifiedKFold(FOLDS, shuffle=True, random_state=state),
        )
        scores = search.fit(np.hstack(blocks), outcome).cv_results_
        best = int(np.argmax(scores["mean_test_roc_auc"]))
        model.set_params(**scores["params"][best])
        fits = []
        for _ in range(SHADOW_FITS):
            copies = range(max(len(blocks), MIN_SHADOWS))
            shadows = [rng.permutation(blocks[i % len(blocks)]) for i in copies]
            fits.append(_importance(model, blocks + shadows, outcome))
        real, shadow = np.split(np.array(fits), [len(blocks)], axis=1)
        total = real.mean(axis=0).sum() or np.nan
        auc = float(scores["mean_test_roc_auc"][best])
        yield Ranking(
            method,
            real.mean(axis=0) / total,
            float(SHADOW_MARGIN * shadow.max() / total),
            auc,
            float(scores["mean_test_balanced_accuracy"][best]),
            ", ".join(f"{key} = {value}" for key, value in scores["params"][best].items()),
            skilful=bool(auc > 0.5 + min(2.5 * chance, 0.4)),
        )
