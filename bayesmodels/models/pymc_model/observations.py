"""The observed variables of a user's model."""

from collections.abc import Sequence

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Parameters, batch_size, take
from bayesmodels.core.observations import Observations, Streams, Variable, Variables
from bayesmodels.models.pymc_model import graph_edits
from bayesmodels.models.pymc_model.graph import Graph


class GraphObservations(Observations):
    """A row of a multivariate distribution is one observation; a series has one for each step."""

    def __init__(self, graph: Graph) -> None:
        self.graph, model, self.count, self._observed = graph, graph.template.model, 0.0, {}
        for variable in model.observed_RVs:
            values = graph.observed[variable.name]
            axes = graph_edits.axes_of(model, variable.name, values.shape)
            self._observed[variable.name] = Variable(values, axes)
            width = getattr(variable.owner.op, "ndim_supp", 0)
            in_rows = values.ndim > width and "timeseries" not in type(variable.owner.op).__module__
            self.count += np.prod(values.shape[: values.ndim - width] if in_rows else values.shape)
        self.n_values = sum(each.values.size for each in self._observed.values())

    def observed(self) -> Variables:
        return self._observed

    def log_likelihood(self, draws: Sequence[Parameters]) -> Variables:
        if self.graph.template.undeclared:
            return {}
        found = {}
        for name, values in self.graph.log_likelihoods(draws[0]).items():
            if name in self._observed:
                axes = self._observed[name].axes
            else:
                axes = graph_edits.axes_of(self.graph.template.model, name, values.shape[1:])
            # A multivariate observation has one log likelihood, so its last axes go.
            found[name] = Variable(values, axes[: values.ndim - 1])
        return found

    def replicate(self, draws: Sequence[Parameters], streams: Streams) -> Variables:
        graph, template = self.graph, self.graph.template
        roles = template.potentials.values()
        if not self._observed or template.undeclared or "likelihood" in roles:
            return {}
        batch = graph.free_values(draws[0])
        try:
            with lazy.graph_settings(), np.errstate(all="ignore"):
                copies = lazy.pm.sample_posterior_predictive(
                    [take(batch, index) for index in range(batch_size(batch))],
                    graph.model,
                    var_names=list(self._observed),
                    freeze_vars=template.free_names,
                    random_seed=streams("y"),
                    progressbar=False,
                    return_inferencedata=False,
                    compile_kwargs={"mode": "FAST_COMPILE"},
                )
        except (NotImplementedError, ValueError):  # no random method, or an absurd prior draw
            return {}
        return {
            name: Variable(copies[name].reshape(-1, *each.values.shape), each.axes)
            for name, each in self._observed.items()
        }
