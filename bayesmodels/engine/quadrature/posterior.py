"""A problem's posterior by quadrature, one independent cell at a time."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from bayesmodels.arrays import Parameters, cell_index
from bayesmodels.core.family import Family, Groups
from bayesmodels.core.integrands import MAX_DIMENSIONS, Integrand, Place, Range
from bayesmodels.core.marginals import Marginal, SampledMarginal
from bayesmodels.core.new_values import NewValue
from bayesmodels.core.notes import Code, Note
from bayesmodels.core.options import Options
from bayesmodels.core.problem import Problem
from bayesmodels.core.protocols import Integrable
from bayesmodels.data.rows import Rows
from bayesmodels.diagnostics.tails import tail_order
from bayesmodels.engine import averages
from bayesmodels.engine.averages import Forecast, Question
from bayesmodels.engine.evidence import Evidence
from bayesmodels.engine.posteriors import Posterior, Predictive
from bayesmodels.engine.quadrature.derived import derived_marginals
from bayesmodels.engine.quadrature.integral import Integral, integrate
from bayesmodels.engine.quadrature.latent import LatentMarginals
from bayesmodels.engine.quadrature.moments import highest_moment
from bayesmodels.engine.quadrature.panels import UnresolvedError
from bayesmodels.engine.quadrature.predictive import log_predictive
from bayesmodels.engine.quadrature.tabulated import Elementwise, Tabulated
from bayesmodels.engine.sample import Sample, check_size

MAX_ELEMENTS = 6_000  # each takes some milliseconds

type Tables = dict[str, list[Tabulated]]  # by parameter, for each element in C order


def obstacle(problem: Problem) -> str | None:
    """Why quadrature does not apply, if it does not."""
    dimension = problem.cell_dimension if isinstance(problem, Integrable) else None
    if dimension is None:
        return "its parameters are not single numbers, each with a range of its own"
    if dimension > MAX_DIMENSIONS:
        return f"{dimension:,} free parameters depend on each other, and it takes {MAX_DIMENSIONS}"
    elements = sum(each.size for each in problem.unknowns.values())
    if elements > MAX_ELEMENTS:
        return f"it has {elements:,} parameters, and it takes {MAX_ELEMENTS:,}"
    return None


@np.errstate(all="ignore")
def integrate_cells(problem: Problem, orders: Parameters | None) -> list[Integral]:
    """``orders`` are the tail orders by parameter, infinite if left out; None if unknown."""
    assert isinstance(problem, Integrable)
    return [integrate(each, _highest(problem, each, orders)) for each in problem.integrands()]


def log_integral(integrals: Sequence[Integral]) -> float:
    return math.fsum(each.grid.log_integral for each in integrals)


def _highest(problem: Problem, cell: Integrand, orders: Parameters | None) -> list[int] | None:
    if orders is None:
        return None
    places = ((each.key, cell.position(each.index)) for each in cell.dimensions)
    return [_highest_at(problem, orders, key, index) if key else 0 for key, index in places]


def _highest_at(problem: Problem, orders: Parameters, key: str, index: tuple[int, ...]) -> int:
    own = np.broadcast_to(orders.get(key, np.inf), problem.parameters[key].shape)
    return highest_moment(own[index])


@dataclass(frozen=True, eq=False)
class QuadraturePosterior(Posterior):
    """The marginals and the evidence are kept. Grids are laid again wherever they are needed.

    Attributes
    ----------
    tables : a parameter that is left out is known only by the draws
    log_integral : of the prior times the likelihood
    saved : the draws that a file came with
    """

    tables: Tables
    log_integral: float
    remarks: tuple[Note, ...] = ()
    saved: Sample | None = None

    method = "quadrature"
    is_exact = True

    @classmethod
    def of(
        cls, problem: Problem, options: Options, orders: Parameters | None, notes: Sequence[Note]
    ) -> Self:
        """Raises ``UnresolvedError`` if it cannot vouch for the result."""
        integrals = integrate_cells(problem, orders)
        tables = _tabulate(problem, integrals, orders or {})
        notes = [*notes, *_modes(problem, integrals)]
        notes += [Note(key, True, Code.FROM_DRAWS) for key in problem.unknowns if key not in tables]
        posterior = cls(problem, options, tables, log_integral(integrals), tuple(notes))
        vars(posterior)["integrals"] = integrals
        return posterior

    def __getstate__(self) -> dict[str, Any]:
        """Without the grids, whose functions may be compiled code."""
        return {
            k: v for k, v in vars(self).items() if k not in ("integrals", "_cells", "marginals")
        }

    @cached_property
    def integrals(self) -> list[Integral]:
        """The same grids as at first, if the problem still has its density."""
        if not isinstance(self.problem, Integrable):
            return []
        orders = {
            key: Elementwise(self.problem.parameters[key].shape, own).tail_order()
            for key, own in self.tables.items()
        }
        return integrate_cells(self.problem, orders)

    @cached_property
    def _cells(self) -> dict[Place, Integral]:
        return {each.integrand.place: each for each in self.integrals}

    def locate(self, index: tuple[int, ...]) -> tuple[Integral, tuple[int, ...]]:
        """The integral that holds an element, and the element's index within it."""
        pairs = list(zip(next(iter(self._cells)), index, strict=False))
        place = tuple(None if first is None else at for first, at in pairs)
        within = (*(at if first is None else 0 for first, at in pairs), *index[len(pairs) :])
        return self._cells[place], within

    def _tail(self, key: str, index: tuple[int, ...], value: float, lower: bool) -> float | None:
        if not self._cells:
            return None
        integral, within = self.locate(index)
        return integral.tail(key, within, value, lower)

    @cached_property
    def marginals(self) -> dict[str, Marginal]:
        found: dict[str, Marginal] = {}
        for key, parameter in self.problem.unknowns.items():
            if key in self.tables:
                pairs = zip(self.tables[key], np.ndindex(parameter.shape), strict=True)
                elements = [replace(own, tail=partial(self._tail, key, at)) for own, at in pairs]
                found[key] = Elementwise(parameter.shape, elements)
            elif self.sample:
                draws = self.draws[key]
                found[key] = SampledMarginal(draws, tail_order(self.sample.by_chain(draws)))
        return found

    @property
    def notes(self) -> tuple[Note, ...]:
        return self.remarks

    def evidence(self) -> Evidence:
        return Evidence(self.log_integral)

    @cached_property
    @np.errstate(all="ignore")
    def sample(self) -> Sample | None:
        if self.saved or not self.options.draws:
            return self.saved
        problem, size, rng = self.problem, self.options.size, self.rng("posterior")
        check_size(size, problem)
        draws = {key: np.tile(own, (size, *[1] * own.ndim)) for key, own in problem.fixed.items()}
        for integral in self.integrals:
            cell = integral.integrand
            for key, values in cell.draws(integral.grid.sample(size, rng), rng).items():
                if key in problem.unknowns:
                    shape = problem.parameters[key].shape
                    whole = draws.setdefault(key, np.empty((size, *shape)))
                    whole[:, *cell_index(shape, cell.place)] = values
                else:
                    draws.setdefault(key, values)
        ordered = {key: draws[key] for key in problem.parameters}
        return Sample(ordered | draws, self.options.chains)

    def forecast(self, new: NewValue, question: Question) -> Forecast:
        integral, _ = self.locate((new.group or 0, new.outcome))
        with suppress(UnresolvedError):
            given = partial(integral.integrand.new_value, new=new)
            return averages.over_grid(given, integral.grid, question)
        return super().forecast(new, question)

    def log_predictive(self, family: Family, rows: Rows, groups: Groups) -> Predictive:
        wanted = np.arange(len(family.groups))[groups]
        values, rough = np.zeros((len(rows), len(wanted))), np.zeros((len(rows), len(wanted)), bool)
        for integral in self.integrals:
            group, column, *_ = (*integral.integrand.place, None)
            own = rows if column is None else replace(rows, values=rows.values[:, [column]])
            own = replace(own, values=own.dense)
            for position in np.flatnonzero((wanted == group) | (group is None)):
                part, unresolved = log_predictive(integral, own, wanted[position])
                values[:, position] += part
                rough[:, position] |= unresolved
        return Predictive(values, rough)


@np.errstate(all="ignore")
def _tabulate(problem: Problem, integrals: list[Integral], orders: Parameters) -> Tables:
    found: dict[str, dict[tuple[int, ...], Tabulated]] = {key: {} for key in problem.unknowns}
    for integral in integrals:
        cell = integral.integrand
        for axis, each in enumerate(cell.dimensions):
            if each.key:
                found[each.key][cell.position(each.index)] = integral.marginal(axis)
        for key in cell.integrated:
            found[key] |= _integrated(problem, integral, orders, key)
    tables = {}
    for key, parameter in problem.unknowns.items():
        if len(found[key]) == parameter.size:
            tables[key] = [found[key][index] for index in np.ndindex(parameter.shape)]
        elif derived := derived_marginals(integrals[0], key):
            tables[key] = derived
    return tables


def _integrated(
    problem: Problem, integral: Integral, orders: Parameters, key: str
) -> dict[tuple[int, ...], Tabulated]:
    """The marginals of what a cell integrates out. Elements with equal data share one."""
    cell, grid, bounds = integral.integrand, integral.grid, problem.parameters[key].support.bounds
    marginals = LatentMarginals(grid, Range(*bounds, anchor=0.5), integral.accuracy)
    probes = grid.points(np.array([0, grid.logs.argmax(), grid.logs.size - 1]))
    found, known = {}, {}
    for index in np.ndindex(cell.integrated[key]):
        conditional, position = partial(cell.conditional, key, index), cell.position(index)
        identity = np.array([(own := conditional(probes)).mean(), own.sd()]).tobytes()
        if identity not in known:
            known[identity] = marginals.of(conditional, _highest_at(problem, orders, key, position))
        found[position] = known[identity]
    return found


def _modes(problem: Problem, integrals: list[Integral]) -> list[Note]:
    counts = {key: np.zeros(each.shape, int) for key, each in problem.unknowns.items()}
    for integral in (each for each in integrals if len(each.survey.peaks) > 1):
        for own in counts.values():
            own[cell_index(own.shape, integral.integrand.place)] = integral.survey.modes
    return [
        Note(key, own == count, Code.SEVERAL_MODES, int(count))
        for key, own in counts.items()
        for count in np.unique(own[own > 1])
    ]
