"""How runs are executed. Each field is a Snakemake option, `--overbank-FIELD`, or a profile key.

None of this enters a run's name or an analysis. Snakemake imports this module whenever it starts,
and reads `Optional` but not `X | None`.
"""

from dataclasses import dataclass, field
from typing import Any

from snakemake_interface_executor_plugins.settings import ExecutorSettingsBase

EXECUTOR = "overbank"


def _option(text: str, default: Any = None) -> Any:
    return field(default=default, metadata={"help": text, "env_var": False, "required": False})


@dataclass
class Compute(ExecutorSettingsBase):
    partition: str | None = _option("SLURM partition; by default the cluster's own.")
    account: str | None = _option("SLURM account to charge.")
    sbatch: str | None = _option("Further sbatch options, such as '--qos=long'.")
    ranks: int | None = _option("MPI ranks of each run.", 1)
    mpi: str | None = _option("The site's MPI launch command, with {ranks}.")
    job_cores: int | None = _option(
        "Cores of a job that packs short runs; by default a node's, up to 32."
    )
    batch_size: int | None = _option("Runs in each job; by default from measured run times.")
    minutes: int | None = _option("First time limit of a job of runs; by default measured.")
    memory_mb: int | None = _option("First memory limit per core; by default the cluster's.")
    analysis_minutes: int | None = _option("First time limit of an analysis job.", 60)
    analysis_memory_mb: int | None = _option("First memory limit of an analysis job.", 4000)
    attempts: int | None = _option("Tries of a job that finishes no run, before giving up.", 4)
    scratch: str | None = _option("Where runs execute, such as '$TMPDIR'; by default the store.")
