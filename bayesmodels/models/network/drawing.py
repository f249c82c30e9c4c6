"""A directed acyclic graph in layers, drawn by matplotlib alone."""

from collections.abc import Sequence
from typing import Any

import networkx as nx
import numpy as np

from bayesmodels import lazy
from bayesmodels.plots import style

SWEEPS = 12
LAYER_INCHES, CHARACTER_INCHES = 0.8, 0.085


def _layers(graph: nx.DiGraph) -> tuple[list[list[Any]], nx.DiGraph, dict[Any, list[Any]]]:
    """Layers in which an edge that skips some has a waypoint in each (Sugiyama's method)."""
    depth = {
        node: level
        for level, nodes in enumerate(nx.topological_generations(graph))
        for node in nodes
    }
    for node in graph:  # a root stands just above its first child
        if not graph.in_degree(node) and graph.out_degree(node):
            depth[node] = min(depth[child] for child in graph.successors(node)) - 1
    steps, routes = nx.DiGraph(), {}
    for parent, child in graph.edges:
        waypoints = {
            (parent, child, level): level for level in range(depth[parent] + 1, depth[child])
        }
        depth |= waypoints
        routes[parent, child] = [parent, *waypoints, child]
        nx.add_path(steps, routes[parent, child])
    steps.add_nodes_from(graph)
    layers: list[list[Any]] = [[] for _ in range(max(depth.values()) + 1)]
    for node, level in depth.items():
        layers[level].append(node)
    return layers, steps, routes


def draw(graph: nx.DiGraph, labels: Sequence[object]) -> Any:
    """The graph's nodes are positions in ``labels``."""
    texts = [style.text(label, 18) for label in labels]
    layers, steps, routes = _layers(graph)
    width = dict.fromkeys(steps, 0.14) | {
        node: 0.4 + CHARACTER_INCHES * max(map(len, texts[node].split("\n"))) for node in graph
    }
    x = {node: float(place) for layer in layers for place, node in enumerate(layer)}
    for sweep in range(SWEEPS):  # each node moves toward its neighbours, as far as there is room
        near = (
            (steps.predecessors, steps.successors)[sweep % 2]
            if sweep < SWEEPS - 4
            else lambda node: nx.all_neighbors(steps, node)
        )
        for layer in layers[:: 1 - 2 * (sweep % 2)]:
            wanted = {
                node: np.mean([x[each] for each in near(node)] or [x[node]]) for node in layer
            }
            layer.sort(key=wanted.__getitem__)
            widths = np.array([width[node] for node in layer])
            packed = np.cumsum(widths) - widths / 2
            slack = np.array([wanted[node] for node in layer]) - packed
            slack = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
            x |= dict(zip(layer, packed + slack, strict=True))
    place = {
        node: (x[node], -level * LAYER_INCHES)
        for level, layer in enumerate(layers)
        for node in layer
    }
    left, right = min(x[node] - width[node] for node in x), max(x[node] + width[node] for node in x)
    height = len(layers) * LAYER_INCHES
    shrink = min(1, 60 / max(right - left, height))
    figure = lazy.plt.figure(figsize=(shrink * (right - left), shrink * height))
    panel = figure.add_axes(
        (0, 0, 1, 1), xlim=(left, right), ylim=(LAYER_INCHES / 2 - height, LAYER_INCHES / 2)
    )
    panel.set_axis_off()
    box = {"boxstyle": "round,pad=0.35", "facecolor": "#e5f0f7", "edgecolor": style.POSTERIOR}
    for node in graph:
        panel.text(
            *place[node], texts[node], ha="center", va="center", bbox=box, fontsize=10 * shrink
        )
    for (_, child), route in routes.items():
        if len(route) > 2:
            panel.plot(
                *np.transpose([place[each] for each in route[:-1]]), color="#444444", linewidth=1
            )
        (x_end, y_end), start, room = place[child], place[route[-2]], width[child] / 2 - 0.17
        top = (
            x_end + np.clip((start[0] - x_end) / 4, -room, room),
            y_end + 0.05 + 0.08 * len(texts[child].split("\n")),
        )
        arrow = {
            "arrowstyle": "-|>",
            "color": "#444444",
            "linewidth": 1,
            "shrinkA": 0,
            "shrinkB": 0,
        }
        panel.annotate("", top, start, arrowprops=arrow, zorder=2)
    return figure
