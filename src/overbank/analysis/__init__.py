"""All the statistics of a study's runs and of their surrogate.

These modules give labelled tables. The workflow's steps and the Python API both call them.

    validation    the surrogate of a table of runs, and how well it predicts left-out runs
    coarse        what coarse runs added, and whether the next core-hour should go to them
    uncertainty   quantiles, the probabilities of events, and how much of a law the runs cover
    sensitivity   Sobol' indices and Shapley effects, and the rankings that they settle
    importance    Shapley effects of events, beside the rankings of `classifiers`
    screening     HSIC tests of which inputs matter at all, from the runs alone
    reference     two classical estimators of the indices, as a check

The others hold the estimators beneath them, which work on arrays. `support` decides which results
are reliable.
"""
