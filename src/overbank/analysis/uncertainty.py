"""Quantiles and the probabilities of events under both laws, with their intervals and cautions.

`propagation.py` and `events.py` give the estimates. Here they are set against what else is known:
the draws of a posterior, the left-out runs near each level, and the places where no run has been.
Last, `hazard/law_error.py` adds the error of laws that are themselves uncertain.
With λ floods a year, a probability p per flood has a return period of 1 / (λ p) years.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from overbank.analysis.events import event_probabilities, holds
from overbank.analysis.hazard.quantiles_and_events import add_law_error, return_period
from overbank.analysis.posterior_draws import PosteriorDraws
from overbank.analysis.propagation import PropagatedSample, propagate, quantiles
from overbank.analysis.support import Evidence, Support, join_cautions, never_seen_bound
from overbank.analysis.untested import at_untested_bound
from overbank.config.study import Study
from overbank.laws.joint import JointLaw, under_both_laws
from overbank.surrogates.protocol import SurrogateModel

COLUMNS = {
    "quantiles": "output unit law probability value low high reliable return_period caution "
    "from_laws",
    "events": "event law value low high reliable return_period return_period_low "
    "return_period_high runs caution mean from_laws",
    "laws": "law has_dependence rejected outside_ranges near_failed beyond_runs",
    "outside": "law input probability",
    "accuracy": "output law q2_weighted q2_expected q2_checks",
}
KEPT_ROWS = 2**14  # of each law's sample, for the user and the figures
REFUTED = "the surrogate puts too many left-out runs on the wrong side of this level"
Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Uncertainty:
    tables: dict[str, pd.DataFrame]  # by the names of COLUMNS
    samples: dict[str, PropagatedSample]  # the first KEPT_ROWS of each law's


def analyse_uncertainty(
    study: Study, surrogate: SurrogateModel, evidence: Evidence, progress: Callable[[str], None]
) -> Uncertainty:
    """docs/analysis.md describes each table."""

    def analyse(law: JointLaw) -> tuple[PropagatedSample, dict[str, Rows]]:
        sample = propagate(surrogate, law, study.seed, study.analysis.probabilities)
        support = Support(study, surrogate, evidence, law)
        draws = PosteriorDraws(study, surrogate, law)
        outside = dict(zip(law.names, support.outside_by_input, strict=True))
        levels = _quantile_rows(study, surrogate, draws, sample, support, evidence)
        events = _event_rows(study, surrogate, law, draws, sample, support, evidence)
        levels, events = add_law_error(study, surrogate, law, levels, events)
        kept = PropagatedSample(*(np.array(each[:KEPT_ROWS]) for each in vars(sample).values()))
        return kept, {
            "quantiles": levels,
            "events": events,
            "laws": [
                {
                    "rejected": law.rejected_share,
                    "outside_ranges": support.outside,
                    "near_failed": support.near_failed,
                    "beyond_runs": support.beyond,
                }
            ],
            "accuracy": _accuracy_rows(surrogate, support),
            "outside": [
                {"input": n, "probability": outside[n]} for n in study.inputs if n in outside
            ],
        }

    results = under_both_laws(study, analyse, "quantiles and events", progress)
    has_dependence = results["dependent"] is not results["independent"]
    tables = {}
    for name, columns in COLUMNS.items():
        rows = [
            row | {"law": law, "has_dependence": has_dependence, "reliable": not row.get("caution")}
            for law, (_, of_law) in results.items()
            for row in of_law[name]
        ]
        tables[name] = pd.DataFrame(rows, columns=columns.split())
    return Uncertainty(tables, {law: sample for law, (sample, _) in results.items()})


def sample_table(study: Study, surrogate: SurrogateModel, sample: PropagatedSample) -> pd.DataFrame:
    """The draws, with a column for each input, output and regime. Labels are categories."""
    x, values, regime = sample.x, sample.values, sample.regime
    columns = {}
    for name in study.varying_as_written:
        column, labels = x[:, study.varying.index(name)], study.inputs[name].values
        columns[name] = pd.Categorical.from_codes(column.astype(int), labels) if labels else column
    columns |= dict(zip(surrogate.outputs, values.T, strict=True))
    for name, labels in surrogate.labels.items():
        columns[name] = pd.Categorical(surrogate.labels_of(name)[regime], labels)
    return pd.DataFrame(columns)


def _accuracy_rows(surrogate: SurrogateModel, support: Support) -> Rows:
    measures = {f"q2_{name}": values for name, values in vars(support.accuracy).items()}
    return [
        {"output": output} | {name: values[k] for name, values in measures.items()}
        for k, output in enumerate(surrogate.outputs)
    ]


def _quantile_rows(
    study: Study,
    surrogate: SurrogateModel,
    draws: PosteriorDraws,
    sample: PropagatedSample,
    support: Support,
    evidence: Evidence,
) -> Rows:
    if not surrogate.outputs:
        return []
    probabilities = study.analysis.probabilities
    value, low, high = quantiles(
        surrogate, sample, probabilities, study.analysis.interval, study.seed
    )
    outside = surrogate.space.outside(sample.x).sum(axis=1) > 0
    rows: Rows = []
    for k, output in enumerate(surrogate.outputs):
        ran = evidence.outcomes(output).to_numpy(float)
        for i, p in enumerate(probabilities):
            excess = (sample.values[:, k] - value[i, k]) * (1 if p >= 0.5 else -1)
            flat = bool(np.mean(excess == 0) > min(p, 1 - p))
            value[i, k], low[i, k], high[i, k], too_few_draws = draws.quantile(
                k, p, value[i, k], low[i, k], high[i, k]
            )
            caution = join_cautions(
                support.of_tail(output, p, outside[excess >= 0].mean()),
                support.of_cases(output, p, sample.x, excess > 0, flat),
                too_few_draws,
                support.thresholds.refute(output, p, sample.values[:, k], low[i, k], high[i, k])
                and REFUTED,
                at_untested_bound(study, output, ran, p, value[i, k]),
            )
            rows.append(
                {
                    "output": output,
                    "unit": study.outputs[output].unit,
                    "probability": p,
                    "value": value[i, k],
                    "low": low[i, k],
                    "high": high[i, k],
                    "return_period": return_period(study, 1 - p),
                    "caution": caution,
                }
            )
    return rows


def _event_rows(
    study: Study,
    surrogate: SurrogateModel,
    law: JointLaw,
    draws: PosteriorDraws,
    sample: PropagatedSample,
    support: Support,
    evidence: Evidence,
) -> Rows:
    interval = study.analysis.interval
    found = event_probabilities(study.events, surrogate, law, sample, interval, study.seed)
    rows: Rows = []
    for name, event in study.events.items():
        value, low, high = found[name].value, found[name].low, found[name].high
        value, low, high, too_few_draws = draws.event(event, value, low, high)
        # Every sample path shares the edge of a plateau, so its error is added here.
        if edge := ndtri((1 + interval) / 2) * support.thresholds.edge_error(event, value):
            # The same factor either way, lest a rare event's lower end reach 0.
            down = edge * value / (value + edge)
            low = max(value - np.hypot(value - low, down), 0)
            high = min(value + np.hypot(high - value, edge), 1)
        outcomes = evidence.outcomes(event.output).to_numpy()
        seen = int(holds(event, outcomes).sum())
        in_fine_runs, unseen = int(holds(event, evidence.runs[event.output].to_numpy()).sum()), ""
        if event.output in surrogate.labels and in_fine_runs in (0, len(evidence.runs)):
            # Runs on one side of a boundary cannot tell how far off it is.
            unseen = f"it happened in {'every' if in_fine_runs else 'no'} fine run"
        if seen in (0, len(outcomes)):
            unseen = f"it happened in {'every' if seen else 'no'} run"
            if event.output in surrogate.labels:
                unseen += f" (labels seen: {', '.join(sorted(set(outcomes)))})"
            if event.output in surrogate.labels or np.ptp(outcomes) == 0:
                # The surrogate cannot know of what it never saw: only the count of runs bounds it.
                bound = never_seen_bound(len(outcomes), interval)
                low, high = (min(low, 1 - bound), high) if seen else (low, max(high, bound))
        # Left-out runs that are predicted on the wrong side of the level may show a bias.
        corrected = np.clip(
            value + support.thresholds.bias(event.output, partial(holds, event)), 0, 1
        )
        refuted = not low <= corrected <= high
        low, high = min(low, corrected), max(high, corrected)
        caution = join_cautions(
            support.of_event(event, found[name]),
            unseen,
            too_few_draws,
            refuted and REFUTED,
            high > 10 * low and "its interval spans more than a factor of ten",
        )
        # Where no good run has been, the event may always happen, or never.
        unknown = support.unknown(value)
        if value < 0.5:
            high = max(high, min(value + unknown, 1))
        else:
            low = min(low, max(value - unknown, 0))
        rows.append(
            {
                "event": name,
                "value": value,
                "low": low,
                "high": high,
                "return_period": return_period(study, value),
                "return_period_low": return_period(study, high),
                "return_period_high": return_period(study, low),
                "runs": in_fine_runs,
                "caution": caution,
            }
        )
    return rows
