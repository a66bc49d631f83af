"""Where a campaign runs: Snakemake's command line and profile, as far as planning needs them."""

import contextlib
import io
import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from overbank.campaign import slurm
from overbank.campaign.compute import EXECUTOR, Compute
from overbank.config.load import CONFIG_FILE
from overbank.errors import OverbankError

# Options with which Snakemake shows or tidies, and runs nothing.
_PASSIVE = [
    "dryrun",
    "lint",
    "dag",
    "rulegraph",
    "filegraph",
    "d3dag",
    "summary",
    "detailed_summary",
    "list_rules",
    "unlock",
    "touch",
    "list_target_rules",
    "list_changes",
    "list_input_changes",
    "list_params_changes",
    "delete_all_output",
    "delete_temp_output",
    "cleanup_metadata",
    "report",
]
_MOST_JOB_CORES = 32  # whole large nodes are slow to get


@dataclass(frozen=True)
class Site:
    compute: Compute
    on_slurm: bool = False
    cores: int = 1
    most_jobs: int = 50
    passive: bool = True
    config_file: Path = CONFIG_FILE

    @classmethod
    def from_arguments(cls, arguments: Sequence[str]) -> "Site":
        from snakemake.cli import parse_args
        from snakemake_interface_executor_plugins.registry import ExecutorPluginRegistry

        with contextlib.redirect_stderr(io.StringIO()) as said:
            try:
                _, given = parse_args(list(arguments))
            except SystemExit:
                raise OverbankError(said.getvalue().strip().splitlines()[-1]) from None
        if given.executor not in (None, "local", "dryrun", "touch", EXECUTOR):
            raise OverbankError(
                f"the executor '{given.executor}' would neither pack nor adopt runs. On SLURM, "
                "use `snakemake --profile slurm_profile` and set your site's options there."
            )
        compute = ExecutorPluginRegistry().get_plugin(EXECUTOR).get_settings(given)
        compute.check()
        if len(given.configfile or ()) > 1:
            raise OverbankError("--configfile: give one file; it stands for config/config.yaml.")
        on_slurm = given.executor == EXECUTOR
        passive = any(getattr(given, option, None) for option in _PASSIVE)
        return cls(
            compute,
            on_slurm=on_slurm,
            cores=given.cores or given.jobs or (1 if passive or on_slurm else _all_cores()),
            most_jobs=given.jobs or cls.most_jobs,
            passive=passive,
            config_file=Path(given.configfile[0]) if given.configfile else CONFIG_FILE,
        )

    @property
    def ranks(self) -> int:
        return self.compute.ranks or 1

    @cached_property
    def partition(self) -> slurm.Partition:
        try:
            found = slurm.partition(self.compute.partition)
        except slurm.SlurmUnreachable:
            if self.passive:  # a plan can be drawn up away from the cluster
                return slurm.Partition(_MOST_JOB_CORES, None)
            raise
        wanted = max(self.ranks, self.compute.job_cores or 0)
        if found.held_cores and wanted > found.cores and not self.passive:
            raise OverbankError(
                f"Snakemake's own job leaves {found.cores} of the cores of the partition's only "
                f"node, so jobs of {wanted} would never start. Run `snakemake --profile "
                "slurm_profile` outside a job, or lower overbank-ranks or overbank-job-cores."
            )
        return found

    @property
    def job_cores(self) -> int:
        if not self.on_slurm:
            return self.cores
        cores = self.partition.cores
        usual = cores if self.partition.whole_nodes else min(cores, _MOST_JOB_CORES)
        return self.compute.job_cores or usual


def _all_cores() -> int:
    """For a bare `snakemake`, unless this may be a login node, which others share."""
    if shutil.which("sbatch") and "SLURM_JOB_ID" not in os.environ:
        raise OverbankError(
            "this machine has SLURM, so say where to run: `snakemake --profile slurm_profile` "
            "for the cluster, or `snakemake --cores N` for here."
        )
    return len(os.sched_getaffinity(0))
