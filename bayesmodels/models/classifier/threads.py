"""Blocks of rows on several cores. NumPy's own logarithms and exponentials use only one."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

from threadpoolctl import ThreadpoolController

FEWEST_PARTS = 4  # to repay starting threads
MOST_THREADS = 4  # more would wait for the interpreter's lock


def for_each(work: Callable[[slice], None], parts: Sequence[slice]) -> None:
    """Do ``work`` on each part, in as many threads as BLAS may use, and in the place of its own.

    So ``OPENBLAS_NUM_THREADS`` and the limit in a joblib worker hold here too. The first part is
    done alone, and fills any caches.
    """
    threads = 1
    if len(parts) >= FEWEST_PARTS:
        blas = ThreadpoolController().select(user_api="blas")
        threads = min((each["num_threads"] for each in blas.info()), default=1)
    for part in parts if threads == 1 else parts[:1]:
        work(part)
    if threads > 1:
        context = copy_context()  # which has NumPy's errstate
        with blas.limit(limits=1), ThreadPoolExecutor(min(threads, MOST_THREADS)) as pool:
            list(pool.map(lambda part: context.copy().run(work, part), parts[1:]))
