"""Class densities and decision regions."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesmodels import lazy
from bayesmodels.arrays import Array
from bayesmodels.data.labels import Label
from bayesmodels.plots import style

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REGION_ALPHA = 0.14
CONTOUR_MASSES = (0.9, 0.5)
GREYS = ("#000000", "#8c6d31", "#7b4173", "#555555")


def _action_colours(classes: Sequence[Label], actions: Sequence[Label]) -> list[Any]:
    others = [action for action in actions if action not in classes]
    return [
        style.colour(classes.index(action))
        if action in classes
        else GREYS[others.index(action) % len(GREYS)]
        for action in actions
    ]


def _name_regions(panel: Any, actions: Sequence[Label], colours: list[Any], chosen: Array) -> None:
    for index in np.unique(chosen[chosen >= 0]):
        label = f"decide {style.text(actions[index])}"
        panel.fill([], [], color=colours[index], alpha=2 * REGION_ALPHA, linewidth=0, label=label)


def densities_on_a_line(
    grid: Array,
    joint: Array,
    chosen: Array,
    classes: Sequence[Label],
    actions: Sequence[Label],
    label: object,
    points: tuple[Array, Array] | None = None,
    shade_errors: bool = False,
) -> "Figure":
    """``joint`` is prior times density, (grid, classes); ``chosen`` is each grid point's action."""
    figure, (panel,) = style.grid(1, 6.4, 3.4)
    colours = _action_colours(classes, actions)
    top = np.nanmax(joint[np.isfinite(joint)])
    for index, name in enumerate(classes):
        colour = style.colour(index)
        panel.plot(grid, joint[:, index], color=colour, label=style.text(name))
        if shade_errors:
            wrong = (chosen >= 0) & np.array([a != name and a in classes for a in actions])[chosen]
            text = f"{style.text(name)} mistaken"
            panel.fill_between(
                grid,
                joint[:, index],
                where=wrong,
                color=colour,
                alpha=0.55,
                linewidth=0,
                label=text,
            )
        if points is not None:
            own = points[0][points[1] == index]
            panel.plot(
                own,
                np.full(len(own), -0.03 * top * (1 + index % 3)),
                "|",
                color=colour,
                markersize=5,
            )
    changes = np.flatnonzero(np.diff(chosen))
    edges = [grid[0], *(grid[changes] + grid[changes + 1]) / 2, grid[-1]]
    for left, right, action in zip(edges, edges[1:], chosen[[*changes, -1]], strict=False):
        if action >= 0:
            panel.axvspan(
                left, right, color=colours[action], alpha=REGION_ALPHA * 0.7, linewidth=0, zorder=0
            )
    for edge in edges[1:-1]:
        panel.axvline(edge, color="black", linewidth=0.8)
    _name_regions(panel, actions, colours, chosen)
    panel.set(
        xlabel=style.text(label),
        ylabel="class prior \N{MULTIPLICATION SIGN} density",
        xlim=(grid[0], grid[-1]),
    )
    panel.set_ylim(0 if points is None else -0.12 * top, 1.08 * top)
    style.legend(figure)
    return figure


def regions_in_a_plane(
    axes: tuple[Array, Array],
    densities: Array,
    risks: Array,
    classes: Sequence[Label],
    actions: Sequence[Label],
    labels: Sequence[object],
    points: tuple[Array, Array] | None = None,
    plug_in_risks: Array | None = None,
) -> "Figure":
    """``densities`` is (y, x, classes) and the risks are (y, x, actions)."""
    figure, (panel,) = style.grid(1, 6.4, 4.8)
    colours = _action_colours(classes, actions)
    chosen = risks.argmin(axis=-1)
    palette = lazy.mpl.colors.ListedColormap(colours)
    extent = (*axes[0][[0, -1]], *axes[1][[0, -1]])
    panel.imshow(
        chosen,
        palette,
        vmin=-0.5,
        vmax=len(actions) - 0.5,
        alpha=REGION_ALPHA,
        extent=extent,
        origin="lower",
        aspect="auto",
        interpolation="nearest",
    )
    for index, name in enumerate(classes):
        colour, density = style.colour(index), densities[..., index]
        ranked = np.sort(density.ravel())[::-1]
        if ranked[0] > 0:
            levels = ranked[np.searchsorted(np.cumsum(ranked) / ranked.sum(), CONTOUR_MASSES)]
            panel.contour(*axes, density, np.unique(levels), colors=[colour], linewidths=0.9)
        own = np.empty((0, 2)) if points is None else points[0][points[1] == index]
        marker = style.MARKERS[index % len(style.MARKERS)]
        panel.scatter(
            *own.T,
            s=13,
            color=colour,
            marker=marker,
            alpha=0.75,
            linewidths=0,
            label=style.text(name),
        )
    _name_regions(panel, actions, colours, chosen)
    _boundaries(panel, axes, risks, "solid", "decision boundary")
    if plug_in_risks is not None:
        _boundaries(panel, axes, plug_in_risks, "dotted", "boundary under the MLE")
    panel.set(
        xlabel=style.text(labels[0]), ylabel=style.text(labels[1]), xlim=extent[:2], ylim=extent[2:]
    )
    panel.set_title("contours hold 50% and 90% of each class", loc="right", fontsize="small")
    style.legend(figure, 3)
    return figure


def _boundaries(
    panel: Any, axes: tuple[Array, Array], risks: Array, dashes: str, label: str
) -> None:
    chosen = np.unique(risks.argmin(axis=-1))
    for action in chosen[:-1]:
        lead = np.delete(risks, action, axis=-1).min(axis=-1) - risks[..., action]
        later = np.isin(np.argsort(risks, axis=-1)[..., :2], chosen[chosen < action]).any(axis=-1)
        lead = np.ma.masked_where(later, lead)  # an earlier action has drawn that stretch
        if lead.count() and lead.min() < 0 < lead.max():
            panel.contour(*axes, lead, [0], colors="black", linewidths=1, linestyles=dashes)
    panel.plot([], [], color="black", linewidth=1, linestyle=dashes, label=label)
