rule sensitivity:
    """First-order, total and Shapley indices under both laws."""
    input:
        settings=settings(*LAWS, "outputs", "analysis", "groups", "events", "coarse"),
        runs="results/{study}/runs.csv",
        surrogate="results/{study}/surrogate.nc",
        predictions="results/{study}/predictions.csv",
    output:
        indices="results/{study}/indices.csv",
        groups="results/{study}/group_indices.csv",
        rankings="results/{study}/rankings.csv",
    log:
        "logs/{study}/sensitivity.log",
    conda:
        ENVIRONMENT
    script:
        "../scripts/sensitivity.py"


rule reference_indices:
    """On request only: the indices by Li and Mahadevan's estimator and by random permutations."""
    input:
        settings=settings(*LAWS),
        surrogate="results/{study}/surrogate.nc",
    output:
        indices="results/{study}/reference_indices.csv",
    log:
        "logs/{study}/reference_indices.log",
    conda:
        ENVIRONMENT
    script:
        "../scripts/reference_indices.py"


rule screening:
    """On request only: HSIC tests of which inputs matter, which need no surrogate."""
    input:
        settings=settings("seed", "ranges", "choices", "outputs", "events"),
        runs="results/{study}/runs.csv",
    output:
        screening="results/{study}/screening.csv",
    log:
        "logs/{study}/screening.log",
    conda:
        ENVIRONMENT
    script:
        "../scripts/screening.py"


rule classifiers:
    """Rank the inputs for each event by classifiers tuned on the runs."""
    input:
        settings=settings("seed", "ranges", "choices", "outputs", "analysis", "events"),
        runs="results/{study}/runs.csv",
    output:
        rankings="results/{study}/classifiers.csv",
        scores="results/{study}/importance_scores.csv",
    log:
        "logs/{study}/classifiers.log",
    conda:
        ENVIRONMENT
    script:
        "../scripts/classifiers.py"


rule importance:
    """Rank the inputs for each event by Shapley effects too, and gather the four rankings."""
    input:
        settings=settings(*LAWS, "outputs", "analysis", "events", "coarse"),
        runs="results/{study}/runs.csv",
        surrogate="results/{study}/surrogate.nc",
        predictions="results/{study}/predictions.csv",
        classifiers="results/{study}/classifiers.csv",
    output:
        importance="results/{study}/importance.csv",
        parts="results/{study}/importance_parts.csv",
    log:
        "logs/{study}/importance.log",
    conda:
        ENVIRONMENT
    script:
        "../scripts/importance.py"
