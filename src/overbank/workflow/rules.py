"""What the rules are written with: the planned campaign, and the command of a batch of runs."""

import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from overbank.bundle import BUNDLE
from overbank.campaign.batches import Batch
from overbank.campaign.compute import Compute
from overbank.campaign.manifest import STATE, Manifest
from overbank.campaign.plan import RESULTS, Plan
from overbank.campaign.readings import runs_users_code
from overbank.campaign.site import Site
from overbank.campaign.store import read_stored
from overbank.errors import OverbankError, exit_on_error
from overbank.files import write_json
from overbank.threads import ONE_THREAD
from overbank.workflow.controller import take_control
from overbank.workflow.given_config import config_of
from overbank.workflow.interpreter import offer_python
from overbank.workflow.provenance import provenance_so_far
from overbank.workflow.results import result_files
from overbank.workflow.set_aside import keys_of, set_aside
from overbank.workflow.settings import frozen, settings_files
from overbank.workflow.sites import site_of_workflow
from overbank.workflow.stages import StageOutline, Stages
from overbank.workflow.warm_start import WarmStarts

PYTHON = " ".join([*map("=".join, ONE_THREAD.items()), '"$OVERBANK_PYTHON" -P'])
WORKER = (
    f"{PYTHON} -m overbank.campaign.worker "
    "{wildcards.batch:q} 2>&1 | tee {log:q} >&2 && touch {output:q}"
)
_HANDED_DOWN = STATE / "for_jobs.json"
_OTHER_EXECUTOR = (
    "With this executor, the budget counts only the time in runs, a job has overbank-job-cores "
    "cores, and no job is adopted. On SLURM, `--profile slurm_profile` does better."
)


class Campaign:
    """The studies, planned by the Snakemake in control.

    Reading the Snakefile only plans: it writes nothing to the store, and claims nothing. The
    campaign begins when Snakemake first asks for a rule's inputs, if it is to run jobs.

    Snakemake reads the Snakefile again for a `run:` rule, and in each job of a user's rule or of
    another executor. Such a copy is handed what was decided, since the store has changed since.
    """

    @classmethod
    def of(cls, workflow: Any, config: Mapping[str, Any]) -> "Campaign":
        """One for a workflow, though Snakemake reads a module anew for each `use rule`."""
        if not hasattr(workflow, "overbank"):
            workflow.overbank = cls(workflow, config)  # where our executor finds it too
        with exit_on_error():
            if workflow.overbank.config != config:
                raise OverbankError(
                    "two modules of Overbank with different configs would share one results/. "
                    "Use one, and give each variant a study with its own `model`."
                )
        return workflow.overbank

    def __init__(self, workflow: Any, config: Mapping[str, Any]) -> None:
        self._workflow, self._has_begun = workflow, not workflow.is_main_process
        self._settings: dict[str, dict[str, list[str]]] = {}
        self._declared: list[tuple[tuple[str, ...], str | None]] = []
        self.config = config
        resources = workflow.resource_settings
        self._cores_were_given = resources.cores is not None
        if not (resources.cores or resources.nodes):  # so that a bare `snakemake` works
            resources.cores = len(os.sched_getaffinity(0))
        with exit_on_error():
            offer_python()
            if workflow.is_main_process:
                file, self._overrides = config_of(workflow, config)
                self.plan = Plan(file, self._overrides)
                self.plan.check()
                self.stages = Stages(self.plan)
                self.outline = self.stages.outline()
            else:
                told = read_stored(_HANDED_DOWN)
                self.site = Site(Compute(), elsewhere=told["elsewhere"])
                self.plan = Plan(Path(told["config_file"]), told["overrides"])
                self.outline, self._settings = StageOutline(**told["outline"]), told["settings"]
            self.studies = {study.study.name: study.study for study in self.plan.studies}

    def begin(self) -> None:
        if self._has_begun:
            return
        self._has_begun = True
        with exit_on_error():
            self.site = site_of_workflow(self._workflow, self._cores_were_given)
            if not self.site.passive:
                take_control(Path.cwd())
                self._prepare()
            self.stages.begin(self.site)
        # As --rerun-incomplete, which is always right here: every result is written whole.
        self._workflow.dag_settings.force_incomplete = True
        # It may have listed results/ before files were set aside. Clearing alone would leave each
        # folder that it has listed looking empty.
        self._workflow.iocache.clear()
        self._workflow.iocache.exists_local.has_inventory.clear()

    def _prepare(self) -> None:
        self.site.begin_campaign()
        if self.site.elsewhere:
            print(_OTHER_EXECUTOR, file=sys.stderr)
        if not (self.site.on_slurm or self.site.elsewhere):
            self._start_jobs_warm()
            # Snakemake's usual limit is for clusters, and wakes it every second for each job done.
            scheduling = self._workflow.scheduling_settings
            if (rate := scheduling.max_jobs_per_timespan) and rate.max_jobs >= 100 * rate.timespan:
                scheduling.max_jobs_per_timespan = None
        for plan in self.plan.parts:
            if plan.case:
                self.plan.store.create()
                plan.design.record()
                plan.case.stage()
        for fields, traced in self._declared:
            for study in self.studies.values():
                settings_files(study, fields, refresh=True, step=traced)
        set_aside(self.plan, keys_of(dict(self._reads())), self._overrides)
        told = {"outline": asdict(self.outline), "settings": self._settings}
        config = {"config_file": str(self.plan.file), "overrides": self._overrides}
        write_json(_HANDED_DOWN, told | config | {"elsewhere": self.site.elsewhere})

    def _start_jobs_warm(self) -> None:
        of_runs, of_tables = WarmStarts("runs"), WarmStarts("collect")
        for rule in filter(is_ours, self._workflow.rules):
            if rule.shellcmd == WORKER:
                rule.run_func = of_runs.instead_of(rule)
            elif rule.script and Path(rule.script).stem.startswith("collect"):
                rule.run_func = of_tables.instead_of(rule)

    def settings(self, *fields: str, traced: str | None = None) -> Callable[[Any], list[str]]:
        """`traced` names a step that may run a user's code; see `campaign/readings.py`."""
        if (key := f"{traced} {fields}") not in self._settings:
            self._declared.append((fields, traced))
            with exit_on_error():
                self._settings[key] = {
                    name: settings_files(study, fields, refresh=False, step=traced)
                    for name, study in self.studies.items()
                }

        def files(wildcards: Any) -> list[str]:
            self.begin()
            return self._settings[key][wildcards.study]

        return files

    def _reads(self) -> Iterator[tuple[str, list[Any]]]:
        """Each file that our rules could make in results/, and its rule's inputs and parameters."""
        for rule in filter(is_ours, self._workflow.rules):
            if any(Path(path).parts[0] not in (RESULTS.name, STATE.name) for path in rule.output):
                raise OverbankError(
                    f"rule {rule.name}: Overbank's files cannot be given a prefix or another "
                    "folder. Remove that, and choose the study folder with `--directory`."
                )
            outputs = [str(path) for path in rule.output if path.startswith(f"{RESULTS}/")]
            for study in self.studies if outputs else ():
                wildcards = SimpleNamespace(study=study)
                if outputs[0].endswith("runs.csv") and study not in self.outline.run_lists:
                    continue
                given = (x(wildcards) if callable(x) else x for x in [*rule.input, *rule.params])
                flat = (x for item in given for x in (item if isinstance(item, list) else [item]))
                reads = [_of_study(x, study) if isinstance(x, str) else x for x in flat]
                yield from ((_of_study(path, study), reads) for path in outputs)

    def pilots(self, wildcards: Any) -> list[str]:
        self.begin()
        return self.stages.pilots()

    def results(self, study: str) -> list[str]:
        return [f"{RESULTS}/{study}/{name}" for name in result_files(self.plan.study(study))]

    def called_directly(self) -> list[str]:
        """The posteriors for which the model itself is called, and says only then what it used."""
        direct = (name for name, s in self.studies.items() if runs_users_code(s, "calibrate"))
        return [f"{RESULTS}/{name}/posterior.csv" for name in direct]

    def provenance(self) -> str:
        return frozen("provenance", provenance_so_far(self.plan))

    def needs(self, token: str, checkpoints: Any) -> list[str]:
        if not self._workflow.is_main_process:
            return []
        self.begin()
        with exit_on_error():
            return self.stages.needs(token, checkpoints)

    def flood_needs(self, wildcards: Any, checkpoints: Any) -> list[str]:
        # `_reads` has no use for them, since they follow from aimed_floods.csv.
        if not self._workflow.is_main_process or isinstance(wildcards, SimpleNamespace):
            return []
        self.begin()
        with exit_on_error():
            return self.stages.flood_needs(wildcards.study, checkpoints)

    def flood_batches(self, wildcards: Any) -> list[str]:
        with exit_on_error():
            is_main = self._workflow.is_main_process
            return self.stages.flood_batches(wildcards.study) if is_main else []

    def flood_retries(self, wildcards: Any) -> list[str]:
        return self.stages.flood_retries(wildcards.study) if self._workflow.is_main_process else []

    def batch(self, wildcards: Any) -> Batch:
        if not self._workflow.is_main_process:
            return Batch.of(wildcards.batch, Manifest.load(wildcards.batch))
        return self.stages.batches.by_name[wildcards.batch]

    def waits_for(self, wildcards: Any) -> list[str]:
        """What a dry run shows before a batch."""
        return self.stages.waits_for[wildcards.batch] if self._workflow.is_main_process else []

    def tasks(self, wildcards: Any) -> int:
        """Other executors would start the worker once for each task, or confine it to one."""
        return 1 if self.site.elsewhere else self.batch(wildcards).ranks

    def cpus_per_task(self, wildcards: Any) -> int:
        return self.batch(wildcards).cores // self.tasks(wildcards)


def _of_study(pattern: str, study: str) -> str:
    """Snakemake writes a wildcard's constraint into the pattern, after a comma."""
    return re.sub(r"\{study(,[^/]*)?\}", lambda _: study, str(pattern))


def one_of(names: Iterable[str]) -> str:
    """A wildcard constraint; it matches nothing when there is no name."""
    return "|".join(map(re.escape, names)) or "(?!)"


def is_ours(rule: Any) -> bool:
    """Under whatever name a `use rule` gave it, and unlike the rules that a user adds."""
    return Path(str(rule.snakefile)).resolve().is_relative_to(BUNDLE.resolve() / "workflow")
