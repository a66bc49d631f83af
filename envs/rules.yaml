# What the rules need besides the Python environment that Snakemake and Overbank are installed in.
channels: [conda-forge]
dependencies: [bash, coreutils]
