"""One surrogate of a fine model, from its own few runs and the many runs of a coarse model.

Each set of runs first gets an ordinary surrogate. The fine model is then predicted by an average of
its own surrogate and of corrections of the coarse one, whose weights come from cross-validation on
the fine runs.

    levels        the runs of either model, with their ordinary surrogate
    sources       either ordinary surrogate, as it answers in the regimes of the fine model
    gaps          corrections from a coarse output to the fine one
    shifts        corrections from a coarse regime boundary to the fine one
    reach         how far a point lies from the fine runs
    blends        the weights of one output, and the calibration of its errors
    comparisons   the two surrogates side by side at the fine runs, from which blends are fitted
    regimes       which model's runs tell each regime output
    predictor     all these together: moments, draws and sample paths
    fit           from the two tables of runs to a validated surrogate
    remoteness    whether a result rests on points that are far from the fine runs

A constant that is called a judgement rests on no theory. Before and after changing one, run
benchmarks/coarse_functions.py, benchmarks/coarse_dyke.py and benchmarks/coarse_rivers.py.
"""
