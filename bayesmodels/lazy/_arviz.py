from bayesmodels.console import quiet

with quiet():
    import arviz as az

__all__ = ["az"]
