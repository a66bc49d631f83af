"""What the Snakefile and the SLURM executor call."""
