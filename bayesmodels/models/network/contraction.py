"""Running a plan.

Every array has its scope's axes and then one batch axis, which may have length 1.
"""

import string
from collections.abc import Sequence
from typing import Any

import numpy as np
import opt_einsum

from bayesmodels.arrays import Array, log
from bayesmodels.models.network.planning import Plan, Step

WORTH_BLAS = 20_000  # cells


def equation(plan: Plan, step: Step, batch: str) -> str:
    letter = dict(zip(step.union, string.ascii_letters, strict=False))
    terms = [
        "".join(letter[each] for each in scope) + batch
        for scope in (*(plan.scopes[s] for s in step.slots), step.scope)
    ]
    return f"{','.join(terms[:-1])}->{terms[-1]}"


def multiplier(step: Step, batch: int) -> Any:
    """opt_einsum finds a matrix product in a large step. A small one is not worth its overhead."""
    return opt_einsum.contract if step.cells > WORTH_BLAS and batch == 1 else np.einsum


def _joined(plan: Plan, step: Step, slots: Sequence[Array]) -> Array:
    """The sum of a step's log factors, over its union."""
    total: Any = 0.0
    for slot in step.slots:
        scope = plan.scopes[slot]
        order = [scope.index(each) for each in step.union if each in scope]
        places = tuple(slice(None) if each in scope else None for each in step.union)
        total = total + slots[slot].transpose(*order, len(scope))[places]
    return np.asarray(total)


def _log_sum(logs: Array, axes: tuple[int, ...]) -> Array:
    """SciPy's ``logsumexp`` takes several times as long, and EM spends most of its time here."""
    highest = np.maximum(logs.max(axis=axes, keepdims=True), -1e300)
    return np.asarray(log(np.exp(logs - highest).sum(axis=axes)) + highest.squeeze(axes))


def in_logs(plan: Plan, factors: Sequence[Array], maximise: bool = False) -> list[Array]:
    """Every slot, from log factors. It is slower than multiplying, and nothing underflows."""
    slots = list(factors)
    for step in plan.steps:
        joined, summed = _joined(plan, step, slots), tuple(range(len(step.scope), len(step.union)))
        if summed:
            joined = joined.max(axis=summed) if maximise else _log_sum(joined, summed)
        slots.append(joined)
    return slots


def factor_posteriors(plan: Plan, slots: Sequence[Array]) -> list[Array]:
    """The distribution over each factor's scope, by a backward pass. The plan has no output."""
    beliefs: list[Any] = [None] * (len(slots) - 1) + [np.ones(slots[-1].shape)]
    for slot, step in reversed(list(enumerate(plan.steps, plan.factors))):
        widen = (*[slice(None)] * len(step.scope), *[None] * (len(step.union) - len(step.scope)))
        total = np.where(np.isfinite(slots[slot]), slots[slot], 0)[widen]
        joint = beliefs[slot][widen] * np.exp(_joined(plan, step, slots) - total)
        for source in step.slots:
            axes = [step.union.index(each) for each in plan.scopes[source]]
            beliefs[source] = np.einsum(joint, [*range(len(step.union)), 51], [*axes, 51])
    return beliefs[: plan.factors]


def trace_back(
    plan: Plan, slots: Sequence[Array], size: int, rng: np.random.Generator | None
) -> dict[int, Array]:
    """States of all the variables: ``size`` exact draws, or without ``rng`` the maximum's."""
    chosen: dict[int, Array] = {}
    for step in reversed(plan.steps):
        if summed := step.union[len(step.scope) :]:
            joined = _joined(plan, step, slots)[..., 0]
            kept, shape = joined.shape[: len(step.scope)], joined.shape[len(step.scope) :]
            rows = (
                np.ravel_multi_index([chosen[each] for each in step.scope], kept)
                if kept
                else np.zeros(size, int)
            )
            logs = joined.reshape(-1, int(np.prod(shape)))[rows]
            picks = (logs if rng is None else logs + rng.gumbel(size=logs.shape)).argmax(axis=1)
            chosen |= dict(zip(summed, np.unravel_index(picks, shape), strict=True))
    return chosen
