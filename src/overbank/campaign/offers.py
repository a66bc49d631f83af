"""The runs that would mend a study whose design misses its laws, or stops short of their tails."""

from overbank.analysis.support import MAX_UNKNOWN
from overbank.campaign.plan import RESULTS
from overbank.campaign.study_plan import StudyPlan
from overbank.config.designs import Adaptive, Tail
from overbank.config.study import Study
from overbank.design.coverage import (
    SAMPLE_ROWS,
    law_gaps,
    outside_ranges,
    ranges_that_leave,
    runs_that_cover,
)
from overbank.design.reach import impossible_share
from overbank.laws.joint import JointLaw
from overbank.surrogates.space import Space
from overbank.tables import read_result

SAFE_SHARE = 0.1  # of the rarest probability: what the offered ranges leave outside
FEWEST_TO_COMPLETE = 4  # fine runs that are offered where the others miss a law; a judgement


def offers(plan: StudyPlan) -> list[str]:
    """Sentences for `overbank plan`. Nothing is run until the user takes one up."""
    if plan.part or not plan.is_analysed or any(spec.study for spec in plan.study.inputs.values()):
        return []
    return [offer for offer in (_more_runs(plan), _wider_ranges(plan.study)) if offer]


def _more_runs(plan: StudyPlan) -> str:
    if plan.open_rounds or plan.design.lender:
        return ""
    design, key = (plan.coarse.design, "coarse.runs") if plan.coarse else (plan.design, "runs")
    if not (found := law_gaps(plan.study, design.placed)):
        return _more_fine_runs(plan) if plan.coarse else ""
    cure, runs = "Add runs there", design.study.runs or len(design.points)
    if isinstance(plan.study.design, Adaptive | Tail):
        cure = f"Raise `{key}`: the new rounds go where the laws lie"
    elif design.space_filling and (size := runs_that_cover(plan.study, design.space_filling, runs)):
        new = size - runs
        cure = f"Set `{key}: {size}`: the {new} new runs follow the laws, and the old ones stay"
    return (
        f"its runs do not cover the laws, so its results are unreliable "
        f"({', '.join(found.values())}). {cure}"
    )


def _more_fine_runs(plan: StudyPlan) -> str:
    """Runs that the store already held may have used up `runs`, wherever they lie."""
    placed, cure = plan.design.placed, "Add fine runs there"
    if not (found := law_gaps(plan.study, placed)):
        return ""
    if plan.design.asked:
        more = max(FEWEST_TO_COMPLETE, len(placed) // 2)
        cure = f"Set `runs: {len(placed) + more}`: the {more} new runs go where none has been"
    return (
        "its fine runs do not cover the laws, so its results are unreliable "
        f"({', '.join(found.values())}). {cure}"
    )


def _wider_ranges(study: Study) -> str:
    rarest = min([min(p, 1 - p) for p in study.analysis.probabilities] + _event_rarities(study))
    law = JointLaw(study, dependent=False)
    space = Space(study.ranges, study.choices)
    outside = outside_ranges(law, law.sample(SAMPLE_ROWS, study.seed), space)[0]
    outside -= impossible_share(study, study.ranges)
    if outside <= MAX_UNKNOWN * rarest:
        return ""
    wider = ranges_that_leave(study, SAFE_SHARE * rarest * (1 - law.rejected_share))
    keys = ", ".join(f"{name} `range: [{a:.5g}, {b:.5g}]`" for name, (a, b) in wider.items())
    return (
        f"a probability of {outside:.2g} lies outside the ranges of its runs, too much for a "
        f"result at {rarest:.2g}. Let the runs reach further, where the model allows it: {keys}. "
        "Only the new parts cost runs"
    )


def _event_rarities(study: Study) -> list[float]:
    """How rare the events are is known once the study has been analysed."""
    path = RESULTS / study.name / "events.csv"
    if not path.exists():
        return []
    events = read_result(path, text=["event"])
    values = events.loc[events["event"].isin(study.events), "value"]
    return [min(value, 1 - value) for value in values if 0 < value < 1]
