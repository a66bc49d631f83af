"""Rank the inputs for each event by classifiers. They need only the runs, not the surrogate."""

from pathlib import Path

import numpy as np
import pandas as pd

from overbank.analysis.classifiers import METHODS, MIN_CASES, can_learn, rank_inputs
from overbank.analysis.events import holds
from overbank.analysis.parts import average_inputs, worse_than_usual
from overbank.analysis.sensitivity import players_of
from overbank.config.study import Study
from overbank.steps.progress import say
from overbank.steps.run_table import input_array, read_runs
from overbank.tables import write_table

RANK_COLUMNS = "event parts method law input value noise noise_level"
SCORE_COLUMNS = "event method auc balanced_accuracy positives runs settings caution"
Rows = list[dict[str, object]]


def run(study: Study, folder: Path) -> None:
    runs = read_runs(study, folder)
    x = input_array(study, runs)
    outcomes = {name: holds(e, runs[e.output].to_numpy()) for name, e in study.events.items()}
    ranks: Rows = []
    scores: Rows = []
    for name, outcome in outcomes.items():
        say(study, f"classifiers for {name}")
        ranked, scored = _learn(study, x, players_of({}, study.varying), outcome)
        ranks += [row | {"event": name} for row in ranked]
        scores += [row | {"event": name} for row in scored]
    for name, parts in study.analysis.parts.items():
        say(study, f"classifiers for {name}, averaged over its parts")
        outcome = worse_than_usual(np.array([outcomes[event] for event in parts.events]))
        ranked, _ = _learn(study, x, players_of(parts.inputs, study.varying), outcome)
        ranks += [row | {"parts": name} for row in ranked]
    write_table(pd.DataFrame(ranks, columns=RANK_COLUMNS.split()), folder / "classifiers.csv")
    scored_table = pd.DataFrame(scores, columns=SCORE_COLUMNS.split())
    write_table(scored_table, folder / "importance_scores.csv")


def _learn(
    study: Study, x: np.ndarray, players: dict[str, list[str]], outcome: np.ndarray
) -> tuple[Rows, Rows]:
    counts = {"positives": int(outcome.sum()), "runs": len(outcome)}
    if not can_learn(outcome):
        caution = f"a classifier needs {MIN_CASES} runs of each outcome"
        return [], [{"method": method, "caution": caution, **counts} for method in METHODS]
    is_choice = [members[0] in study.choices for members in players.values()]
    ranks: Rows = []
    scores: Rows = []
    for found in rank_inputs(
        average_inputs(x, study.varying, players), is_choice, outcome, study.seed
    ):
        ranks += [
            {
                "method": found.method,
                "law": "runs",
                "input": name,
                "value": share,
                "noise": not (found.skilful and share > found.noise_level),
                "noise_level": found.noise_level,
            }
            for name, share in zip(players, found.shares, strict=True)
        ]
        scores.append(
            {
                "method": found.method,
                "auc": found.auc,
                "balanced_accuracy": found.balanced_accuracy,
                "settings": found.settings,
                "caution": "" if found.skilful else "it does no better than chance",
                **counts,
            }
        )
    return ranks, scores
