"""Variable elimination as pairwise contractions, planned before anything is allocated."""

import heapq
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import opt_einsum

from bayesmodels.errors import LimitError

MAX_CELLS = 100_000_000  # in one step: 800 MB
WORTH_A_SECOND_PLAN = 300_000  # multiplications

type Scope = tuple[int, ...]


class Step(NamedTuple):
    """Multiply some slots and sum out all but ``scope``. The result takes the next slot."""

    slots: tuple[int, ...]
    scope: Scope
    union: Scope  # the scope, then the variables that are summed out
    cells: int


@dataclass(frozen=True)
class Plan:
    """``scopes`` has every slot's: the factors', then each step's. The last slot is the answer."""

    scopes: list[Scope]
    steps: list[Step]

    @property
    def factors(self) -> int:
        return len(self.scopes) - len(self.steps)

    @property
    def cost(self) -> int:
        return sum(step.cells for step in self.steps)

    @property
    def largest(self) -> int:
        return max(step.cells for step in self.steps)


def plan(factors: Sequence[Scope], output: Scope, sizes: Sequence[int]) -> Plan:
    """opt_einsum's greedy order; or, if that is costly, elimination by least fill if better."""
    plans = []
    if (
        max(Counter(itertools.chain(*factors)).values(), default=0) <= 30
    ):  # a hub makes greedy cubic
        inputs = [frozenset(map(opt_einsum.get_symbol, scope)) for scope in factors]
        lengths = {opt_einsum.get_symbol(each): sizes[each] for scope in factors for each in scope}
        path = opt_einsum.paths.ssa_greedy_optimize(
            inputs, frozenset(map(opt_einsum.get_symbol, output)), lengths
        )
        plans.append(_follow(path if len(factors) > 1 else [], factors, output, sizes))
    if not plans or plans[0].cost > WORTH_A_SECOND_PLAN:
        plans.append(_follow(_least_fill(factors, output, sizes), factors, output, sizes))
    best = min(plans, key=lambda each: (each.largest > MAX_CELLS, each.cost))
    if best.largest > MAX_CELLS:
        raise LimitError(
            f"This needs a table of about 1e{math.log10(best.largest):.0f} numbers, past the limit "
            f"of {MAX_CELLS:,} (800 MB). Ask about fewer nodes at once, observe more, or use "
            "sample."
        )
    return best


def _follow(
    path: Sequence[Sequence[int]], factors: Sequence[Scope], output: Scope, sizes: Sequence[int]
) -> Plan:
    scopes, steps = list(factors), list[Step]()
    holders = dict(Counter(itertools.chain(*factors, output)))
    for slots in [*path, (len(factors) + len(path) - 1,)]:
        inside = [each for slot in slots for each in scopes[slot]]
        for each in inside:
            holders[each] -= 1
        inside = list(dict.fromkeys(inside))
        scope = (
            output if len(steps) == len(path) else tuple([each for each in inside if holders[each]])
        )
        for each in scope:
            holders[each] += 1
        union = (*scope, *(each for each in inside if each not in scope))
        scopes.append(scope)
        steps.append(Step(tuple(slots), scope, union, math.prod(sizes[each] for each in union)))
    return Plan(scopes, steps)


def _least_fill(
    factors: Sequence[Scope], output: Scope, sizes: Sequence[int]
) -> list[tuple[int, int]]:
    """Eliminate first what joins the fewest new pairs (Koller and Friedman 2009, 9.4.3)."""
    near: dict[int, set[int]] = {each: set() for scope in factors for each in scope}
    holding: dict[int, set[int]] = {each: set() for each in near}
    live = {slot: set(scope) for slot, scope in enumerate(factors)}
    for slot, scope in live.items():
        for each in scope:
            near[each] |= scope - {each}
            holding[each].add(slot)

    def cost(variable: int) -> tuple[int, float, int]:
        around = near[variable]
        fill = (
            len(around) ** 2
            if len(around) > 40
            else sum(len(around - near[each]) - 1 for each in around)
        )
        return (
            fill,
            sum(math.log(sizes[each]) for each in around) if len(around) <= 40 else math.inf,
            variable,
        )

    path: list[tuple[int, int]] = []

    def multiply(slots: set[int]) -> int:
        first, *rest = sorted(slots, key=lambda slot: (len(live[slot]), slot))
        for slot in rest:
            path.append((first, slot))
            scope, product = live.pop(first) | live.pop(slot), len(factors) + len(path) - 1
            for each in scope:
                holding[each] -= {first, slot}
                holding[each].add(product)
            live[product], first = scope, product
        return first

    current = {each: cost(each) for each in near if each not in output}
    heap = sorted(current.values())
    while current:
        entry = heapq.heappop(heap)
        if current.get(variable := entry[2]) != entry:
            continue
        del current[variable]
        live[multiply(holding[variable].copy())].discard(variable)
        around = near.pop(variable)
        if (
            entry[1] > math.log(MAX_CELLS) + 10
        ):  # hopeless, so finish the plan only to report its size
            break
        for each in around:
            near[each] |= around - {each}
            near[each].discard(variable)
        for each in around & current.keys():
            current[each] = cost(each)
            heapq.heappush(heap, current[each])
    multiply(set(live))
    return path
