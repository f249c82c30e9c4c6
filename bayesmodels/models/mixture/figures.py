"""The figure of EM's climb."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.plots import style


def histories(runs: Mapping[str, Sequence[Array]]) -> Any:
    """For each objective, the climb to each distinct maximum; the best is first."""
    figure, panels = style.grid(len(runs), 4, 3)
    for panel, (objective, climbs) in zip(panels, runs.items(), strict=True):
        for index, history in reversed(list(enumerate(climbs))):
            look = (
                {"color": style.PRIOR, "linewidth": 0.8}
                if index
                else {"color": style.POSTERIOR, "marker": "."}
            )
            panel.plot(
                np.arange(1, len(history) + 1),
                history,
                label="to a lower maximum" if index else "to the best maximum",
                **look,
            )
        panel.set(xlabel="iteration", ylabel=objective)
        style.log_axis(panel)
    style.legend(figure)
    return figure
