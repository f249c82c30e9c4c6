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


def in_a_new_process(program: str) -> float:
    return seconds(
        lambda: subprocess.run([sys.executable, "-c", program], check=True, capture_output=True), 3
    )


def row(job: str, ours: float, peer: float, most: float | None, unit: str = "s") -> str:
    """``most`` is the highest ratio that meets the target."""
    scale, unit = (1000, "ms") if unit == "s" and max(ours, peer) < 0.5 else (1, unit)
    target = "" if most is None else f"{most:.3g}" + (": MISSED" if ours / peer > most else "")
    return (
        f"| {job} | {ours * scale:.3g} {unit} | {peer * scale:.3g} {unit} | {ours / peer:.2g} | "
        f"{target} |"
    )
