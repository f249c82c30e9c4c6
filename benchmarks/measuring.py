import os
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable

HEADER = "| Job | Ours | Peer | Ours / peer | Target |\n|---|---|---|---|---|"

type Job = Callable[[], object]


def once(job: Job) -> float:
    began = time.perf_counter()
    job()
    return time.perf_counter() - began


def seconds(job: Job, repeats: int = 5) -> float:
    """The median, after a first call to warm up."""
    job()
    return statistics.median(once(job) for _ in range(repeats))


def megabytes(job: Job) -> float:
    """The peak of what the job allocates."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def in_a_new_process(program: str, repeats: int = 5) -> float:
    """With Python's bytecode cached by the first call, as it is for an installed package."""
    command, environment = [sys.executable, "-c", program], dict(os.environ)
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return seconds(
        lambda: subprocess.run(command, check=True, capture_output=True, env=environment), repeats
    )


def row(job: str, ours: float, peer: float, most: float | None, unit: str = "s") -> str:
    """``most`` is the highest ratio that meets the target."""
    scale, unit = (1000, "ms") if unit == "s" and max(ours, peer) < 0.5 else (1, unit)
    target = "" if most is None else f"{most:.3g}" + (": MISSED" if ours / peer > most else "")
    ours_shown, peer_shown = (f"{float(f'{each * scale:.3g}'):,g} {unit}" for each in (ours, peer))
    return f"| {job} | {ours_shown} | {peer_shown} | {ours / peer:.3g} | {target} |"
