"""How runs are executed. Each field is a Snakemake option, `--overbank-FIELD`, or a profile key.

None of this enters a run's name or an analysis. Snakemake imports this module whenever it starts,
and reads `Optional` but not `X | None`.
"""

# ruff: noqa: UP045
from dataclasses import dataclass, field
from typing import Any, Optional

from snakemake_interface_executor_plugins.settings import ExecutorSettingsBase

EXECUTOR = "overbank"


def _option(text: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": text, "env_var": False, "required": False})


@dataclass
class Compute(ExecutorSettingsBase):
    partition: Optional[str] = _option("SLURM partition; by default the cluster's own.")
    account: Optional[str] = _option("SLURM account to charge.")
    sbatch: Optional[str] = _option("Further sbatch options, such as '--qos=long'.")
    ranks: Optional[int] = _option("MPI ranks of each run.", 1)
    mpi: Optional[str] = _option("The site's MPI launch command, with {ranks}.")
    job_cores: Optional[int] = _option(
        "Cores of a job that packs short runs; by default a node's, up to 32."
    )
    batch_size: Optional[int] = _option("Runs in each job; by default from measured run times.")
    minutes: Optional[int] = _option("First time limit of a job of runs; by default measured.")
    memory_mb: Optional[int] = _option("First memory limit per core; by default the cluster's.")
    analysis_minutes: Optional[int] = _option("First time limit of an analysis job.", 60)
    analysis_memory_mb: Optional[int] = _option("First memory limit of an analysis job.", 4000)
    attempts: Optional[int] = _option("Tries of a job that finishes no run, before giving up.", 4)
    scratch: Optional[str] = _option("Where runs execute, such as '$TMPDIR'; by default the store.")
