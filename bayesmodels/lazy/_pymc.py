from bayesmodels.console import quiet

with quiet():
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

__all__ = ["pm", "pt", "pytensor"]
