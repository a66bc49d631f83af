#!/bin/bash
#SBATCH --output=snakemake-%j.log
#SBATCH --ntasks=1
#SBATCH --mem=2G
#SBATCH --no-requeue
#
# Run Snakemake itself as a job, for sites that kill long processes on the login node.
# From the study folder, with Overbank's environment active:
#     bash slurm_profile/submit.sh [SBATCH OPTION...]      such as --time=2-00:00:00
# If this job ends before the campaign does, the same command resumes it.
set -euo pipefail

if [[ ${SLURM_JOB_NAME:-} == snakemake ]]; then
    exec snakemake --profile slurm_profile
fi

setting() {
    sed -nE "s/^overbank-$1: *[\"']?([^\"'#]*[^\"'# ]).*/\1/p" slurm_profile/config.yaml
}
partition=$(setting partition)
account=$(setting account)
read -ra further <<<"$(setting sbatch)"
exec sbatch ${partition:+"--partition=$partition"} ${account:+"--account=$account"} \
    ${further[@]+"${further[@]}"} "$@" --job-name=snakemake "$0"
