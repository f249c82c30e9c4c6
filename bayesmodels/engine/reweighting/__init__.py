"""A posterior by multiple importance sampling, from the draws under other priors."""
