"""New values of a user's ``pm.Data``, read and checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from bayesmodels import lazy
from bayesmodels.arrays import Array, Tensor
from bayesmodels.data.containers import row_index, unmasked
from bayesmodels.data.matching import check_rows_match, named_table
from bayesmodels.errors import BayesModelsError, DataError, OptionError, listing, show, suggestion
from bayesmodels.models.pymc_model import graph_edits, hierarchy
from bayesmodels.models.pymc_model.new_data import NewData, NewRows, Shape
from bayesmodels.models.pymc_model.resizing import Resizing

MISFITS = (ValueError, TypeError, IndexError, AssertionError, NotImplementedError)


@dataclass(frozen=True, eq=False)
class DataContainers(NewData):
    """``model`` is a copy whose data are not frozen."""

    model: Any
    shapes: dict[str, Shape]
    latent: tuple[str, ...]

    @classmethod
    def of(
        cls, model: Any, frozen: Any, free: Mapping[str, Shape], latent: tuple[str, ...]
    ) -> Self:
        own = dict(free)
        for each in frozen.observed_RVs:
            own[each.name] = frozen.rvs_to_values[each].eval(mode="FAST_COMPILE").shape
        return cls(graph_edits.detached(model), own, latent)

    def rows(self, new: Any, name: str | None, is_observed: bool) -> NewRows:
        with lazy.graph_settings(), np.errstate(all="ignore"):
            given, index = self._read(new)
            outcome = self._chosen(name)
            inputs = self._inputs(outcome, given, is_observed)
            if not isinstance(new, Mapping):
                self._require_one_length(outcome, inputs)
            try:
                return Resizing(self.model, self.shapes, self.latent, outcome, inputs).rows(index)
            except BayesModelsError:
                raise
            except MISFITS as error:
                raise DataError(
                    f"The new data do not fit the model ({str(error).splitlines()[0]}). Whatever "
                    "has a value for each row or group must be a pm.Data, and be given anew."
                ) from error

    def _require_one_length(self, outcome: Tensor, columns: Mapping[Tensor, Array]) -> None:
        """A table's columns go by its rows, so none can be a container that goes by group."""
        used = hierarchy.reached(self.model, list(outcome.owner.inputs))
        own = (each for each in self.model.data_vars if each in columns and each in used)
        lengths = {each.name: len(each.get_value()) for each in own}
        if len(set(lengths.values())) > 1:
            counts = ", ".join(f"{name} has {count}" for name, count in lengths.items())
            raise DataError(
                f"These cannot be columns of one table, as in the model {counts} values. Give a "
                "dict, in which a predictor of the groups has a value for each group, in order."
            )

    def _names_of(self, observed: Tensor) -> list[str]:
        """Its own, and that of any container of its values."""
        found = lazy.pytensor.graph.traversal.ancestors([self.model.rvs_to_values[observed]])
        own = [each for each in found if each in self.model.data_vars]
        value = self.model.rvs_to_values[observed]
        is_plain = len(own) == 1 and np.array_equal(
            own[0].get_value(), value.eval(mode="FAST_COMPILE")
        )
        return [observed.name, *([own[0].name] if is_plain else [])]

    def _read(self, new: Any) -> tuple[dict[str, Any], pd.Index | None]:
        """A table may have other columns, but a dict no other keys."""
        known = [each.name for each in (*self.model.data_vars, *self.model.observed_RVs)]
        if not isinstance(new, Mapping):
            if (table := named_table(new)) is None or not (
                own := table.columns.intersection(known)
            ).size:
                raise OptionError(
                    f"New data must map any of {listing(known)} to values, not {show(new)}. A "
                    "predictor must be a pm.Data in the model."
                )
            new = {name: table[name] for name in own}
        for name in (each for each in new if each not in known):
            raise OptionError(f"The model has no pm.Data {show(name)}. {suggestion(name, known)}")
        check_rows_match(**new)
        indexes = (row_index(each) for each in new.values())
        return dict(new), next((each for each in indexes if each is not None), None)

    def _chosen(self, name: str | None) -> Tensor:
        names = [each.name for each in self.model.observed_RVs]
        if name is None and len(names) != 1:
            raise OptionError(
                f"Say which to predict, with outcome= one of {listing(names) or 'none'}."
            )
        if name is not None and name not in names:
            raise OptionError(f"The model does not observe {show(name)}. {suggestion(name, names)}")
        return self.model[name or names[0]]

    def _inputs(
        self, outcome: Tensor, given: Mapping[str, Any], is_observed: bool
    ) -> dict[Tensor, Array]:
        """The new values of containers, of other outcomes that this one leans on, and its own."""
        reached = hierarchy.reached(self.model, list(outcome.owner.inputs))
        given = dict(given)
        for name, *container in map(self._names_of, self.model.observed_RVs):
            if container and name in given:  # which another outcome may have as its predictor
                given.setdefault(container[0], given[name])
        found = {
            each: _numbers(each.name, given[each.name], each)
            for each in self.model.data_vars
            if each.name in given
        }
        for each in self.model.observed_RVs:
            if each in reached or (each is outcome and is_observed):
                names = self._names_of(each)
                if not (own := [name for name in names if name in given]):
                    raise OptionError(f"The new data need the values of {show(names[-1])} too.")
                found[each] = _numbers(own[0], given[own[0]], each)
        return found


def _numbers(name: str, given: Any, like: Tensor) -> Array:
    try:
        values = np.asarray(unmasked(given), float)
    except (ValueError, TypeError):
        raise DataError(
            f"{name} must be numbers, coded as the fitted data were, not {show(given)}."
        ) from None
    if np.isnan(values).any() or not values.size:
        raise DataError(f"{name} is empty or has missing values. Leave such rows out.")
    if not like.dtype.startswith("float") and np.any(values % 1 != 0):
        raise DataError(
            f"{name} holds whole numbers in the model, and {show(values[values % 1 != 0][0])} is "
            "none. Make it of floats there, if it may have fractions."
        )
    if values.ndim not in (0, like.ndim):
        raise DataError(
            f"{name} has {like.ndim} axes in the model, and the new values have {values.ndim}. "
            "Give them in its shape, with the rows first."
        )
    return values.astype(like.dtype if like.dtype.startswith("float") else np.int64)
