"""One study with every override applied: all that a step of the workflow is told."""

from typing import Any, Literal

from pydantic import Field

from overbank.config.analysis import Analysis, Event
from overbank.config.base import Block
from overbank.config.calibration import Calibration
from overbank.config.coarse import Coarse
from overbank.config.dependence import Dependence
from overbank.config.designs import DesignSpec, SpaceFilling
from overbank.config.kinds import ModelSpec
from overbank.config.laws import Input
from overbank.config.maps import Maps
from overbank.config.models import TableSpec
from overbank.config.outputs import Output

Value = float | str
Point = dict[str, Value]
SurrogateKind = Literal["auto", "kriging"]


class LawSpec(Block):
    """The four blocks of a config that define the joint law of the inputs."""

    inputs: dict[str, Input] = Field(default_factory=dict)
    fixed: Point = Field(default_factory=dict)
    dependence: list[Dependence] = Field(default_factory=list)
    constraints: list[str] = Field(default_factory=list)


class Study(LawSpec):
    name: str = "study"
    seed: int = 0
    store: str = "store"
    model: ModelSpec | None = None
    groups: dict[str, list[str]] = Field(default_factory=dict)
    outputs: dict[str, Output] = Field(default_factory=dict)
    events: dict[str, Event] = Field(default_factory=dict)
    analysis: Analysis = Field(default_factory=Analysis)
    design: DesignSpec = Field(default_factory=SpaceFilling)
    runs: int | None = None
    coarse: Coarse | None = None
    design_flood_runs: int | None = None
    checks: int = 0
    surrogate: SurrogateKind = "auto"
    max_failed: float = 0.02
    observed: str | None = None
    calibration: Calibration = Field(default_factory=Calibration)
    maps: Maps | None = None
    ranks: int | None = Field(default=None, exclude=True)  # no step may depend on it
    # Worked out when the campaign is planned.
    case: str = ""  # the staged copy of the model, by its folder in the store
    ranges: dict[str, tuple[float, float]] = Field(default_factory=dict)
    choices: dict[str, list[str]] = Field(default_factory=dict)
    _is_coarse: bool = False  # no setting, so that steps need not declare it

    @property
    def is_coarse(self) -> bool:
        """Whether it is another's `coarse_study`, whose model may lack some of the outputs."""
        return self._is_coarse

    @property
    def varying(self) -> list[str]:
        """The columns of every array of inputs. Sorted, so that the config's order is moot."""
        return sorted(self.ranges)

    @property
    def varying_as_written(self) -> list[str]:
        """The same inputs in the config's order, for tables and figures."""
        return [name for name in self.inputs if name in self.ranges]

    def coarse_study(self) -> "Study":
        """The same study of the coarse model alone, with that model's runs, ranks and case."""
        assert self.coarse
        alone: dict[str, Any] = {"coarse": None, "checks": 0, "design_flood_runs": 0}
        if isinstance(self.coarse.model, TableSpec):  # whose rows hold no series
            alone["outputs"] = {
                n: out.unbounded() for n, out in self.outputs.items() if not out.series
            }
        study = self.model_copy(update=dict(self.coarse) | alone)
        study._is_coarse = True
        return study

    def with_outputs(self, outputs: dict[str, Output]) -> "Study":
        """The same study of these outputs alone, and of their events."""
        events = {name: event for name, event in self.events.items() if event.output in outputs}
        return self.model_copy(update={"outputs": outputs, "events": events})
