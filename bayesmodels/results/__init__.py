"""The ``Fit``, with its table, diagnostics, figure and ArviZ groups."""
