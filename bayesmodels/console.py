"""What reaches the terminal: progress bars for long work, and nothing from our dependencies."""

import logging
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from importlib import import_module

from rich.console import Console
from rich.progress import Progress

PROGRESS_DELAY_SECONDS = 1.0
NOISY_LOGGERS = ("pymc", "pytensor", "arviz", "arviz_stats", "better_optimize")

# Warning filters and PyTensor's configuration are global, so one thread changes them at a time.
_global_state = threading.RLock()
_outer_bar: ContextVar[Progress | None] = ContextVar("outer_bar", default=None)


@contextmanager
def quiet() -> Iterator[None]:
    """Silence the warnings and logs of a dependency, whose result we check ourselves."""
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
    Work inside other work adds a line to the outer bar.
    """
    outer = _outer_bar.get()
    with nullcontext(outer) if outer else _bar(enabled) as bar:
        if bar is None or enabled is False:
            yield lambda done: None
            return
        task = bar.add_task(description, total=total)
        try:
            yield lambda done: bar.update(task, completed=done)
            bar.update(task, total=total or 1, completed=total or 1)
        finally:
            if outer:
                bar.remove_task(task)


@contextmanager
def _bar(enabled: bool | None) -> Iterator[Progress | None]:
    console = Console(stderr=True)
    if enabled is False or (enabled is None and not (console.is_terminal or console.is_jupyter)):
        yield None
        return
    bar = Progress(
        console=console, transient=not enabled, redirect_stdout=False, redirect_stderr=False
    )
    finished = threading.Event()
    painter = threading.Thread(target=_paint, args=(bar, finished), daemon=True)
    token = _outer_bar.set(bar)
    painter.start()
    try:
        yield bar
    finally:
        _outer_bar.reset(token)
        finished.set()
        painter.join()


def _paint(bar: Progress, finished: threading.Event) -> None:
    if bar.live.transient and finished.wait(PROGRESS_DELAY_SECONDS):
        return
    if not bar.console.is_jupyter:
        with bar:
            finished.wait()
        return
    # Rich's own live display would need ipywidgets.
    notebook = import_module("IPython.display")
    handle = notebook.display(bar, display_id=True)
    while not finished.wait(0.25):
        handle.update(bar)
    handle.update({"text/plain": ""} if bar.live.transient else bar, raw=bar.live.transient)


def printable(value: object) -> str:
    """A user's text with control characters escaped, so that it cannot drive a terminal."""
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode()
        for character in str(value)
    )
