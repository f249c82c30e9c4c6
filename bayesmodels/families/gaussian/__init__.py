"""The Gaussian likelihood, in one column or many, under four covariance structures."""
