"""From a ``Problem`` to its estimates, posterior and evidence. No model is named here."""
