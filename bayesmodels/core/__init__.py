"""What every model is to the engine: parameters, notes, data and the ``Problem``."""
