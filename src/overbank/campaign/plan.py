"""All the studies of the current folder, planned."""

from collections.abc import Mapping
from itertools import takewhile
from pathlib import Path
from typing import Any

from overbank.campaign.flood_maps import check_flood_maps
from overbank.campaign.store import Store
from overbank.campaign.study_plan import StudyPlan, named_study, plan_study
from overbank.config.load import CONFIG_FILE, load_config
from overbank.config.study import Study
from overbank.errors import OverbankError, located, nearest

RESULTS = Path("results")


class Plan:
    def __init__(
        self, file: Path = CONFIG_FILE, overrides: Mapping[str, Any] | None = None
    ) -> None:
        self.file = file
        config = load_config(file, overrides)
        self.config = config.model_copy(update={"store": str(Path(config.store).expanduser())})
        root = Path(self.config.store)
        if root.resolve().is_relative_to(RESULTS.resolve()) or root.resolve() == Path.cwd():
            raise OverbankError(
                f"{file}: store: give the runs a folder of their own, outside {RESULTS}/, "
                "which may be cleared at any time."
            )
        self.store = Store(root)
        with located(file):
            self._named = {name: named_study(self.config, name) for name in config.studies}
        self._studies: dict[str, StudyPlan] = {}

    def study(self, name: str) -> StudyPlan:
        if name not in self.config.studies:
            raise OverbankError(f"there is no study '{name}'. {nearest(name, self.config.studies)}")
        if name not in self._studies:
            earlier = [self.study(other).design for other in self._alike_before(name)]
            with located(self.file):
                self._studies[name] = plan_study(self._named[name], self.store, earlier)
        return self._studies[name]

    def _alike_before(self, name: str) -> list[str]:
        """The studies above this one in the config that, laws apart, would share its runs."""

        def shared(study: Study) -> list[Any]:
            choices = {name: spec.values for name, spec in study.inputs.items()}
            return [study.model, study.seed, study.fixed, study.constraints, choices]

        before = takewhile(lambda other: other != name, self._named)
        own = shared(self._named[name])
        return [other for other in before if shared(self._named[other]) == own]

    @property
    def studies(self) -> list[StudyPlan]:
        return [self.study(name) for name in self.config.studies]

    @property
    def parts(self) -> list[StudyPlan]:
        """Every study, each followed by its coarse runs and its design floods if it has any."""
        return [part for study in self.studies for part in study.parts]

    def check(self) -> None:
        """Refuse what would waste a run. Slower than planning, which trusts the laws."""
        from overbank.analysis.check import check_analysis
        from overbank.laws.check import check_laws

        with located(self.file):
            for study in self._named.values():
                check_laws(study)
                self._check_posteriors(study)
        for plan in self.studies:
            with located(self.file):
                check_analysis(plan.study)
                plan.check()
        with located(self.file):
            check_flood_maps({plan.study.name: plan for plan in self.studies})

    def _check_posteriors(self, study: Study) -> None:
        calibrated = [name for name, entry in self.config.studies.items() if entry.observed]
        for name, spec in study.inputs.items():
            if spec.study and (spec.study not in calibrated or spec.study == study.name):
                raise OverbankError(
                    f"inputs.{name}.study: '{spec.study}' is not another study with `observed`. "
                    f"Give this law under the `inputs` of the study that uses the posterior. "
                    f"{nearest(spec.study, calibrated)}"
                )
