"""The EM loop, accelerated by SQUAREM (Varadhan and Roland 2008) without ever falling."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesmodels.arrays import Array, Parameters

UNSETTLED = (
    "So many cells are missing that the search for the MLE or MAP did not settle, and its "
    "estimates may be off. Drop the columns that are seldom observed."
)

# The objective at some parameters and their EM update; None where the parameters are unusable.
type Step = Callable[[Parameters], tuple[float, Parameters] | None]


@dataclass(frozen=True, eq=False)
class Run:
    """``history`` is the objective after each iteration.

    A ``failed`` run left the usable parameters.
    """

    parameters: Parameters
    history: Array
    converged: bool = False
    failed: bool = False

    @property
    def objective(self) -> float:
        return float(self.history[-1])


def run_em(
    step: Step,
    start: Parameters,
    scales: Callable[[Parameters], Parameters],
    tolerance: float,
    most: int = 5_000,
) -> Run:
    """Iterate until the distance still to go, in units of ``scales``, is below ``tolerance``."""
    point, state, history = start, step(start), list[float]()
    longest, previous = 4.0, np.inf
    while state is not None and len(history) < most:
        (value, first), following = state, step(state[1])
        if following is None:
            break
        history.append(value)
        second, unit = following[1], scales(point)
        change = {name: first[name] - point[name] for name in point}
        bend = {name: second[name] - first[name] - change[name] for name in point}
        size, curve = (
            np.sqrt(sum(np.sum((each[name] / unit[name]) ** 2) for name in point))
            for each in (change, bend)
        )
        stride = float(np.clip(size / curve, 1, 1e6)) if curve else 1.0  # about 1 / (1 - EM's rate)
        rounding = max(float(np.max(np.spacing(abs(point[name])) / unit[name])) for name in point)
        if size * stride < tolerance or size < 8 * rounding or previous <= size < 1e-12:
            return Run(point, np.array(history), converged=True)
        stride, previous = min(stride, longest), size
        leap = {
            name: point[name] + 2 * stride * change[name] + stride**2 * bend[name] for name in point
        }
        landed = step(leap) if stride > 1 else None
        settled = None if landed is None else step(landed[1])
        if landed is not None and settled is not None and settled[0] >= following[0]:
            point, state, longest = landed[1], settled, max(longest, 4 * stride)
        else:
            point, state, longest = second, step(second), max(stride / 4, 2)
    failed = len(history) < most
    return Run(point, np.array(history or [np.nan]), failed=failed)
