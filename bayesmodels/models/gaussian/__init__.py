"""The Gaussian, in one column or many, under four covariance structures."""
