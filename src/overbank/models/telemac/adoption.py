"""Turning an existing case into one with inputs: friction and inflow, wherever it keeps them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from overbank.config.models import TelemacSpec
from overbank.errors import OverbankError, located
from overbank.models.telemac.case import MAX_STEERING_BYTES, Case
from overbank.models.telemac.data_files import LiquidBoundaries
from overbank.models.telemac.deck import LIQUID, fill
from overbank.models.telemac.mesh import Mesh
from overbank.models.telemac.overruled import COEFFICIENT, ZONES, friction_source
from overbank.models.telemac.solver import find_solver
from overbank.models.telemac.steering import FILE_OF_SWITCH, TRUE, Steering
from overbank.models.telemac.syntax import entries, plain_number
from overbank.models.templates import SUFFIX
from overbank.text import read_text

_HOOK = """\
def scale_friction(run, friction_factor):
    friction = run.field("BOTTOM FRICTION")
    run.set_field("BOTTOM FRICTION", friction * friction_factor)
"""
_WRITTEN_FOR_V8 = (
    "So this case was written before v9, where some defaults differ (TREATMENT OF NEGATIVE DEPTHS "
    "above all). To keep an earlier calibration, put those lines back and set `version: v8p5r0`."
)
_ZONE_LAW = re.compile(
    r"^([^*\n]*?\b(?:HAAL|CHEZ|STRI|MANN|NIKU|LOGW|COWH)[ \t]+)([\d.]+(?:[ED][-+]?\d+)?)",
    re.MULTILINE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Offer:
    name: str
    value: float  # the one that gives the case as it is
    meaning: str


@dataclass
class Adopted:
    """`files` go in the new case folder; `stand_ins` are those that lay outside the old one."""

    files: dict[str, Path | bytes] = field(default_factory=dict)
    stand_ins: dict[str, str] = field(default_factory=dict)
    offers: list[Offer] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    hook: str = ""
    centre: tuple[float, float] = (0, 0)


def adopt(path: Path) -> Adopted:
    if not path.is_file() or path.name.endswith(SUFFIX):
        raise OverbankError(f"--from: {path} is not a steering file. Name one, such as my.cas.")
    return _Adoption(path).adopted


class _Adoption:
    def __init__(self, path: Path) -> None:
        self.adopted = Adopted()
        spec = TelemacSpec(kind="telemac", case=".", steering=path.name)
        solver = find_solver(spec.version)
        self.blank = Steering(solver.dictionary())
        self.text = read_text(path, MAX_STEERING_BYTES)
        dropped = self._drop_switches()
        if self.adopted.notes:
            self.adopted.notes.append(_WRITTEN_FOR_V8)
        with located(path):
            self.steering = Steering.parse(self.text, solver.dictionary())
        self.case = Case(spec.model_copy(update={"keywords": dropped}), path.parent, solver)
        self.case.sources[path.name].text = self.text
        self.copies = {name: self._copy(name) for name in self.case.sources}
        self.adopted.centre = _low_centre(Mesh.read(self.case.geometry))
        self.text = _inert(self.text)
        self._offer_friction()
        self._offer_inflow()
        if not self.adopted.offers:
            self._offer("diffusivity", "VELOCITY DIFFUSIVITY", 1e-6)
        self._template(path.name, self.text)

    def _drop_switches(self) -> dict[str, None]:
        """Blank out what v9 refuses; return the keywords of the files that were switched off."""
        dropped: dict[str, None] = {}
        for name, start, values in list(entries(self.text)):
            if name in FILE_OF_SWITCH and values:
                self._erase(start, values[-1].end)
                self.adopted.notes.append(f"Removed {name} from the copy: TELEMAC v9 refuses it.")
                if values[0].text.upper() not in TRUE:
                    dropped[FILE_OF_SWITCH[name]] = None
        for name, start, values in list(entries(self.text)):
            if (keyword := self.blank.dictionary.find(name)) and keyword.english in dropped:
                self._erase(start, values[-1].end)
                self.adopted.notes.append(f"Removed {name} too, which was switched off.")
        return dropped

    def _erase(self, start: int, end: int) -> None:
        self.text = self.text[:start] + re.sub(".", " ", self.text[start:end]) + self.text[end:]

    def _copy(self, name: str) -> str:
        copy = name
        if Path(name).is_absolute() or name.startswith(".."):
            copy = f"elsewhere/{len(self.adopted.stand_ins)}/{Path(name).name}"
            self.adopted.stand_ins[name] = copy
        self.adopted.files[copy] = self.case.sources[name].path
        return copy

    def _template(self, name: str, text: str) -> None:
        del self.adopted.files[self.copies[name]]
        self.adopted.files[self.copies[name] + SUFFIX] = text.encode()

    def _file(self, keyword: str) -> tuple[str, str]:
        """Its name and its text; both empty if the case has none."""
        if not self.steering.text(keyword):
            return "", ""
        name = self.case.members(self.steering.text(keyword))[0]
        return name, self.case.sources[name].text

    def _offer_friction(self) -> None:
        source, (zones, text) = friction_source(fill(self.case, {})), self._file(ZONES)
        if not source or (source == ZONES and not _ZONE_LAW.search(text)):
            return
        if source == ZONES:
            scaled = _ZONE_LAW.sub(lambda m: m[1] + _times(m[2], "friction_factor"), _inert(text))
            self._template(zones, scaled)
            meaning = f"multiplies the coefficient of each zone in {zones}"
        elif source != COEFFICIENT:
            self.adopted.files["friction.py"] = _HOOK.encode()
            self.adopted.hook = "friction.py:scale_friction"
            meaning = f"multiplies the friction coefficient in the {source.lower()}"
        else:
            self._offer("friction", COEFFICIENT, 50)
            return
        self.adopted.offers.append(Offer("friction_factor", 1, meaning))

    def _offer_inflow(self) -> None:
        steady = any(map(float, self.steering.values.get("PRESCRIBED FLOWRATES", [])))
        if steady:
            self._replace("PRESCRIBED FLOWRATES", lambda value: _times(value, "flow_factor"))
        name, text = self._file(LIQUID)
        if varying := bool(LiquidBoundaries(text).flow_columns):
            original = f"original_{Path(name).name}"
            self._template(name, f'{{{{ scaled_inflows("{original}", flow_factor) }}}}\n')
            self.adopted.files[original] = self.case.sources[name].path
        if steady or varying:
            self.adopted.offers.append(Offer("flow_factor", 1, "multiplies every prescribed flow"))

    def _offer(self, name: str, keyword: str, default: float) -> None:
        if keyword not in self.steering.values:
            found = self.blank.keyword(keyword)
            self.text = f"{found.french if self.steering.french else keyword} = 0\n{self.text}"
        self._replace(keyword, lambda _: f"{{{{ {name} }}}}")
        value = self.steering.number(keyword, default) or default
        self.adopted.offers.append(Offer(name, value, f"the {keyword}"))

    def _replace(self, keyword: str, template: Callable[[str], str]) -> None:
        """In the steering file; from its end, so that earlier positions hold."""
        for name, _, values in reversed(list(entries(self.text))):
            if (found := self.blank.dictionary.find(name)) and found.english == keyword:
                for _, value, start, end in reversed(values):
                    self.text = self.text[:start] + template(value) + self.text[end:]


def _times(number: str, factor: str) -> str:
    value = float(plain_number(number))
    return f"{{{{{value!r}*{factor}}}}}" if value else number


def _inert(text: str) -> str:
    """Braces that Jinja would act on can only be in comments and titles: part them."""
    return re.sub(r"\{(?=[{%#])", "{ ", text)


def _low_centre(mesh: Mesh) -> tuple[float, float]:
    """The middle of a triangle that is likely to get wet: the lowest of the most central."""
    x, y, bed = (values[mesh.triangles].mean(axis=1) for values in (mesh.x, mesh.y, mesh.bed))
    central = np.argsort(np.hypot(x - np.median(x), y - np.median(y)))[: len(x) // 10 + 1]
    lowest = central[bed[central].argmin()]
    digits = max(0, 2 - int(np.log10(np.ptp(mesh.x[mesh.triangles[lowest]]))))
    return round(float(x[lowest]), digits), round(float(y[lowest]), digits)
