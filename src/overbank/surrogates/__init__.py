"""Surrogates: fast approximations of a model, fitted to its runs, that know their own error.

    protocol            what analyses and calibration may ask of any surrogate
    kriging_surrogate   the one that Overbank fits and stores
    fit                 from a table of runs to that surrogate
    fidelity/           one surrogate from the runs of a fine and a coarse model

A fit goes through these, in this order:

    space, runs         the inputs in the unit box, and the runs as arrays
    pipeline            every choice that is made from the runs, which are those of
        selection/          model selection: kernels, trend and scales
        regimes/            which regime a point falls in
    validation          cross-validation of the whole pipeline, and calibration of the errors
    outcomes            the noise (`noise`) and the tied values (`atoms`) that runs show

What is fitted is built up from these:

    gp/                 Gaussian-process regression: kernels, posterior and likelihood
    model_form          a prior, with the transform of the outputs that it describes
    output_groups       outputs that are kriged together under one form
    predictor, paths    the groups and the regimes together: their moments, and sample paths

`subsets` chooses rows for all of them. A constant that is called a judgement rests on no theory and
on no recorded measurement. Before and after changing one, run benchmarks/surrogate_functions.py and
benchmarks/surrogate_cases.py.
"""
