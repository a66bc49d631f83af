# See overbank/workflow/stages.py for how runs map onto these rules.
STAGES = PLAN.outline
WITH_COARSE = [name for name, study in PLAN.studies.items() if study.coarse]


checkpoint pilot:
    """One run of a new case, setup or number of ranks, which must pass before the others start."""
    output:
        ".overbank/pilots/{batch}",
    log:
        "logs/runs/{batch}.log",
    priority: 2
    conda:
        ENVIRONMENT
    threads: lambda wildcards: PLAN.batch(wildcards).cores
    resources:
        tasks=PLAN.tasks,
        cpus_per_task=PLAN.cpus_per_task,
        runtime=lambda wildcards: PLAN.batch(wildcards).shape.minutes,
    shell:
        WORKER


rule simulate:
    """One batch of runs, into the store."""
    input:
        PLAN.waits_for,
    output:
        ".overbank/done/{batch}",
    log:
        "logs/runs/{batch}.log",
    priority: 1
    conda:
        ENVIRONMENT
    threads: lambda wildcards: PLAN.batch(wildcards).cores
    resources:
        tasks=PLAN.tasks,
        cpus_per_task=PLAN.cpus_per_task,
        runtime=lambda wildcards: PLAN.batch(wildcards).shape.minutes,
    params:
        runs=lambda wildcards: PLAN.batch(wildcards).shape.runs,
    message:
        "{params.runs} runs: {wildcards.batch}"
    shell:
        WORKER


checkpoint place_round:
    """Place a round of runs where they teach the most."""
    input:
        settings=settings(*STUDY_FIELDS),
        runs=lambda wildcards: STAGES.run_lists[wildcards.study][0],
        earlier=lambda wildcards: STAGES.earlier[wildcards.token],
    output:
        touch(".overbank/placed/{study}/{token}"),
    log:
        "logs/{study}/place_round.{token}.log",
    conda:
        ENVIRONMENT
    params:
        position=lambda wildcards: STAGES.positions[wildcards.token],
    script:
        "../scripts/place_round.py"


rule gather:
    """Note that every run of a stage has finished or failed."""
    input:
        lambda wildcards: PLAN.needs(wildcards.token, checkpoints),
    output:
        ".overbank/ready/{token}",
    log:
        "logs/runs/{token}.log",
    wildcard_constraints:
        token=one_of(STAGES.tokens),
    priority: 2
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "touch {output:q} {log:q}"


rule collect:
    """Extract the outputs from what the store keeps."""
    input:
        settings=settings("model", "outputs", traced="collect"),
        runs=lambda wildcards: STAGES.run_lists[wildcards.study],
    output:
        table="results/{study}/runs.csv",
    log:
        "logs/{study}/collect.log",
    conda:
        ENVIRONMENT
    script:
        "../scripts/collect.py"


rule collect_coarse:
    """Extract the outputs of the coarse runs."""
    input:
        settings=settings("coarse", "outputs"),
        runs=lambda wildcards: STAGES.run_lists[wildcards.study],
        fine=rules.collect.output.table,
    output:
        table="results/{study}/coarse_runs.csv",
    log:
        "logs/{study}/collect_coarse.log",
    wildcard_constraints:
        study=one_of(WITH_COARSE),
    conda:
        ENVIRONMENT
    script:
        "../scripts/collect_coarse.py"


rule pilots:
    """Only the pilot runs, which time each new case."""
    input:
        PLAN.pilots,


rule runs:
    """Every study's tables of runs, and no analysis."""
    input:
        expand("results/{study}/runs.csv", study=STAGES.run_lists),
        expand("results/{study}/coarse_runs.csv", study=WITH_COARSE),


rule provenance:
    """Record what the results were made from."""
    input:
        known=PLAN.provenance(),
        runs=rules.runs.input,
        calibrated=PLAN.called_directly(),
    output:
        record="results/provenance.json",
    log:
        "logs/provenance.log",
    localrule: True
    conda:
        ENVIRONMENT
    script:
        "../scripts/provenance.py"
