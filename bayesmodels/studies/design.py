"""Simulated data: the shape that they take, and the true parameters behind them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array, Parameters, as_batch
from bayesmodels.core.family import Family
from bayesmodels.core.observed import Data, Observed, observations
from bayesmodels.core.options import stream
from bayesmodels.data.rows import Rows
from bayesmodels.data.tables import labelled_numbers
from bayesmodels.errors import DataError, OptionError, UndefinedError, listing, show, suggestion
from bayesmodels.models.base import Model
from bayesmodels.priors import Prior
from bayesmodels.priors.joint import is_covariance
from bayesmodels.results.fit import Fit, Specification
from bayesmodels.storage.codec import storable
from bayesmodels.studies.subject import as_fit

MAX_PATTERN_ROWS = 10_000


@storable("design")
@dataclass(frozen=True, eq=False)
class Design:
    """A model, and example data whose groups, columns and exposures every simulation repeats."""

    model: Specification
    example: Data

    @classmethod
    def of(cls, subject: Any, truth: Mapping[str, Any], named: dict[str, Any]) -> Self:
        if isinstance(subject, Model):
            return cls(subject, subject.example(truth, named))
        fit = as_fit(subject)
        if named:
            raise OptionError(f"A fit brings its own design, so it takes no {listing(named)}.")
        if any(each.rows is None for each in fit.data):
            raise DataError("This fit has no rows whose design a simulation could repeat.")
        rng = stream(0, "design")
        rows = observations(fit.data, MAX_PATTERN_ROWS, rng)
        order = _interleaved(rows[0].groups)
        pairs = zip(fit.data, rows, strict=True)
        return cls(
            fit.model,
            tuple(
                each.of(each.family, replace(own, weight=None)[order], each.name)
                for each, own in pairs
            ),
        )

    def priors(self) -> list[Prior]:
        pairs = zip(self.example, self.model.priors(self.example), strict=True)
        return [each.family.resolve(prior, each.statistics) for each, prior in pairs]

    def blank(self, size: int) -> list[tuple[Family, Rows]]:
        """Each part's family and ``size`` rows to fill."""
        return [
            each.family.repeated(each.rows, size) for each in self.example if each.rows is not None
        ]

    def draw(self, truth: list[Parameters], size: int, rng: np.random.Generator) -> Data:
        data = []
        for each, own, (family, rows) in zip(self.example, truth, self.blank(size), strict=True):
            values = family.simulate(family.with_new_latent(as_batch(own), rng), rows, rng)[0]
            data.append(Observed.of(family, replace(rows, values=values.astype(float)), each.name))
        return tuple(data)

    def read_truth(self, truth: Mapping[str, Any], subject: Any) -> list[Parameters]:
        """Each part's true parameters. A fit's own MLE stands in for those that are left out."""
        fit = getattr(subject, "fit_", subject)
        known = [
            each.family.public_name(name)
            for each in self.example
            for name in each.family.axes().keys() - each.family.latent()
        ]
        for name in truth.keys() - set(known):
            raise OptionError(
                f"truth names {show(name)}, which is not a parameter. "
                f"{suggestion(name, sorted(known))}"
            )
        parts = []
        for index, (each, prior) in enumerate(zip(self.example, self.priors(), strict=True)):
            family, own = each.family, dict(each.family.fixed(prior))
            for name in (name for name in family.axes() if name not in family.latent()):
                if (public := family.public_name(name)) in truth:
                    own[name] = _shaped(family, name, truth[public])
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


def _shaped(family: Family, name: str, given: Any) -> Array:
    shape = family.shape(name)
    values = labelled_numbers(given, family.axes()[name], f"The truth of {name}")
    if len(values) not in (1, np.prod(shape)):
        raise OptionError(f"{name} has {np.prod(shape)} elements, but truth gives {len(values)}.")
    values = np.resize(values, shape)
    for index in np.ndindex(shape):
        lowest, highest = family.range_of(name, index)
        if not lowest <= values[index] <= highest or (name == "sigma" and values[index] == 0):
            raise OptionError(
                f"The truth of {name} is {show(values[index])}, outside {lowest:g} to {highest:g}."
            )
    if name == "cov" and not is_covariance(values):
        raise OptionError(
            f"The truth of cov must be symmetric and positive definite, not {show(given)}."
        )
    if name in family.simplexes() and np.any(abs(values.sum(axis=-1) - 1) > 1e-6):
        raise OptionError(f"The truth of {name} must sum to 1, not {show(given)}.")
    return values
