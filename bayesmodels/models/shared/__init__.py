"""GaussianPrior of priors, graphs and EM that several models use."""
