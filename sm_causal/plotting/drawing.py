"""Drawing a laid-out graph."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from sm_causal._names import as_names, locate
from sm_causal._typing import Name
from sm_causal.exceptions import TooLargeError
from sm_causal.graph.graph import Graph
from sm_causal.graph.marks import mirror
from sm_causal.plotting.layout import Layout, layered

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_NODES, MAX_EDGES = 300, 600
_FONT_SIZE, _PADDING, _MARK, _MARGIN = 10.0, 8.0, 8.0, 12.0
_MAX_INCHES, _MAX_SCALE = 40.0, 1.4
_INK, _UNDIRECTED = "#222222", "#1f66b3"


def plot_graph(
    graph: Graph,
    ax: Any = None,
    *,
    nodes: Iterable[Name] | None = None,
    highlight: Collection[Name] = (),
) -> Figure:
    """Draw a graph with causes to the left of their effects.

    Parameters
    ----------
    graph : Graph
    ax : matplotlib Axes, optional
        Where to draw. By default a new figure is made, sized to the graph.
    nodes : names, optional
        Draw only the part among these.
    highlight : names
        Nodes to shade.

    Examples
    --------
    >>> figure = plot_graph(Graph.from_edges([("a", "-->", "b"), ("b", "---", "c")]))
    >>> [text.get_text() for text in figure.axes[0].texts]
    ['a', 'b', 'c']
    """
    names = list(graph.nodes if nodes is None else dict.fromkeys(as_names(nodes)))
    locate(names, dict.fromkeys(graph.nodes, 0), "the graph")
    index = {name: i for i, name in enumerate(names)}
    edges = [(index[u], mark, index[v]) for u, mark, v in graph.edges if u in index and v in index]
    if not 0 < len(names) <= MAX_NODES or len(edges) > MAX_EDGES:
        raise TooLargeError(
            f"A plot shows 1 to {MAX_NODES} nodes and up to {MAX_EDGES} edges, not {len(names)} "
            f"and {len(edges)}. Choose a part with nodes=."
        )
    order = _left_to_right(len(names), edges)
    place = {v: i for i, v in enumerate(order)}
    edges = [(u, m, v) if place[u] < place[v] else (v, mirror(m), u) for u, m, v in edges]
    labels = [" ".join(str(name).splitlines()) for name in names]
    widths = [1.1 * _text_width(label) + 2 * _PADDING for label in labels]
    layout = layered(widths, [(u, v) for u, _, v in edges], order)

    ax, scale = _frame(ax, layout, widths)
    for (u, mark, v), route in zip(edges, layout.routes, strict=True):
        _draw_edge(ax, route, mark, (labels[u], labels[v]), scale)
    for v, name in enumerate(names):
        box = (*layout.centers[v], widths[v], layout.heights[v])
        _draw_node(ax, labels[v], box, scale, shaded=name in highlight, latent=name in graph.latent)
    return ax.figure


def _left_to_right(size: int, edges: list[tuple[int, str, int]]) -> list[int]:
    """An order in which arrows point forward, except within cycles."""
    import networkx as nx

    arrows = nx.DiGraph()
    arrows.add_nodes_from(range(size))
    arrows.add_edges_from((u, v) for u, mark, v in edges if mark in ("-->", "o->"))
    groups = nx.condensation(arrows)
    members = dict(groups.nodes(data="members"))
    order = nx.lexicographical_topological_sort(groups, key=lambda group: min(members[group]))
    return [v for group in order for v in sorted(members[group])]


def _text_width(label: str) -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=_FONT_SIZE)
    return text_to_path.get_text_width_height_descent(label, font, ismath=False)[0]


def _frame(ax: Any, layout: Layout, widths: list[float]) -> tuple[Any, float]:
    """Axes whose units are the layout's, and the points on paper per unit."""
    half = np.column_stack([widths, layout.heights]) / 2
    bends = [(x, y) for route in layout.routes for x, _, y in route]
    points = np.vstack([layout.centers - half, layout.centers + half, *bends])
    low, high = points.min(axis=0) - _MARGIN, points.max(axis=0) + _MARGIN
    inches = (high - low) / 72
    if ax is None:
        import matplotlib.pyplot as plt

        figure = plt.figure(figsize=tuple(inches * min(1, _MAX_INCHES / inches.max())))
        ax = figure.add_axes((0, 0, 1, 1))
    available = ax.get_window_extent().size / ax.figure.dpi
    scale = min(float((available / inches).min()), _MAX_SCALE)
    (left, top), (right, bottom) = (low + high) / 2 + np.outer([-36, 36], available / scale)
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    ax.set_axis_off()
    return ax, scale


def _draw_node(
    ax: Any, label: str, box: tuple[float, ...], scale: float, *, shaded: bool, latent: bool
) -> None:
    from matplotlib.patches import FancyBboxPatch

    x, y, width, height = box
    corner = (x - width / 2, y - height / 2)
    style: dict[str, Any] = {"fc": "#ffe9b8" if shaded else "white", "ls": "--" if latent else "-"}
    outline = "round,pad=0,rounding_size=3"
    ax.add_artist(
        FancyBboxPatch(corner, width, height, outline, ec=_INK, lw=scale, gid=label, **style)
    )
    size = max(_FONT_SIZE * scale, 1)
    ax.text(x, y, label, size=size, ha="center", va="center", parse_math=False, usetex=False)


def _draw_edge(
    ax: Any, route: list[tuple[float, float, float]], mark: str, ends: tuple[str, str], scale: float
) -> None:
    from matplotlib.patches import Circle, PathPatch, Polygon
    from matplotlib.path import Path

    color = _UNDIRECTED if mark == "---" else _INK
    (start, x, y), *later = route
    stop, last_y = route[-1][1:]
    # A level stretch at each end keeps the marks on the line.
    x += _MARK
    points = [(start + _MARK / 2 * (mark[0] != "-"), y), (x, y)]
    codes = [Path.MOVETO, Path.LINETO]
    for i, (left, right, next_y) in enumerate(later, 1):
        if i == len(later):
            left, right = left - _MARK, stop - _MARK / 2 * (mark[2] != "-")
        middle = (x + left) / 2
        points += [(middle, y), (middle, next_y), (left, next_y), (right, next_y)]
        codes += [Path.CURVE4] * 3 + [Path.LINETO]
        x, y = right, next_y
    name = f"{ends[0]} {mark} {ends[1]}"
    ax.add_artist(PathPatch(Path(points, codes), fill=False, color=color, lw=scale, gid=name))

    for symbol, tip, y, back in (mark[0], start, route[0][2], 1), (mark[2], stop, last_y, -1):
        base = tip + back * _MARK
        if symbol in "<>":
            head = [(tip, y), (base, y - 0.4 * _MARK), (base, y + 0.4 * _MARK)]
            ax.add_artist(Polygon(head, color=color, lw=0))
        elif symbol == "o":
            center = (tip + back * 0.45 * _MARK, y)
            ax.add_artist(Circle(center, 0.4 * _MARK, fc="white", ec=color, lw=scale))
