"""The points of a study with coarse runs, on both meshes.

The coarse runs fill the space first. The fine mesh starts with the runs that the store already
holds or, failing those, with one in the middle, which is its pilot and so times it for the budget.
Rounds then choose the other fine points among the coarse ones; see steps/place_round.py. Each fine
run has a coarse twin at the same point, unless the coarse runs are a table's.
"""

import math
from collections.abc import Sequence
from itertools import chain, repeat
from pathlib import Path

from overbank.campaign import design_floods
from overbank.campaign.case import Case
from overbank.campaign.designs import (
    Design,
    add_checks,
    design_folder,
    explicit_ranges,
    filled_so_far,
    over_given_points,
    posterior_rounds,
    runs_asked,
    space_filling,
)
from overbank.campaign.rounds import Round, distinct, has_ended, recorded_rounds
from overbank.campaign.sequential import Loan, last_sizes, open_rounds, round_sizes
from overbank.campaign.store import ours, read_stored, run_name
from overbank.config.designs import Adaptive, Tail
from overbank.config.models import TableSpec
from overbank.config.study import Point, Study
from overbank.design.domain import covered_ranges, feasible, is_within, most_central
from overbank.errors import OverbankError, located
from overbank.files import digest, file_digest
from overbank.models.table import read_recorded_runs

FEWEST_FINE_RUNS = 3  # as `FEWEST_RUNS` of surrogates/fit.py, which is slow to import
COARSE_FOR_EACH_FINE = 10  # by default
# The first round of fine runs brings them to at least this many, from which the gap between the
# meshes can be judged. Few rounds follow it, since each waits for a whole fine run.
FIRST_FINE_RUNS, MOST_LATER_FINE_ROUNDS = 5, 3


def beside_given_points(study: Study, points: list[Point], coarse_case: Case | None) -> Design:
    """For fine runs that are a table's rows, or at the points of a `points` design."""
    twins = [{name: point[name] for name in study.inputs} for point in points]
    study = _with_coarse_runs(study, len(points))
    if coarse_case:
        covered = covered_ranges(study, twins)
        ranges = {
            name: (min(low, covered[name][0]), max(high, covered[name][1]))
            for name, (low, high) in study.ranges.items()
        }
        alone = study.model_copy(update={"ranges": ranges}).coarse_study()
        coarse = space_filling(alone, runs_asked(alone), coarse_case, ())
        _add_twins(coarse, twins)
    else:
        coarse = _from_table(study, twins)
    return Design(_over_ranges_of(coarse, study), points, coarse=coarse)


def design_both(
    study: Study, case: Case, coarse_case: Case | None, earlier: Sequence[Design]
) -> Design:
    """`coarse_case` is None for a table."""
    runs = runs_asked(study)
    study = _with_coarse_runs(study, runs)
    folder = _folder(study, case, coarse_case)
    loan = Loan(study, folder, earlier)
    alone = study.coarse_study()
    if coarse_case:
        sizes = _coarse_sizes(alone)
        initial = sizes[0]
        if len(sizes) > 1:
            initial = loan.initial(otherwise=max(initial, filled_so_far(alone, coarse_case)))
        lent = loan.lender.coarse.space_filling if loan.lender and loan.lender.coarse else None
        others = [design.coarse for design in earlier if design.coarse]
        coarse = space_filling(alone, initial, coarse_case, others, lent)
        coarse.asked = runs_asked(alone)
    else:
        coarse = _from_table(study)
        sizes = [initial := coarse.size]
    if coarse.size < runs:
        raise OverbankError(
            f"studies.{study.name}.coarse: its {coarse.size} runs are fewer than the {runs} fine "
            "ones, which are chosen among them. Give more coarse runs, or lower the study's `runs`."
        )
    design = Design(_over_ranges_of(coarse, study), [], coarse=coarse, asked=runs, initial=initial)
    add_checks(design, case)
    loan.lend_to(design)
    own = recorded_rounds(folder, initial, explicit_ranges(study))
    posterior = posterior_rounds(study, case)
    is_over = has_ended(design.study, own)
    _start_fine_mesh(design, case, [*design.rounds, *own, *posterior], is_over, loan.lender)
    if coarse_case:
        _add_twins(coarse, design.points)
    if not loan.folders:
        design.allowance = max(runs - len(design.points), 0)
        coarse.allowance = max(coarse.size - len(coarse.points), 0)
    if len(sizes) == 1:  # the coarse runs come in no rounds
        coarse.allowance = 0
    _add_rounds(design, own, sizes, is_over)
    add_posterior_rounds(design, posterior)
    return design


def add_posterior_rounds(design: Design, rounds: list[Round]) -> None:
    design.rounds += rounds
    if design.coarse and design.coarse.study.case:
        design.coarse.rounds += [round_.on_coarse_mesh(round_.runs) for round_ in rounds]


def _with_coarse_runs(study: Study, fine_runs: int) -> Study:
    assert study.coarse
    if study.coarse.runs or not study.coarse.case:
        return study
    coarse = study.coarse.model_copy(update={"runs": COARSE_FOR_EACH_FINE * fine_runs})
    return study.model_copy(update={"coarse": coarse})


def _over_ranges_of(coarse: Design, study: Study) -> Study:
    return study.model_copy(update={"ranges": coarse.study.ranges})


def _folder(study: Study, case: Case, coarse_case: Case | None) -> Path:
    assert study.coarse
    model = study.coarse.model
    if isinstance(model, TableSpec):
        other = file_digest(Path(model.file)) if Path(model.file).is_file() else ""
    else:
        assert coarse_case
        other = coarse_case.name
    return design_folder(study, case, study.design.kind, case.name, other, digest(study.fixed))


def _from_table(study: Study, fine: Sequence[Point] = ()) -> Design:
    """Over the ranges that its rows and the `fine` points cover."""
    alone = study.coarse_study()
    assert isinstance(alone.model, TableSpec)
    with located(f"studies.{study.name}.coarse"):
        rows = read_recorded_runs(alone)
        allowed = explicit_ranges(study)
        if not (rows := feasible(study, [row for row in rows if is_within(row, allowed)])):
            raise OverbankError(
                f"no row of {alone.model.file} is within the inputs' `range` and meets "
                "`constraints`. Mend the rows, or those keys."
            )
    return Design(over_given_points(alone, [*rows, *fine]), rows)


def _coarse_sizes(alone: Study) -> list[int]:
    """`initial` and `round_runs` count fine runs, so the coarse ones follow the usual schedule."""
    spec, runs = alone.design, runs_asked(alone)
    if not isinstance(spec, Adaptive | Tail):
        return [runs]
    usual = spec.model_copy(update={"initial": None, "round_runs": None})
    return round_sizes(usual, runs, len(alone.ranges))


def _add_twins(coarse: Design, fine: Sequence[Point]) -> None:
    """They take the place of the design's last points, though never of more than half of them."""
    twins, others = distinct(fine, known=coarse.points), distinct(coarse.points, known=fine)
    displaced = others[len(others) - min(len(twins), len(others) // 2) :]
    coarse.points = distinct(coarse.points, known=displaced) + twins


def _start_fine_mesh(
    design: Design, case: Case, rounds: list[Round], is_over: bool, lender: Design | None
) -> None:
    """Give the design its first fine points.

    The store's runs are taken up only while there are fine runs left to place, and are recorded.
    Otherwise each run of another study would change this one's results.
    """
    assert design.coarse
    study, folder = design.study, design.folders[-1] / "first"
    lists = [read_stored(path)["points"] for path in ours(folder.glob("*.json"))]
    recorded: list[Point] = max(lists, key=len, default=[])

    def usable(points: list[Point]) -> list[Point]:
        inside = [point for point in points if is_within(point, study.ranges)]
        return distinct(inside, known=design.checks)

    in_rounds = [point for round_ in rounds for point in round_.points() or ()]
    new = distinct(lender.points if lender else (), known=recorded)
    if not recorded or not (is_over or len(usable(recorded)) + len(in_rounds) >= design.size):
        known = [*recorded, *new, *in_rounds, *design_floods.ever_verified(study, case)]
        new += distinct(usable(_stored_points(study, case)), known)
    if not usable(recorded + new):
        candidates = [{name: row[name] for name in study.inputs} for row in design.coarse.points]
        new.append(candidates[most_central(candidates, study.ranges)])
    if new:
        design.unrecorded[folder / f"{len(recorded + new)}.json"] = {"points": recorded + new}
    design.points = usable(recorded + new)


def _stored_points(study: Study, case: Case) -> list[Point]:
    """Of the case's good runs that have this study's inputs, choices and fixed values."""
    records = filter(None, map(case.shelf.whole_record, sorted(case.listing[0])))
    points = [
        point
        for point in (record["inputs"] for record in records)
        if point.keys() == study.inputs.keys()
        and point | study.fixed == point
        and all(
            point[name] in study.choices[name]
            if name in study.choices
            else not isinstance(point[name], str)
            for name in study.varying
        )
        and run_name(case.name, point) in case.settled
    ]
    return feasible(study, points)


def _add_rounds(design: Design, own: list[Round], sizes: list[int], is_over: bool) -> None:
    """Coarse runs fill the rounds from the first, and fine runs those at the end."""
    coarse = design.coarse
    assert coarse
    seen_coarse = [round_.on_coarse_mesh(0) for round_ in own]
    if not is_over:
        fine_left = design.allowance - sum(round_.runs for round_ in own)
        in_rounds = sum(len(round_.points(twins=False) or ()) for round_ in seen_coarse)
        coarse_sizes = last_sizes(sizes, coarse.allowance - in_rounds)
        done = len(design.placed) + sum(round_.runs for round_ in own)
        fine_sizes = _fine_sizes(design.study, done, fine_left)
        fine_sizes = [0] * (len(coarse_sizes) - len(fine_sizes)) + fine_sizes
        to_place = open_rounds(design, own, fine_sizes)
        pairs = zip(to_place, chain(coarse_sizes, repeat(0)), strict=False)
        seen_coarse += [round_.on_coarse_mesh(size) for round_, size in pairs]
        own = own + to_place
    design.rounds += own
    coarse.rounds = coarse.rounds + seen_coarse if coarse.study.case else []


def _fine_sizes(study: Study, done: int, left: int) -> list[int]:
    spec = study.design
    if left <= 0:
        return []
    if not isinstance(spec, Adaptive | Tail):
        return [left]
    start = spec.initial or max(FIRST_FINE_RUNS, (done + left) // 2)
    first = min(left, max(start - done, 0))
    step = spec.round_runs or max(2, math.ceil((left - first) / MOST_LATER_FINE_ROUNDS))
    later = [min(step, left - placed) for placed in range(first, left, step)]
    return [first, *later] if first else later
