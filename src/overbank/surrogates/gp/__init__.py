"""Gaussian-process regression, or kriging, on inputs that lie in the unit box.

    kernels           correlation functions
    gaussian_series   the additive one as a product of matrices, for many inputs
    covariance        the prior: a trend, a sum of kernels, and nuggets
    system            the factorised kriging equations
    regression        the posterior: means, variances, leave-one-out and random draws
    likelihood        the restricted likelihood, its gradient and its maximum
    evidence          the likelihood integrated over the hyperparameters, to compare priors
    censoring         values known only by their side of a limit
    fourier_features  draws from a prior

The symbols are those of Rasmussen and Williams (2006), except that H has a row for each run, and so
is the transpose of theirs.

    n, m   the numbers of runs and of independent columns in the trend
    y      (n,) the values at the runs
    K      (n, n) their prior covariance, nuggets and noise included; the book's K_y
    H      (n, m) the trend's basis functions at the runs
    A      Hᵀ K⁻¹ H
    P      K⁻¹ − K⁻¹ H A⁻¹ Hᵀ K⁻¹, the precision of y once the trend is integrated out
    α      P y, the weights of the runs
    σ²     the process variance of one output, by which K is multiplied

References
----------
Rasmussen, C. E. and Williams, C. K. I. (2006). Gaussian Processes for Machine Learning. MIT Press.
"""
