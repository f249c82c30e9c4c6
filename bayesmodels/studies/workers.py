"""Many independent tasks: here, on all cores through joblib, or on a Dask cluster."""

import numbers
import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import joblib

from bayesmodels import lazy
from bayesmodels.console import progress
from bayesmodels.errors import OptionError, show
from bayesmodels.storage.atomic import PathLike
from bayesmodels.storage.netcdf import package_versions
from bayesmodels.studies.checkpoint import opened
from bayesmodels.studies.fingerprint import fingerprint

WORTH_WORKERS = 45.0  # seconds of work left; each worker must first import and compile

type Task = Callable[[Any, Any], Any]


@dataclass(frozen=True)
class Workers:
    """Where a study runs. The results do not depend on it."""

    n_jobs: int | None = None
    client: Any = None
    checkpoint: PathLike | None = None
    progressbar: bool | None = None

    def __post_init__(self) -> None:
        if self.n_jobs is not None and (
            not isinstance(self.n_jobs, numbers.Integral)
            or not -64 <= self.n_jobs <= 1024
            or not self.n_jobs
        ):
            raise OptionError(
                f"n_jobs must be a number of workers, or -1 for all cores, not {show(self.n_jobs)}."
            )
        if self.client is not None and not hasattr(self.client, "scatter"):
            raise OptionError(f"client must be a dask.distributed.Client, not {show(self.client)}.")

    def map(
        self,
        task: Task,
        shared: Any,
        items: Sequence[Any],
        description: str,
        identity: Any = None,
        record: type | None = None,
    ) -> list[Any]:
        """``task(shared, item)`` for each item, in order.

        A checkpoint knows a result by its item, the package versions, and ``identity``: a value
        that holds everything else that it depends on, by default ``shared``. A result is an array,
        or a dataclass of the type ``record``.
        """
        with (
            opened(self.checkpoint) as store,
            progress(self.progressbar, description, len(items)) as update,
        ):
            results: list[Any] = [None] * len(items)
            if store:
                stem = fingerprint(
                    [description, package_versions(), shared if identity is None else identity]
                )
                keys = [fingerprint([stem, item]) for item in items]
                results = [store.get(key, record) for key in keys]
            left = [(index, item) for index, item in enumerate(items) if results[index] is None]
            for done, (index, result) in enumerate(
                self._run(task, shared, left), len(items) - len(left) + 1
            ):
                results[index] = result
                if store and not getattr(result, "failed", False):
                    store.put(keys[index], result)
                update(done)
        return results

    def _run(
        self, task: Task, shared: Any, left: list[tuple[int, Any]]
    ) -> Iterator[tuple[int, Any]]:
        if (self.client is not None or self.n_jobs not in (None, 1)) and (
            fault := _unsendable(shared)
        ):
            raise OptionError(
                f"The model cannot be sent to other processes ({fault}). Use n_jobs=1."
            )
        if self.client is not None and left:
            yield from self._on_cluster(task, shared, left)
            return
        done, seconds = 0, list[float]()
        may_spread = self.n_jobs is None and joblib.cpu_count() > 1
        while done < len(left) and self.n_jobs in (None, 1):
            began = time.perf_counter()
            yield _one(task, shared, left[done])
            seconds, done = [*seconds[-4:], time.perf_counter() - began], done + 1
            lasting = done >= 3 and min(seconds) * (len(left) - done) > WORTH_WORKERS
            if may_spread and lasting and (may_spread := not _unsendable(shared)):
                break
        if done < len(left):
            # Single tasks under a checkpoint, so that no finished one waits in a batch.
            parallel = joblib.Parallel(
                self.n_jobs or -1,
                return_as="generator_unordered",
                batch_size=1 if self.checkpoint else "auto",
            )
            yield from parallel(joblib.delayed(_one)(task, shared, each) for each in left[done:])

    def _on_cluster(
        self, task: Task, shared: Any, left: list[tuple[int, Any]]
    ) -> Iterator[tuple[int, Any]]:
        # As a task, it can be made again if its worker dies; scattered data would be lost.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            remote = self.client.submit(Sealed.copy, Sealed(shared), pure=False)
        size = 1 + len(left) // 2000  # the scheduler spends about a millisecond on each task
        batches = [Sealed(left[start : start + size]) for start in range(0, len(left), size)]
        futures = [self.client.submit(_batch, task, remote, batch, pure=False) for batch in batches]
        try:
            for _, results in lazy.distributed.as_completed(
                futures, loop=self.client.loop, with_results=True
            ):
                yield from results
        finally:
            self.client.cancel(futures)


class Sealed:
    """Keeps Dask from looking inside a value for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def copy(self) -> "Sealed":
        return Sealed(self.value)


def _unsendable(value: Any) -> str:
    """Why a value cannot be pickled, if it cannot: a user's model may hold anything."""
    try:
        cloudpickle.dumps(value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        return str(error)
    return ""


def _one(task: Task, shared: Any, entry: tuple[int, Any]) -> tuple[int, Any]:
    return entry[0], task(shared, entry[1])


def _batch(task: Task, shared: Sealed, entries: Sealed) -> list[tuple[int, Any]]:
    return [_one(task, shared.value, entry) for entry in entries.value]
