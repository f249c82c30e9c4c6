"""From statistics and a prior to estimates, posteriors and a ``Fit``. No model is named here."""
