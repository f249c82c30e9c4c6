"""Questions that take many fits."""
