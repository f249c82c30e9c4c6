"""Data under an estimated density, EM's climb, and the choice of a mixture's size."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bayesmodels.arrays import Array
from bayesmodels.plots import style

MAX_POINTS = 4_000

type Curves = Callable[[Array], Mapping[str, Array]]


def density(
    values: Array,
    weights: Array,
    labels: Sequence[object],
    curves: Curves,
    component: Array | None = None,
) -> Any:
    """In one or two columns.

    ``curves`` gives named densities at some points; the first is the main one.
    """
    figure, (panel,) = style.grid(1, 6.4, 3.6 if len(labels) == 1 else 4.6)
    seen = ~np.isnan(values).any(axis=1)
    low, high = values[seen].min(axis=0), values[seen].max(axis=0)
    low, high = low - 0.15 * (high - low), high + 0.15 * (high - low)
    if len(labels) == 1:
        bins = int(np.clip(2 * np.sqrt(seen.sum()), 8, 80))
        panel.hist(
            values[seen, 0],
            bins,
            weights=weights[seen],
            density=True,
            color="#d9d9d9",
            label="data",
        )
        grid, parts = np.linspace(low[0], high[0], 800), 0
        for index, (name, curve) in enumerate(curves(grid[:, None]).items()):
            if name.startswith("component"):
                parts += 1
                panel.plot(
                    grid,
                    curve,
                    color="#555555",
                    linewidth=0.8,
                    linestyle="--",
                    label="components" if parts == 1 else None,
                )
            else:
                panel.plot(
                    grid,
                    curve,
                    color=style.colour(index),
                    linestyle="solid" if index == 0 else "dotted",
                    linewidth=2,
                    label=name,
                )
        panel.set(xlabel=style.text(labels[0]), ylabel="density")
    else:
        shown = np.flatnonzero(seen)[:: -(-seen.sum() // MAX_POINTS)]
        groups = np.zeros(len(values), int) if component is None else component
        for index in np.unique(groups[shown]):
            look = {
                "color": style.colour(index),
                "marker": style.MARKERS[index % len(style.MARKERS)],
            }
            label = "data" if component is None else f"component {index}"
            panel.scatter(
                *values[shown][groups[shown] == index].T,
                s=12,
                alpha=0.7,
                linewidths=0,
                label=label,
                **look,
            )
        first, second = np.linspace(low, high, 90).T
        name, surface = next(
            iter(curves(np.stack(np.meshgrid(first, second), -1).reshape(-1, 2)).items())
        )
        ranked = np.sort(surface)[::-1]
        levels = np.unique(
            ranked[np.searchsorted(np.cumsum(ranked) / ranked.sum(), [0.99, 0.9, 0.5])]
        )
        panel.contour(
            first, second, surface.reshape(90, 90), levels, colors="black", linewidths=0.8
        )
        panel.plot([], [], color="black", linewidth=0.8, label=f"{name}: 50%, 90%, 99%")
        panel.set(xlabel=style.text(labels[0]), ylabel=style.text(labels[1]))
    style.legend(figure)
    return figure
