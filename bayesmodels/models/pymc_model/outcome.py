"""An observed variable of a user's model, on a graph for new rows."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special, stats

from bayesmodels import lazy
from bayesmodels.arrays import Array, Parameters, Tensor, batch_size
from bayesmodels.core.outcomes import Outcome
from bayesmodels.engine.density import unpack
from bayesmodels.errors import DataError, UndefinedError, listing
from bayesmodels.models.pymc_model import graph_edits
from bayesmodels.models.pymc_model.batching import Batched, Function
from bayesmodels.models.pymc_model.new_data import NewRows
from bayesmodels.models.pymc_model.normalisation import NORMALISED_MODULES
from bayesmodels.models.pymc_model.swaps import FreeVariable

# From the parameters of PyTensor's operation, for exact moments and quantiles
FAMILIES: dict[str, Callable[..., Any]] = {
    "NormalRV": stats.norm,
    "StudentTRV": stats.t,
    "LaplaceRV": stats.laplace,
    "LogisticRV": stats.logistic,
    "CauchyRV": stats.cauchy,
    "BetaRV": stats.beta,
    "LogNormalRV": lambda mu, sigma: stats.lognorm(sigma, scale=np.exp(mu)),
    "GammaRV": lambda shape, scale: stats.gamma(shape, scale=scale),
    "ExponentialRV": lambda scale: stats.expon(scale=scale),
    "PoissonRV": stats.poisson,
    "BinomialRV": stats.binom,
    "NegBinomialRV": stats.nbinom,
    "BetaBinomialRV": stats.betabinom,
}
VALUES = "values of the free variables"

type Sampler = Callable[[Array, np.random.Generator], Array]  # a draw at each vector


def _first(shape: tuple[int, ...]) -> Any:
    """The index of an array of this shape, at the start of a longer one's last axes."""
    return ..., *map(slice, shape)


class GraphOutcome(Outcome):
    """``fitted`` has the free variables as they were, and ``fixed`` the values that a prior set.

    ``unseen`` marks the fitted effects that no row bears on. Those are drawn as a new group's are.
    """

    def __init__(
        self,
        rows: NewRows,
        fitted: Mapping[str, FreeVariable],
        fixed: Parameters,
        swapped: Collection[str],
        unseen: Mapping[str, Array],
    ) -> None:
        self._rows, self._fixed, self._node = rows, fixed, rows.variable.owner
        self.name, self.shape, self.index = rows.name, rows.shape, rows.index
        self._kind = type(self._node.op).__name__
        self._fitted = {name: fitted[rows.fitted_as.get(name, name)].shape for name in rows.free}
        self._shapes = {name: shape for name, (_, shape) in rows.free.items()}
        self._is_drawn = {name: np.ones(shape, bool) for name, shape in self._shapes.items()}
        for name in self._is_drawn.keys() - rows.by_row:
            own = unseen.get(rows.fitted_as.get(name, name), False)
            self._is_drawn[name][_first(self._fitted[name])] = own
        self._grown = [name for name, own in self._is_drawn.items() if own.any()]
        self.has_new_groups = bool(self._grown)
        self.in_new_group = rows.in_new_group & self.has_new_groups
        if changed := [name for name in self._grown if name in swapped]:
            raise UndefinedError(
                f"A new group cannot be drawn under a swapped prior of {listing(changed)}. Write "
                "that prior in the model, or swap the prior of its scale."
            )
        with lazy.graph_settings():
            self._vector = lazy.pt.dvector()
            parts = unpack(self._vector, self._shapes.items())
            self._values = {rows.free[name][0]: own for name, own in parts.items()}
        self.classes = None
        self.size = int(sum(map(np.prod, [self.shape, *self._shapes.values()])))
        if self._kind in ("BernoulliRV", "CategoricalRV"):
            count = 2 if self._kind == "BernoulliRV" else self._n_classes()
            self.classes, self.size = rows.classes or tuple(range(count)), self.size * count

    def _n_classes(self) -> int:
        shape = Function([self._vector], self._given([self._node.inputs[-1].shape]))
        with np.errstate(all="ignore"):
            return int(shape(np.ones(self.size - int(np.prod(self.shape))))[0][-1])

    def _given(self, outputs: list[Tensor], but: Tensor = None) -> list[Tensor]:
        """The graphs as functions of the vector of the free variables' values."""
        with lazy.graph_settings():
            values = {key: own for key, own in self._values.items() if key is not but}
            return graph_edits.with_values(outputs, values)

    def _sampler(self, variable: Tensor) -> Sampler:
        function = Function([self._vector], self._given([variable], but=variable))

        def draw(vectors: Array, rng: np.random.Generator) -> Array:
            seed = int(rng.integers(2**62))
            try:
                with np.errstate(all="ignore"):
                    drawn = [function(v, seed=None if at else seed) for at, v in enumerate(vectors)]
            except NotImplementedError:
                raise UndefinedError(
                    f"{variable.name} has no random draws, so it cannot be predicted. Give its "
                    "CustomDist a random= or dist=, or use log_predictive."
                ) from None
            return np.array([each for (each,) in drawn])

        return draw

    @cached_property
    def _samplers(self) -> dict[str, Sampler]:
        """Parents come first."""
        variables = {self._rows.free[name][0]: name for name in self._grown}
        nodes = lazy.pytensor.graph.traversal.toposort(list(variables))
        ordered = (each for node in nodes for each in node.outputs if each in variables)
        return {
            variables[each]: (
                self._stratified(each, self._shapes[variables[each]])
                if type(each.owner.op).__name__ == "NormalRV"
                else self._sampler(each)
            )
            for each in ordered
        }

    def _stratified(self, variable: Tensor, shape: tuple[int, ...]) -> Sampler:
        """For a normal effect. Each element has one draw in each of as many equal slices."""
        given = variable.owner.op.dist_params(variable.owner)
        with lazy.graph_settings():
            given = [lazy.pt.broadcast_to(each, shape) for each in given]
        parameters = Batched([self._vector], self._given(given))

        def draw(vectors: Array, rng: np.random.Generator) -> Array:
            mean, sd = parameters(vectors)
            slices = rng.random(mean.shape).argsort(axis=0)
            return np.asarray(
                mean + sd * special.ndtri((slices + rng.random(mean.shape)) / len(mean))
            )

        return draw

    def with_new_groups(self, batch: Parameters, rng: np.random.Generator) -> Parameters:
        count = batch_size(batch)
        vectors = np.zeros((count, int(sum(map(np.prod, self._shapes.values())))))
        views, start = {}, 0
        for name, shape in self._shapes.items():
            end = start + int(np.prod(shape))
            views[name], start = vectors[:, start:end].reshape(-1, *shape), end
            if name not in self._rows.by_row:
                fitted, key = self._fitted[name], self._rows.values_from.get(name, name)
                own = batch[key].reshape(count, *fitted) if key in batch else self._fixed[key]
                views[name][_first(fitted)] = own
        for name, draw in self._samplers.items():
            np.copyto(views[name], draw(vectors, rng), where=self._is_drawn[name])
        return {VALUES: vectors}

    @cached_property
    def _parameters(self) -> Batched:
        return Batched([self._vector], self._given(list(self._node.op.dist_params(self._node))))

    def _cut(self, values: Array) -> Array:
        """Without any rows that the graph has beyond those asked for."""
        return values[:, : self.shape[0]] if self.shape and values.ndim > 1 else values

    def _broadcast(self, batch: Parameters, core: int = 0) -> list[Array]:
        """The distribution's parameters, as (draws, ...) and any ``core`` axes."""
        found = []
        for each in self._parameters(batch[VALUES]):
            padded = np.expand_dims(each, tuple(range(1, 2 + len(self.shape) + core - each.ndim)))
            last = each.shape[each.ndim - core :]
            padded = self._cut(padded)
            found.append(np.broadcast_to(padded, (len(each), *self.shape, *last)))
        return found

    def distribution(self, batch: Parameters) -> Any:
        if self._kind in FAMILIES and type(self._node.op).__module__ in NORMALISED_MODULES:
            given = (np.where(np.isinf(each), np.nan, each) for each in self._broadcast(batch))
            return FAMILIES[self._kind](*given)
        return None

    @cached_property
    def _simulate(self) -> Sampler:
        return self._sampler(self._rows.variable)

    def simulate(self, batch: Parameters, rng: np.random.Generator) -> Array:
        return self._cut(self._simulate(batch[VALUES], rng))

    def probabilities(self, batch: Parameters) -> Array:
        (own,) = self._broadcast(batch, core=int(self._kind == "CategoricalRV"))
        if not np.all((own >= -1e-12) & (own <= 1 + 1e-12)):
            raise DataError(
                f"At some new rows the model gives {self.name} a probability outside 0 to 1, or "
                "none. Check their predictors against the fitted range."
            )
        own = own.clip(0, 1)
        return np.stack([1 - own, own], axis=-1) if self._kind == "BernoulliRV" else own

    @cached_property
    def _log_density(self) -> Batched:
        with lazy.graph_settings():
            (variable,) = self._given([self._rows.variable])
            return Batched([self._vector], [lazy.pm.logp(variable, self._rows.observed)])

    def log_density(self, batch: Parameters) -> Array:
        logs = self._cut(self._log_density(batch[VALUES])[0])
        return np.asarray(
            logs.reshape(len(logs), self.shape[0] if logs.ndim > 1 else 1, -1).sum(axis=2)
        )
