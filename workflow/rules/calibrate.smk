def runs_to_calibrate_on(wildcards):
    """Nothing for a Python model that is called directly."""
    results = PLAN.results(wildcards.study)
    return [path for path in results if path.endswith(("/runs.csv", "/surrogate.nc"))]


rule calibrate:
    """Infer the inputs from the observations."""
    input:
        settings=settings(
            "seed",
            "model",
            "runs",
            "inputs",
            "fixed",
            "dependence",
            "constraints",
            "ranges",
            "choices",
            "outputs",
            "surrogate",
            "observed",
            "calibration",
            "analysis",
        ),
        runs=runs_to_calibrate_on,
    output:
        posterior="results/{study}/posterior.csv",
        samples="results/{study}/posterior_samples.csv",
        chains="results/{study}/chains.nc",
        fit="results/{study}/fit.csv",
    log:
        "logs/{study}/calibrate.log",
    conda:
        ENVIRONMENT
    shell:
        step("calibrate")
