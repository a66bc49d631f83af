"""Designs that start from a few runs and go on in rounds: `adaptive` and `tail`.

Rounds that are placed stay, whatever is edited later, so that asking for more costs only the
difference. A study of hazard that differs from one above it in the config only by its laws, or by
what it asks of them, borrows that one's runs. A tail design then adds a few for its own tail.
A study that turns to a tail design borrows likewise from its own former design.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, repeat
from pathlib import Path

from overbank.campaign.aims import aim_of
from overbank.campaign.case import Case
from overbank.campaign.designs import (
    Design,
    design_folder,
    explicit_ranges,
    filled_so_far,
    runs_asked,
    space_filling,
)
from overbank.campaign.rounds import Round, has_ended, record_of, recorded_rounds
from overbank.campaign.store import read_stored
from overbank.config.designs import Adaptive, Tail
from overbank.config.study import Study
from overbank.design import tail_rounds
from overbank.files import digest

# A tail design whose `runs` are used up by those that it borrows may still add this share of them,
# and stops at this precision unless it gives its own. Both are judgements.
BORROWER_SHARE, BORROWER_PRECISION = 0.25, 0.1
_LINK = ".borrowed"  # NAME.borrowed in a folder of rounds: the study also has those of folder NAME


def design_in_rounds(study: Study, case: Case, earlier: Sequence[Design]) -> Design:
    spec, runs = study.design, runs_asked(study)
    assert isinstance(spec, Adaptive | Tail)
    folder = _rounds_folder(study, case, spec.kind, spec.initial)
    loan, sizes = Loan(study, folder, earlier), round_sizes(spec, runs, len(study.ranges))
    initial = loan.initial(otherwise=sizes[0])
    if isinstance(spec, Tail) and not (spec.initial or record_of(folder, 1).exists()):
        filled = filled_so_far(study, case)
        loan.add(_former_folders(study, case, filled, initial))
        initial = max(loan.initial(otherwise=initial), filled)
    first = initial if loan.folders else min(initial, runs)
    lent = loan.lender.space_filling if loan.lender else None
    design = space_filling(study, first, case, earlier, lent)
    design.asked, design.initial = runs, initial
    # A wider range adds to the starting design: beyond `runs` if adaptive, and within it if tail.
    started = max(initial, len(design.points)) if isinstance(spec, Tail) else initial
    design.allowance = max(runs - started, 0)
    loan.lend_to(design)
    most = None if loan.folders else max(runs - initial, 0)
    own = recorded_rounds(folder, initial, explicit_ranges(study), most)
    placed = sum(round_.runs for round_ in own)
    if not has_ended(design.study, own):
        own += open_rounds(design, own, last_sizes(sizes, design.allowance - placed))
    design.rounds += own
    return design


def _rounds_folder(study: Study, case: Case, kind: str, initial: int | None) -> Path:
    return design_folder(study, case, kind, case.name, digest([study.fixed, initial]))


def _former_folders(study: Study, case: Case, filled: int, initial: int) -> list[Path]:
    """Of the study's designs that ran more than the `initial` points of a new tail design."""
    adaptive = (_rounds_folder(study, case, "adaptive", start) for start in (None, filled))
    folders = [folder for folder in adaptive if record_of(folder, 1).exists()]
    return [*folders, design_folder(study, case, "space_filling")] if filled > initial else folders


def round_sizes(spec: Adaptive | Tail, runs: int, inputs: int) -> list[int]:
    """The number of runs in each round, the space-filling one first."""
    if isinstance(spec, Adaptive):
        return spec.sizes(runs, inputs)
    return tail_rounds.round_sizes(runs, inputs, spec.initial, spec.round_runs)


def last_sizes(sizes: list[int], runs: int) -> list[int]:
    """The end of a schedule of `round_sizes`, that holds this many runs."""
    later, found = sizes[1:] or [runs], list[int]()
    for size in chain(reversed(later), repeat(max(later))):
        if runs <= 0:
            break
        found.insert(0, min(size, runs))
        runs -= size
    return found


def open_rounds(design: Design, recorded: list[Round], sizes: list[int]) -> list[Round]:
    """Rounds of these sizes, to be placed after the design's own that are `recorded`."""
    after, rounds = design.initial + sum(round_.runs for round_ in recorded), []
    for number, size in enumerate(sizes, len(recorded) + 1):
        record = record_of(design.folders[-1], number)
        rounds.append(Round(number, after, size, record, explicit_ranges(design.study)))
        after += size
    return rounds


class Loan:
    """The rounds that a study with the folder of rounds `own` borrows, if any.

    The store remembers the loan, so the study keeps those runs if their lender leaves the config.
    """

    def __init__(self, study: Study, own: Path, earlier: Sequence[Design]) -> None:
        self._own = own
        self.folders = [own.with_name(link.stem) for link in sorted(own.glob(f"[!.]*{_LINK}"))]
        offered = [design for design in earlier if _could_lend(design, study)]
        self.lender = next((d for d in offered if d.folders[-1] in self.folders), None)
        is_new = not (self.folders or record_of(own, 1).exists())
        if is_new and offered and aim_of(offered[0].study) != aim_of(study):
            self.lender = offered[0]
        if self.lender:
            self.add(self.lender.folders)

    def add(self, folders: list[Path]) -> None:
        self.folders = sorted({*self.folders, *folders})

    def initial(self, otherwise: int) -> int:
        """The size of the starting design, which is settled once a round follows it."""
        firsts = (record_of(folder, 1) for folder in (self._own, *self.folders))
        if first := next(filter(Path.exists, firsts), None):
            return read_stored(first)["after"]
        return self.lender.initial if self.lender else otherwise

    def lend_to(self, design: Design) -> None:
        """Give a starting design the borrowed rounds, and settle what it may add to them."""
        design.folders = [*self.folders, self._own]
        if not self.folders:
            return
        design.unrecorded |= {self._own / f"{folder.name}{_LINK}": {} for folder in self.folders}
        unplaced = [
            round_
            for round_ in (self.lender.rounds if self.lender else ())
            if round_.record.parent in self.folders and not round_.record.exists()
        ]
        design.lender = self.lender.study.name if self.lender and unplaced else None
        ranges = design.study.ranges
        for folder in self.folders:
            to_come = [round_ for round_ in unplaced if round_.record.parent == folder]
            design.rounds += [
                replace(round_, within=ranges, kind="borrowed")
                for round_ in recorded_rounds(folder, design.initial, ranges) + to_come
            ]
        if design.coarse:
            design.coarse.rounds += [round_.on_coarse_mesh(0) for round_ in design.rounds]
            _allow(design.coarse, self.lender and self.lender.coarse)
        is_used_up = _allow(design, self.lender)
        spec = design.study.design
        if is_used_up and isinstance(spec, Tail) and not spec.precision:
            spec = spec.model_copy(update={"precision": BORROWER_PRECISION})
            design.study = design.study.model_copy(update={"design": spec})


def _could_lend(design: Design, study: Study) -> bool:
    def setting(one: Study) -> list[object]:
        return [one.design.kind, one.case, one.coarse and one.coarse.model]

    is_of_hazard = isinstance(study.design, Tail) or bool(study.analysis.return_periods)
    return is_of_hazard and bool(design.folders) and setting(design.study) == setting(study)


def _allow(design: Design, lender: Design | None) -> bool:
    """Set a borrower's allowance on one mesh; and say whether the loan used up its `runs`."""
    if not design.asked:  # a table of coarse runs
        return False
    left = design.asked - (max(lender.size, design.initial) if lender else len(design.placed))
    share = BORROWER_SHARE if isinstance(design.study.design, Tail) else 0
    design.allowance = max(left, math.ceil(share * design.asked))
    return left <= 0
