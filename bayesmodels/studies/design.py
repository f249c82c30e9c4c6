"""Simulated data: the shape that they take, and the true parameters behind them."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, Parameters, as_batch
from bayesmodels.core.expressions import Expression
from bayesmodels.core.family import Family, LatentGroups
from bayesmodels.core.observed import Data, Observed, single_rows
from bayesmodels.core.options import stream
from bayesmodels.core.parameters import Parameter, Role, Support
from bayesmodels.core.problem import Problem
from bayesmodels.data.labels import Axis
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import labelled_numbers
from bayesmodels.errors import (
    DataError,
    OptionError,
    UndefinedError,
    check_whole,
    listing,
    show,
    suggestion,
)
from bayesmodels.models.base import Model
from bayesmodels.priors.joint import is_covariance
from bayesmodels.results.derived.definitions import Definition, Names, without_records
from bayesmodels.results.fit import Fit, Specification
from bayesmodels.studies.subject import as_fit
from bayesmodels.types import KnownNumbers

MAX_PATTERN_ROWS, MAX_SIZE = 10_000, 10_000_000
NO_ROWS = (
    "This fit has no rows whose design a simulation could repeat: it kept only their statistics."
)


@dataclass(frozen=True, eq=False)
class Design:
    """A model, and example data whose groups, columns and exposures every simulation repeats."""

    model: Specification
    example: Data
    definitions: tuple[Definition, ...] = ()

    @classmethod
    def of(cls, subject: Any, truth: Mapping[str, Any], named: dict[str, Any]) -> Self:
        """The design of a fit's own rows; or, for a model, of the shape that ``truth`` implies."""
        if isinstance(subject, Model):
            takes = inspect.signature(subject.observe).parameters
            known = [name for name in KnownNumbers.__annotations__ if name in takes]
            for name in (name for name in named if name not in known):
                advice = suggestion(name, known) if known else "Leave it out, or pass a fit."
                raise OptionError(
                    f"A simulation of {type(subject).__name__} takes no {name}=. {advice}"
                )
            return cls(subject, subject.example(truth, named))
        fit = as_fit(subject)
        if named:
            raise OptionError(f"A fit brings its own design, so it takes no {listing(named)}.")
        if any(each.rows is None for each in fit.data):
            raise DataError(NO_ROWS)
        rng = stream(0, "design")
        rows = single_rows(fit.data, MAX_PATTERN_ROWS, rng)
        order = _interleaved(rows[0].groups)
        pairs = zip(fit.data, rows, strict=True)
        return cls(
            fit.model,
            tuple(
                each.of(each.family, replace(own, weight=None)[order], each.name)
                for each, own in pairs
            ),
            without_records(fit.definitions),
        )

    @cached_property
    def problems(self) -> Sequence[Problem]:
        """Each part of the example, under its prior."""
        return self.model.problems(self.example)

    @cached_property
    def names(self) -> Names:
        return Names(self.problems, self.definitions)

    @cached_property
    def derived(self) -> dict[str, Expression]:
        """But for those of a latent element, as each simulated data set has new groups."""
        if not (self.definitions or any(each.definitions for each in self.problems)):
            return {}

        def is_latent(label: str) -> bool:
            part, key, _ = self.names.places[label]
            return self.problems[part].parameters[key].role == Role.LATENT

        shown = self.names.shown.items()
        return {name: own for name, own in shown if not any(map(is_latent, own.labels))}

    def blank(self, size: int) -> list[tuple[Family, Rows]]:
        """Each part's family, and ``size`` rows to fill: the example's, over and over."""
        parts = []
        for each in self.example:
            assert each.rows is not None
            family, rows = each.family, each.rows[np.arange(size) % len(each.rows)]
            rows = replace(rows, values=np.nan_to_num(rows.dense))
            if isinstance(family, LatentGroups):  # each row is a group
                family = replace(family, groups=Axis("group", tuple(range(size))))
                rows = replace(rows, group=np.arange(size))
            parts.append((family, rows))
        return parts

    def draw(self, truth: list[Parameters], size: int, rng: np.random.Generator) -> Data:
        """One simulated data set of ``size`` rows, from each part's true parameters."""
        data = []
        for each, own, (family, rows) in zip(self.example, truth, self.blank(size), strict=True):
            batch = as_batch(own)
            if isinstance(family, LatentGroups):
                batch = family.with_latent(batch, None, rng)
            values = family.simulate(batch, rows, rng)[0]
            data.append(Observed.of(family, replace(rows, values=values.astype(float)), each.name))
        return tuple(data)

    def sizes(self, given: Any, default: Sequence[int]) -> list[int]:
        """The numbers of rows to simulate, checked and in order."""
        listed = np.ravel(np.asarray(default if given is None else given, object))
        if not len(listed):
            raise OptionError("sizes is empty. Give the numbers of rows, such as [10, 100].")
        return sorted({check_whole("Each size", size, 1, MAX_SIZE) for size in listed})

    def simulated(
        self,
        truth: Sequence[Parameters],
        size: int,
        rng: np.random.Generator,
        priors: Sequence[Any] | None = None,
    ) -> Sequence[Problem]:
        """Each part with one simulated data set, under the model's prior or those given."""
        data = self.draw(list(truth), size, rng)
        if priors is None:
            return self.model.problems(data)
        return [each.under(prior) for each, prior in zip(data, priors, strict=True)]

    def log_likelihood_at(self, problem: Problem, truth: Parameters) -> Array:
        return problem.log_likelihood(as_batch(truth))

    def settable(self, problem: Problem) -> dict[str, Parameter]:
        """The parameters that a truth gives."""
        return {key: each for key, each in problem.parameters.items() if each.role != Role.LATENT}

    def read_truth(self, truth: Mapping[str, Any], subject: Any) -> list[Parameters]:
        """Each part's true parameters. A fit's own MLE stands in for those that are left out."""
        fit = getattr(subject, "fit_", subject)
        known = [each.name for part in self.problems for each in self.settable(part).values()]
        for name in truth.keys() - set(known):
            raise OptionError(
                f"truth names {show(name)}, which is not a parameter. "
                f"{suggestion(name, sorted(known))}"
            )
        parts = []
        for index, problem in enumerate(self.problems):
            own = dict(problem.fixed)
            for name, parameter in self.settable(problem).items():
                if (public := parameter.name) in truth:
                    own[name] = _true_value(parameter, truth[public])
                elif isinstance(fit, Fit):
                    own[name] = fit.solutions[index].point("mle").values[name]
                    if np.isnan(own[name]).any():
                        raise UndefinedError(
                            f"The fit's MLE is the default truth, but it has none for some of "
                            f"{show(public)}. Give that in truth=."
                        )
                elif name not in own:
                    raise OptionError(
                        f"truth has no value for {show(public)}. It needs {listing(sorted(known))}."
                    )
            parts.append(own)
        return parts


def _interleaved(groups: Array) -> Array:
    """An order in which any first few rows have the groups in proportion."""
    counts = pd.Series(groups).groupby(groups)
    return np.argsort((counts.cumcount() / counts.transform("size")).to_numpy(), kind="stable")


def _true_value(parameter: Parameter, given: Any) -> Array:
    """A user's true value of a parameter, validated and in the parameter's shape."""
    name = parameter.name
    shape = parameter.shape
    values = labelled_numbers(given, parameter.axes, f"The truth of {name}")
    if len(values) not in (1, np.prod(shape)):
        raise OptionError(f"{name} has {np.prod(shape)} elements, but truth gives {len(values)}.")
    values = np.resize(values, shape)
    for index in np.ndindex(shape):
        if not parameter.allows(index, float(values[index])):
            lowest, highest = parameter.bounds(index)
            raise OptionError(
                f"The truth of {name} is {show(values[index])}, outside {lowest:g} to {highest:g}."
            )
    if parameter.support == Support.COVARIANCE and not is_covariance(values):
        raise OptionError(
            f"The truth of cov must be symmetric and positive definite, not {show(given)}."
        )
    if parameter.support == Support.SIMPLEX and np.any(abs(values.sum(axis=-1) - 1) > 1e-6):
        raise OptionError(f"The truth of {name} must sum to 1, not {show(given)}.")
    return values


def free_parameters(problems: Sequence[Problem]) -> list[tuple[int, str, Parameter]]:
    """The parameters that are compared with a truth, as (part's position, key, parameter)."""
    return [
        (index, key, each)
        for index, problem in enumerate(problems)
        for key, each in problem.estimated.items()
        if each.role != Role.LATENT
    ]
