"""A classifier's densities and decision regions, with the other columns marginalised."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bayesmodels.arrays import Array
from bayesmodels.data.labels import plain
from bayesmodels.data.rows import Rows
from bayesmodels.decisions.figures import densities_on_a_line, regions_in_a_plane
from bayesmodels.decisions.loss import Loss
from bayesmodels.decisions.probabilities import normalise
from bayesmodels.errors import OptionError, UndefinedError, show, suggestion
from bayesmodels.models.classifier.trained import Trained

MAX_POINTS = 3_000
RESOLUTION = {1: 1500, 2: 180}


def plot(trained: Trained, columns: Any, estimate: str, class_prior: Any, loss: Loss) -> Any:
    places = _places(trained, columns)
    data, dimension = trained.fit.data, len(places)
    points = None
    if all(each.rows is not None for each in data):
        rows = [each.rows for each in data if each.rows is not None]
        shown = slice(None, None, -(-len(rows[0]) // MAX_POINTS))
        values = np.column_stack(
            [rows[block].values[shown, column] for block, column in places.values()]
        )
        points = values, rows[0].groups[shown]
    axes = [
        _axis(
            trained, place, None if points is None else points[0][:, index], RESOLUTION[dimension]
        )
        for index, place in enumerate(places.values())
    ]
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, dimension)
    blank = [np.full((len(grid), len(each.family.columns)), np.nan) for each in trained.features]
    for (block, column), coordinates in zip(places.values(), grid.T, strict=True):
        blank[block][:, column] = coordinates
    cells = [Rows(values) for values in blank]
    used = {block for block, _ in places.values()}
    log_density = sum(
        trained.blocks[block].log_predictive(cells[block], estimate).values for block in used
    )
    risks = normalise(trained.log_joint(cells, estimate, class_prior, checked=False)) @ loss.costs
    names, labels = (
        (loss.classes, loss.actions),
        [f"column {each}" if isinstance(each, int) else each for each in places],
    )
    if dimension == 1:
        joint = np.exp(log_density + trained.log_class_prior(estimate, class_prior))
        line_points = None if points is None else (points[0][:, 0], points[1])
        return densities_on_a_line(
            axes[0], joint, risks.argmin(axis=1), *names, labels[0], line_points
        )
    shape, plug_in = (len(axes[1]), len(axes[0]), -1), None
    if estimate != "mle":
        with suppress(UndefinedError):
            plug_in = (trained.probabilities(cells, "mle", class_prior) @ loss.costs).reshape(shape)
    densities = np.exp(log_density - np.max(log_density)).reshape(shape)
    return regions_in_a_plane(
        (axes[0], axes[1]), densities, risks.reshape(shape), *names, labels, points, plug_in
    )


def _places(trained: Trained, columns: Any) -> dict[Any, tuple[int, int]]:
    """The block and position of each column to show; by default the two that separate best."""
    places = {
        label: (block, position)
        for block, kind in enumerate(trained.kinds)
        if kind.is_continuous
        for position, label in enumerate(trained.fit.data[block].family.columns.labels)
    }
    if not places:
        raise UndefinedError(
            "Decision regions need a continuous column. Use fit_.plot() for the parameters."
        )
    if columns is None:
        separation = {}
        for label, (block, position) in places.items():
            moments = trained.column_moments(block)
            count, mean = moments.count[:, position], moments.mean[:, position]
            between = count @ (mean - count @ mean / max(count.sum(), 1e-300)) ** 2
            separation[label] = between / (between + moments.scatter[:, position].sum() + 1e-300)
        best = sorted(places, key=lambda label: -separation[label])[:2]
        return {label: place for label, place in places.items() if label in best}
    columns = [
        plain(each) for each in (columns if pd.api.types.is_list_like(columns) else [columns])
    ]
    for label in columns:
        if label not in places:
            raise OptionError(
                f"{show(label)} is not a continuous column. {suggestion(label, places)}"
            )
    if len(set(columns)) not in RESOLUTION:
        raise OptionError(f"A figure shows one or two columns, not {len(columns)}.")
    return {label: places[label] for label in columns}


def _axis(trained: Trained, place: tuple[int, int], points: Array | None, size: int) -> Array:
    moments = trained.column_moments(place[0])
    count, mean, scatter = (
        each[:, place[1]] for each in (moments.count, moments.mean, moments.scatter)
    )
    seen = count > 0
    spread = 2.6 * np.sqrt(scatter[seen] / count[seen])
    ends = np.concatenate(
        [mean[seen] - spread, mean[seen] + spread, [] if points is None else points]
    )
    low, high = np.nanmin(ends), np.nanmax(ends)
    margin = 0.06 * (high - low) or 1.0
    return np.linspace(low - margin, high + margin, size)
