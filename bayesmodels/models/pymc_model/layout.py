"""How the results of a model that another library wrote differ from its graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bayesmodels.errors import PriorError
from bayesmodels.priors import Prior


@dataclass(frozen=True)
class Layout:
    """Left empty, results show the graph as it is.

    Attributes
    ----------
    door, title : the function that made the model, and what it calls it
    shown : the variables in the table, in order
    centred : for each intercept, the free variable that is its value at the predictors' means
    success : for a binary outcome of labels, the one whose probability is modelled, as a clause
    """

    door: str = "from_pymc"
    title: str = ""
    shown: tuple[str, ...] = ()
    centred: dict[str, str] = field(default_factory=dict)
    success: str = ""

    def variable_of(self, key: str) -> str:
        """The variable, or its element, that a prior under this key is for."""
        for name, own in self.centred.items():
            if key == name or key.startswith(f"{name}["):
                return own + key.removeprefix(name)
        return key

    def in_the_graph(self, priors: Mapping[str, Any]) -> dict[str, Any]:
        for key, prior in priors.items():
            if self.variable_of(key) != key and not isinstance(prior, Prior):
                raise PriorError(
                    f"{key} cannot be fixed, as Bambi's parameter is the intercept at the "
                    "predictors' means. Make the model with center_predictors=False."
                )
        return {self.variable_of(key): prior for key, prior in priors.items()}
