"""The thinned mesh of a case, made once, and each run carried over to it.

Runs are named after the case and its settings, and never after the mesh that thinning gives, which
may differ with rounding or with a better method. So the first job leaves its mesh beside the runs,
and every later one takes that.
"""

import contextlib
import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from overbank.errors import OverbankError, located
from overbank.files import DIGEST_LENGTH, atomic, atomic_folder, digest
from overbank.models.spatial import Overview
from overbank.models.telemac import clock
from overbank.models.telemac.boundaries import open_boundaries
from overbank.models.telemac.case import GEOMETRY, TelemacCase
from overbank.models.telemac.deck import BOUNDARIES, BREACHES, USER_FORTRAN, Deck
from overbank.models.telemac.dictionary import Keyword
from overbank.models.telemac.friction import ZONES_FILE
from overbank.models.telemac.sources import PLACEHOLDER
from overbank.models.telemac.steering import Steering
from overbank.models.telemac.thinned import breaches, mesh_files, numbers, refusals, time_step
from overbank.models.telemac.thinned.features import Features
from overbank.models.telemac.user_fortran import UserFortran
from overbank.spatial import selafin
from overbank.spatial.mesh import Mesh
from overbank.spatial.thinning.lift import Lift
from overbank.spatial.thinning.transfer import Thinning

# Raise it when a run on the same mesh would get another step, or other files or keywords: all
# thinned runs then get new names. Another mesh needs none, since stored runs keep theirs.
FORMAT = 2
_BESIDE_RUNS = Path("mesh", "thinned.npz")
CACHE = Path(".overbank/thinned")  # in the study folder, and in a staged case
# A tenth of the nodes are kept; but a mesh that is coarse already keeps up to a third of them.
_SHARE, _SMALL_SHARE, _FEW_NODES = 1 / 10, 1 / 3, 500
_SMOOTHINGS = "BOTTOM SMOOTHINGS"
_SETS_BED = re.compile(r"""set_field\(\s*["'](BOTTOM|FOND|B)["']""", re.IGNORECASE)
_READ_BY_FORTRAN = (USER_FORTRAN, "T2DFO1", "T2DFO2")


class ThinnedCase:
    def __init__(
        self, case: TelemacCase, fine: Callable[[], Mesh], runs_folder: Callable[[], Path | None]
    ) -> None:
        assert case.spec.thin is not None
        self._case, self._spec, self._fine = case, case.spec.thin, fine
        self._runs_folder = runs_folder

    def fingerprint(self) -> dict[str, str]:
        """Settings alone, so that runs have the same names on every machine."""
        return {"model.thin": digest([FORMAT, self._spec.nodes, self._spec.time_step])}

    @cached_property
    def thinning(self) -> Thinning:
        folder = self._runs_folder()
        if folder and (folder / _BESIDE_RUNS).is_file():
            return Thinning.load(folder / _BESIDE_RUNS)
        return self._thinned_here()

    def keep_beside_runs(self) -> None:
        """Before a job uses the mesh. Of jobs that start together, one wins."""
        folder = self._runs_folder()
        if folder and not (folder / _BESIDE_RUNS).is_file():
            with atomic_folder(folder / _BESIDE_RUNS.parent) as draft:
                self._thinned_here().save(draft / _BESIDE_RUNS.name)

    def _thinned_here(self) -> Thinning:
        if (path := self._case.root / self._saved_as).is_file():
            return Thinning.load(path)
        from overbank.spatial.thinning.rounds import thin

        thinning = thin(*self._orders)
        with contextlib.suppress(OSError), atomic(path) as draft:  # the folder may be read-only
            thinning.save(draft)
        return thinning

    @cached_property
    def lift(self) -> Lift:
        return Lift(self.thinning, self._ground)

    def mesh(self) -> Mesh:
        return self.thinning.mesh(self._fine())

    def stage(self, folder: Path) -> None:
        (folder / CACHE).mkdir(parents=True, exist_ok=True)
        self.thinning.save(folder / self._saved_as)

    def check(self, decks: Sequence[Deck]) -> None:
        """Raise OverbankError for whatever cannot be carried over."""
        refusals.refuse_case(self._case, len(self._fine().x), self._spec.trust_fortran)
        seen = set()
        for deck in decks:
            self.time_steps(deck.main)
            for steering, keyword, name in _files(deck):
                if (file := (name, content := deck.files[name])) in seen:
                    continue
                seen.add(file)
                if _is_selafin(keyword) and isinstance(content, Path):
                    with selafin.reading(content) as reader:
                        mesh_files.require_fine(reader.header, self.thinning)
                with located(deck.origins[name]):
                    self._text(deck, steering, keyword, name)
            for steering in deck.steerings.values():
                self._keywords(deck, steering)

    def time_steps(self, steering: Steering) -> list[float | None]:
        """The step to try first, then shorter ones for a run that fails. None is the case's."""
        spec, case = self._spec, self._case
        if spec.time_step:
            time_step.require_fixed(steering)
        elif not time_step.is_ours_to_set(steering):
            return [None]
        # Where the duration varies between runs, the step must not vary with it.
        lengths = case.setting("DURATION") + case.setting(time_step.COUNT)
        same_end = bool(lengths) and not (case.spec.duration or PLACEHOLDER.search(lengths))
        own = steering.number(time_step.STEP, 1)
        factor = spec.time_step / own if spec.time_step else self._growth
        shares = [factor, factor**0.5] if factor > 1 else [factor]
        steps = [time_step.longest(steering, own * share, same_end) for share in shares]
        found = dict.fromkeys([*steps, own] if factor >= 1 else steps)
        return [None if step == own else step for step in found]

    def facts(self, own: Steering, as_run: Steering) -> dict[str, Any]:
        """What a run's record says of its mesh and of its step."""
        before, step = (steering.number(time_step.STEP, 1) for steering in (own, as_run))
        before = before if time_step.is_ours_to_set(as_run) else step
        return {"mesh": self.thinning.name, "time_step": step, "own_time_step": before}

    def fill_fortran(self, deck: Deck, names: Mapping[str, Any]) -> None:
        """No rule finds node numbers in Fortran, so there `nearest_node` gives the coarse ones."""
        fine = self._fine()
        coarse = {"nearest_node": lambda x, y: self._nodes([fine.nearest_node(x, y) + 1])[0]}
        templates = {source.path: source for source in self._case.sources.values()}
        for name, origin in deck.origins.items():
            if name.startswith(_READ_BY_FORTRAN) and templates[origin].templated:
                deck.files[name] = templates[origin].template.render({**names, **coarse})

    def carry_over(self, deck: Deck, folder: Path, shelf: Path | None, attempt: int) -> None:
        """Rewrite a run that is laid out in `folder`. `shelf` keeps the files that runs share."""
        laid_out = deck.within(folder)
        keywords = [(s, self._keywords(laid_out, s)) for s in deck.steerings.values()]
        writers: dict[str, tuple[object, Callable[[Path], object]]] = {}
        for steering, keyword, name in _files(laid_out):
            with located(deck.origins[name]):
                if _is_selafin(keyword):
                    passes = (
                        int(deck.main.number(_SMOOTHINGS, 0))
                        if name == deck.main.text(GEOMETRY)
                        else 0
                    )
                    write = partial(mesh_files.write_selafin, thinning=self.thinning)
                    writers[name] = passes, partial(write, folder / name, smoothings=passes)
                elif (text := self._text(laid_out, steering, keyword, name)) is not None:
                    writers[name] = digest(text), partial(Path.write_bytes, data=text.encode())
        for name, (variant, writer) in writers.items():
            _replace(folder / name, writer, shelf, variant)
        for steering, values in keywords:
            steering.values |= values
        deck.main.values.pop(_SMOOTHINGS, None)  # on coarse cells it would flatten the dykes
        time_step.damp_wiggles(deck.main)
        steps = self.time_steps(deck.main)  # a hook may have left fewer to try
        if step := steps[min(attempt, len(steps) - 1)]:
            time_step.change(deck, step)

    def overview(self, fine: Overview, deck: Deck, hook_code: str) -> Overview:
        thinning, zones = self.thinning, fine.zones
        boundaries = [replace(b, nodes=thinning.numbers[b.nodes]) for b in open_boundaries(deck)]
        zones = zones and replace(zones, of_node=zones.of_node[thinning.kept])
        lines = list(self._described(deck.main))
        if _SETS_BED.search(hook_code) or UserFortran(deck).sets_bed:
            lines.append(
                "Your code changes the bed, and thinning saw only that of the files. Put a narrow "
                "dyke or ditch in the geometry file, so that its nodes are kept."
            )
        return replace(fine, boundaries=boundaries, zones=zones, lines=[*lines, *fine.lines])

    def _described(self, steering: Steering) -> Iterator[str]:
        thinning, bed = self.thinning, self._ground.bed
        count, wanted = len(thinning.kept), self._orders[1]
        short = f" Its outline and shapes allow no fewer, though {wanted:,} were wanted."
        yield f"Thinned from {len(bed):,} nodes to {count:,}.{short if count > wanted else ''}"
        moved = np.abs(thinning.interpolate(bed[thinning.kept]) - bed)
        half, most = np.quantile(moved, [0.5, 0.95])
        yield f"The bed moves by {half:.2f} m or less at half the nodes, and {most:.2f} m at 95%."
        own = steering.number(time_step.STEP, 1)
        if step := self.time_steps(steering)[0]:
            yield f"The time step goes from {own:g} s to {step:.4g} s."
        elif time_step.is_ours_to_set(steering) and self._spec.time_step != own:
            cause = f"the {clock.PERIOD} is too short for a longer one"
            if self._growth < 2 and len(self._features.structures()):
                cause = "weirs or culverts could swing with a longer one"
            yield f"The time step stays {own:g} s: {cause}."

    def _text(self, deck: Deck, steering: Steering, keyword: Keyword, name: str) -> str | None:
        """A text file on the coarse mesh; None for one that needs no change."""
        thinning, file = self.thinning, keyword.english
        if keyword.role == "CONLIM":
            return mesh_files.boundary_conditions(deck.text(name), thinning)
        if file == ZONES_FILE:
            return mesh_files.zones(deck.text(name), thinning)
        if file == BREACHES:
            widths, origin = steering.flag("INITIAL WIDTHS OF BREACHES"), self._case.origin
            text = deck.text(name)
            return breaches.carried_over(text, widths, self._nodes, self._ground, origin, thinning)
        readers = numbers.readers(int(steering.number("TYPE OF WEIRS", 1)))
        renumber = partial(self._nodes, exact=file == numbers.WEIRS)
        if file == numbers.HARMONICS:
            readers[file], renumber = numbers.ranks_in_harmonics, partial(self._ranks, deck)
        if file not in readers:
            return None
        values = list(readers[file](text := deck.text(name)))
        return numbers.replaced(text, values, renumber(list(map(numbers.whole_number, values))))

    def _keywords(self, deck: Deck, steering: Steering) -> dict[str, list[str]]:
        changed = {}
        for keyword in steering.values.keys() & {*numbers.NODE_KEYWORDS, numbers.RANK_KEYWORD}:
            renumber = (
                self._nodes if keyword in numbers.NODE_KEYWORDS else partial(self._ranks, deck)
            )
            with located(keyword):
                changed[keyword] = list(
                    map(str, renumber(list(map(int, steering.values[keyword]))))
                )
        return changed

    def _nodes(self, nodes: Sequence[int], exact: bool = False) -> list[int]:
        """Both numberings start at 1 here, and a number below that stays as it is."""
        fine, thinning = np.array(nodes, int), self.thinning
        if (fine > len(thinning.holder)).any():
            raise OverbankError(
                f"it names node {fine.max()}, and the mesh has {len(thinning.holder):,}. Mend it."
            )
        named = fine[fine > 0] - 1
        if exact and (thinning.numbers[named] < 0).any():
            raise OverbankError(
                "its nodes are only known once a run is filled in, so the thinned mesh has not "
                "kept them. Write their numbers in full in the file, outside any loop."
            )
        fine[fine > 0] = thinning.stand_ins(named, self._ground.bed) + 1
        return fine.tolist()

    def _ranks(self, deck: Deck, ranks: Sequence[int]) -> list[int]:
        """The same for the last column of the boundary conditions file."""
        rows = mesh_files.kept_boundary_rows(deck.text(deck.main.text(BOUNDARIES)), self.thinning)
        new = {old: rank for rank, old in enumerate(rows[:, mesh_files.RANK_COLUMN].tolist(), 1)}
        for rank in set(ranks) - new.keys() - {0}:
            raise OverbankError(f"boundary node {rank} is on no open boundary. Name one that is.")
        return [new.get(rank, 0) for rank in ranks]

    @cached_property
    def _features(self) -> Features:
        return Features(self._case, self._fine())

    @cached_property
    def _ground(self) -> Mesh:
        return self._features.ground()

    @cached_property
    def _orders(self) -> tuple[Mesh, int, np.ndarray, np.ndarray]:
        """The arguments of `thin`."""
        count = len(self._ground.x)
        usual = round(max(_SHARE * count, min(_SMALL_SHARE * count, _FEW_NODES)))
        if (nodes := self._spec.nodes or usual) >= count:
            raise OverbankError(
                f"model.thin.nodes: the mesh has only {count:,} nodes. Ask for fewer."
            )
        return self._ground, nodes, self._features.nodes(), self._features.zones()

    @cached_property
    def _saved_as(self) -> Path:
        """Named after all that it rests on, so that an edit of anything else finds it again."""
        mesh, nodes, kept, zones = self._orders
        key = hashlib.sha256(f"{FORMAT} {nodes}".encode())
        for array in (mesh.in_metres(), mesh.triangles, mesh.bed, kept, zones):
            key.update(array.tobytes())
        return CACHE / f"{key.hexdigest()[:DIGEST_LENGTH]}.npz"

    @cached_property
    def _growth(self) -> float:
        return time_step.growth(self._fine(), self.thinning, self._features.structures())


def _files(deck: Deck) -> Iterator[tuple[Steering, Keyword, str]]:
    """The files that a run reads."""
    for steering in deck.steerings.values():
        for keyword, name in steering.files():
            if keyword.read and name in deck.files and steering.uses(keyword.english):
                yield steering, keyword, name


def _is_selafin(keyword: Keyword) -> bool:
    return keyword.role.startswith("SELAFIN")


def _replace(
    path: Path, write: Callable[[Path], object], shelf: Path | None, variant: object
) -> None:
    """A link to a file that runs share stays a link, so that they also share their partition."""
    if not (shelf and path.is_symlink()):
        with atomic(path) as draft:
            write(draft)
        return
    shared = shelf / f"thinned-{digest([path.readlink().name, variant])}"
    if not shared.is_file():
        with atomic(shared) as draft:
            write(draft)
    path.unlink()
    path.symlink_to(shared)
