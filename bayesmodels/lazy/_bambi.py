from bayesmodels.console import quiet

with quiet():
    import bambi
    import formulae

__all__ = ["bambi", "formulae"]
