"""What reaches the terminal: progress bars for long work, and nothing from our dependencies."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress

PROGRESS_DELAY_SECONDS = 1.0
NOISY_LOGGERS = ("pymc", "pytensor", "arviz", "arviz_stats", "better_optimize")

# Warning filters and PyTensor's configuration are global, so one thread changes them at a time.
_global_state = threading.RLock()


@contextmanager
def quiet() -> Iterator[None]:
    """Silence the warnings and logs of a call into a dependency, whose result we check ourselves.
    """
    with _global_state, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        loggers = [logging.getLogger(name) for name in NOISY_LOGGERS]
        levels = [logger.level for logger in loggers]
        for logger in loggers:
            logger.setLevel(logging.CRITICAL)
        try:
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


@contextmanager
def progress(
    enabled: bool | None, description: str, total: int | None = None
) -> Iterator[Callable[[int], None]]:
    """A progress bar on standard error; yields a function that takes the amount done so far.

    With ``enabled=None`` it appears only in a terminal or notebook, and only if the work lasts.
    """
    console = Console(stderr=True)
    if enabled is False or (enabled is None and not (console.is_terminal or console.is_jupyter)):
        yield lambda done: None
        return
    bar = Progress(
        console=console, transient=not enabled, redirect_stdout=False, redirect_stderr=False
    )
    task = bar.add_task(description, total=total)
    timer = threading.Timer(0 if enabled else PROGRESS_DELAY_SECONDS, bar.start)
    timer.start()
    try:
        yield lambda done: bar.update(task, completed=done)
        bar.update(task, total=total or 1, completed=total or 1)
    finally:
        if not enabled:
            timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()


def printable(value: object) -> str:
    """A user's text with control characters escaped, so that it cannot drive a terminal."""
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in str(value)
    )
