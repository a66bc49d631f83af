"""Each study's points. They are recorded in the store once, so nothing can move them later."""

import glob
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from overbank.campaign.aims import describe_laws
from overbank.campaign.case import Case
from overbank.campaign.design_file import read_design
from overbank.campaign.rounds import Round, placed_points
from overbank.campaign.store import FORMAT, ours, read_stored, run_name
from overbank.config.designs import Sweep
from overbank.config.study import Point, Study
from overbank.design.coverage import law_gaps
from overbank.design.domain import Ranges, as_points, covered_ranges, feasible
from overbank.design.space_filling import SpaceFillingDesign, adapted
from overbank.design.spread import spread_name
from overbank.errors import OverbankError
from overbank.files import digest, file_digest, write_json
from overbank.models.table import read_points

_KEY_LENGTH = 12


@dataclass
class Design:
    study: Study  # with the ranges that the points cover
    points: Sequence[Point]
    checks: list[Point] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    unrecorded: dict[Path, dict[str, Any]] = field(default_factory=dict)
    space_filling: SpaceFillingDesign | None = None  # that of `points`, if they come from one
    coarse: "Design | None" = None  # of the coarse model; it has the same rounds
    # Of a design that goes on in rounds of its own:
    asked: int | None = None  # the runs that it is asked for, though it may end with fewer
    allowance: int = 0  # the runs that those rounds may add between them
    initial: int = 0  # the size of the space-filling design that it starts from
    folders: list[Path] = field(default_factory=list)  # of the rounds that it borrows, and its own
    lender: str | None = None  # the study that has yet to place some of those that it borrows

    @property
    def size(self) -> int:
        """Its runs, without the checks. Placing a round leaves this as it was."""
        posterior = sum(round_.runs for round_ in self.rounds if round_.kind == "posterior")
        return (self.asked or len(self.points)) + posterior

    @property
    def placed(self) -> Sequence[Point]:
        return placed_points(self.points, self.rounds)

    def identity(self) -> list[Any]:
        """What decides its points, and is the same before and after its rounds are placed."""
        rounds = [[str(round_.record), round_.within] for round_ in self.rounds]
        coarse = self.coarse and self.coarse.identity()
        return [self.points, rounds, self.size, self.allowance, coarse]

    def record(self) -> None:
        for path, content in self.unrecorded.items():
            if not path.exists():
                write_json(path, {"format": FORMAT, **content})
        if self.coarse:
            self.coarse.record()


def runs_asked(study: Study) -> int:
    return study.runs or max(20, 10 * len(study.ranges))


def over_given_points(study: Study, points: list[Point]) -> Study:
    ranges = covered_ranges(study, points)
    for name, (low, high) in ranges.items():
        if low == high and is_enough_to_analyse(len(points), study):
            raise OverbankError(
                f"studies.{study.name}: {name} is {low:g} in every row, so nothing can be learnt "
                f"about it. Add `fixed: {{{name}: {low:g}}}` to the study."
            )
    return study.model_copy(update={"ranges": ranges})


def is_enough_to_analyse(runs: int, study: Study) -> bool:
    return runs >= max(6, len(study.ranges) + 3)


def require_known_laws(study: Study) -> None:
    """Checks and a sweep's medians come from the laws, and are planned before any calibration."""
    for name in study.ranges:
        law = study.inputs[name]
        held = isinstance(study.design, Sweep) and name not in study.design.inputs
        if law.study and (study.checks or held):
            cure = f"List {name} under `design.inputs`" if held else "Remove `checks`"
            raise OverbankError(
                f"studies.{study.name}: its runs are planned before the posterior of {name} is "
                f"known. {cure}; or calibrate first, and give that law a copy of {law.files[0]} "
                "as `file`, in place of `study`."
            )


def design_folder(study: Study, case: Case, *kind: str) -> Path:
    limits = [sorted(study.constraints), study.fixed] if study.constraints else []
    key = digest([kind, study.seed, study.varying, study.choices, limits])
    return case.store.designs / f"{study.name}-{key[:_KEY_LENGTH]}"


def explicit_ranges(study: Study) -> Ranges:
    return {name: span for name, span in study.ranges.items() if study.inputs[name].range}


def given_points(study: Study, file: Path) -> list[Point]:
    if not (points := feasible(study, read_points(study, file))):
        raise OverbankError(
            f"{file}: no row meets `constraints`. Mend the rows or the constraints."
        )
    return points


def space_filling(
    study: Study,
    runs: int,
    case: Case,
    earlier: Iterable[Design],
    lent: SpaceFillingDesign | None = None,
) -> Design:
    """`earlier` are designs whose runs might serve; a new design starts from the one `lent`."""
    folder = design_folder(study, case, "space_filling")

    def done(design: SpaceFillingDesign) -> int:
        points = design.first(design.runs).with_fixed(study.fixed)
        return sum(run_name(case.name, point) in case.settled for point in points)

    def merit(design: SpaceFillingDesign) -> tuple[bool, int, bool, bool, int]:
        exact, count = design.ranges == study.ranges, done(design)
        return exact and count > 0, count, exact, design.spread == name, design.runs

    def borrowed() -> SpaceFillingDesign | None:
        """The design of another study or of this one's former name, whose runs cost nothing."""
        others = [d for d in _recorded(case, f"*-{folder.name[-_KEY_LENGTH:]}") if done(d)]
        others.sort(key=done, reverse=True)
        planned = (d.space_filling for d in earlier if d.space_filling)
        for other in chain(others, planned):
            # Sharing a design of the same laws would gain nothing: a fresh one has its points.
            is_other = (other.ranges, other.spread) != (study.ranges, name)
            # Hazard studies are compared, and an allowance moves their default ranges.
            fits = other.ranges == study.ranges or study.analysis.return_periods
            if is_other and fits and not law_gaps(study, other.first(runs)):
                return other
        return None

    recorded, name = _recorded(case, glob.escape(folder.name)), spread_name(study)
    old = max(recorded, key=merit) if len(recorded) > 1 else next(iter(recorded), None)
    narrowed = list(explicit_ranges(study))
    if old and (old.ranges, old.spread) != (study.ranges, name):
        if not done(old):
            old = None
        elif 2 * done(old) < old.runs:  # little is lost, as when a mistyped bound is mended
            narrowed = list(study.ranges)
    new = adapted(
        old or lent or borrowed() or SpaceFillingDesign(study.ranges), study, runs, narrowed
    )
    design = Design(
        study.model_copy(update={"ranges": new.ranges}),
        new.first(runs).with_fixed(study.fixed),
        space_filling=new,
    )
    if new is not old:
        path = folder / f"{digest([new.ranges, new.runs, new.drawn, new.spread])}.json"
        design.unrecorded[path] = {"design": vars(new)}
    return design


def filled_so_far(study: Study, case: Case) -> int:
    """The `runs` to which the study has already taken a space-filling design of this case.

    One that stopped before half its points were run does not count: the rest would cost too much.
    """
    sizes = [0]
    for design in _recorded(case, glob.escape(design_folder(study, case, "space_filling").name)):
        points = design.first(design.runs).with_fixed(study.fixed)
        joined = zip(design.joins_at, points, strict=True)
        done = [at for at, point in joined if run_name(case.name, point) in case.settled]
        if done and 2 * len(done) >= max(done):
            sizes.append(max(done))
    return min(max(sizes), runs_asked(study))


def _recorded(case: Case, folders: str) -> list[SpaceFillingDesign]:
    paths = ours(case.store.designs.glob(f"{folders}/*.json"))
    return [read_stored(path, read_design) for path in paths]


def posterior_rounds(study: Study, case: Case) -> list[Round]:
    """Those of a calibration, which go where the posterior lies."""
    if not (study.observed and study.calibration.rounds):
        return []
    observed = digest([study.fixed, file_digest(Path(study.observed))])
    folder = design_folder(study, case, "posterior", case.name, observed)
    size, first = study.calibration.round_runs, runs_asked(study)
    return [
        Round(n + 1, first + n * size, size, folder / f"{n + 1}-{size}.json", kind="posterior")
        for n in range(study.calibration.rounds)
    ]


def add_checks(design: Design, case: Case) -> None:
    """Direct draws from the dependent law; a longer list starts with the shorter one."""
    study = design.study
    if not study.checks:
        return
    folder = design_folder(study, case, "checks", digest(describe_laws(study)))
    lists = [read_stored(path)["points"] for path in ours(folder.glob("*.json"))]
    points: list[Point] = max(lists, key=len, default=[])
    if len(points) < study.checks:
        from overbank.laws.joint import JointLaw

        more = study.checks - len(points)
        points += as_points(
            study, JointLaw(study, dependent=True).sample(more, study.seed + 7919 + len(points))
        )
        design.unrecorded[folder / f"{len(points)}.json"] = {"points": points}
    design.checks = points[: study.checks]
