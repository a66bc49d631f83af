LAWS = (
    "seed",
    "inputs",
    "fixed",
    "dependence",
    "constraints",
    "ranges",
    "choices",
    "design",
)


rule uncertainty:
    """Propagate both laws through the surrogate: quantiles, events and samples."""
    input:
        settings=settings(*LAWS, "outputs", "analysis", "events", "coarse"),
        runs="results/{study}/runs.csv",
        surrogate="results/{study}/surrogate.nc",
        predictions="results/{study}/predictions.csv",
    output:
        quantiles="results/{study}/quantiles.csv",
        events="results/{study}/events.csv",
        samples="results/{study}/samples.nc",
        laws="results/{study}/laws.csv",
        outside="results/{study}/outside.csv",
        accuracy="results/{study}/accuracy.csv",
    log:
        "logs/{study}/uncertainty.log",
    conda:
        ENVIRONMENT
    script:
        "../scripts/uncertainty.py"
