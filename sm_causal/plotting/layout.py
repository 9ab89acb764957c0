"""A layered layout (Sugiyama, Tagawa and Toda 1981). Lengths are in points.

Nodes stand in columns. An edge that skips columns gets a slot of its own in each, so it never
passes through a node.
"""

from collections.abc import Sequence
from itertools import combinations, pairwise
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from sm_causal._typing import Floats, Pair

NODE_HEIGHT = 22.0
PORT_SPACING = 9.0
_NODE_GAP, _EDGE_GAP, _COLUMN_GAP = 7.0, 3.0, 56.0
_SWEEPS = 8


class Layout(NamedTuple):
    """Where the nodes are, and how each edge runs from left to right."""

    centers: Floats
    heights: Floats
    routes: list[list[tuple[float, float, float]]]
    """For each edge, its level stretches as (left x, right x, y). Curves join them."""


def layered(widths: Sequence[float], edges: Sequence[Pair], order: Sequence[int]) -> Layout:
    """Lay out nodes of these widths. Each edge (left, right) must agree with `order`."""
    size = len(widths)
    column = _columns(size, edges, order)
    chains = []
    for u, v in edges:
        skipped = range(column[u] + 1, column[v])
        chains.append([u, *range(len(column), len(column) + len(skipped)), v])
        column += skipped
    before: list[list[int]] = [[] for _ in column]
    after: list[list[int]] = [[] for _ in column]
    for a, b in (link for chain in chains for link in pairwise(chain)):
        after[a].append(b)
        before[b].append(a)
    stacks: list[list[int]] = [[] for _ in range(max(column) + 1)]
    for slot, c in enumerate(column):
        stacks[c].append(slot)

    ports = np.array([max(len(before[v]), len(after[v])) for v in range(size)])
    heights = np.maximum(NODE_HEIGHT, PORT_SPACING * ports + 4)
    room = np.concatenate([heights + 2 * _NODE_GAP, np.full(len(column) - size, 2 * _EDGE_GAP)])
    y = _place(_untangle(stacks, before, after), before, after, room)

    half = np.array([max((widths[v] for v in s if v < size), default=0.0) / 2 for s in stacks])
    climb = [max((abs(y[a] - y[b]) for a in s for b in after[a]), default=0.0) for s in stacks]
    gaps = _COLUMN_GAP + 0.25 * np.array(climb[:-1])
    x = np.concatenate([[0], np.cumsum(half[:-1] + gaps + half[1:])])
    leave, enter = _ports(chains, y, 0, 1), _ports(chains, y, -1, -2)
    routes = []
    for (u, *between, v), first, last in zip(chains, leave, enter, strict=True):
        cu, cv = column[u], column[v]
        route = [(x[cu] + widths[u] / 2, x[cu] + half[cu], first)]
        route += [(x[c] - half[c], x[c] + half[c], y[s]) for c, s in enumerate(between, cu + 1)]
        routes.append([*route, (x[cv] - half[cv], x[cv] - widths[v] / 2, last)])
    return Layout(np.column_stack([x[column[:size]], y[:size]]), heights, routes)


def _columns(size: int, edges: Sequence[Pair], order: Sequence[int]) -> list[int]:
    """Longest paths, with a node moved right if that shortens its edges."""
    left: list[list[int]] = [[] for _ in range(size)]
    right: list[list[int]] = [[] for _ in range(size)]
    for u, v in edges:
        left[v].append(u)
        right[u].append(v)
    column = [0] * size
    for v in order:
        column[v] = max((column[u] + 1 for u in left[v]), default=0)
    for v in reversed(order):
        if len(right[v]) > len(left[v]):
            column[v] = min(column[w] for w in right[v]) - 1
    alone = [v for v in range(size) if not left[v] and not right[v]]
    across = max(max(column) + 1, ceil(sqrt(len(alone) / 2)))
    for i, v in enumerate(alone):
        column[v] = i % across
    return column


def _untangle(
    stacks: list[list[int]], before: list[list[int]], after: list[list[int]]
) -> list[list[int]]:
    """Sort each column by its neighbours' mean positions, and keep the best of several sweeps."""
    position = {slot: i for stack in stacks for i, slot in enumerate(stack)}

    def pull(slot: int, toward: list[list[int]]) -> float:
        if not toward[slot]:
            return position[slot] if before[slot] or after[slot] else np.inf
        return sum(position[other] for other in toward[slot]) / len(toward[slot])

    tried = []
    for sweep in range(_SWEEPS):
        toward = after if sweep % 2 else before
        for stack in stacks[::-1] if sweep % 2 else stacks:
            pulls = {slot: pull(slot, toward) for slot in stack}
            stack.sort(key=pulls.__getitem__)
            position.update({slot: i for i, slot in enumerate(stack)})
        links = ([sorted(position[b] for b in after[a]) for a in stack] for stack in stacks)
        ends = ([end for group in groups for end in group] for groups in links)
        crossings = sum(a > b for column in ends for a, b in combinations(column, 2))
        tried.append((crossings, [list(stack) for stack in stacks]))
    return min(tried)[1]


def _place(
    stacks: list[list[int]], before: list[list[int]], after: list[list[int]], room: Floats
) -> Floats:
    """Heights as near each slot's neighbours as the order and the spacing allow."""
    y = np.zeros(len(room))
    for sweep in range(3 * _SWEEPS):
        for stack in stacks[::-1] if sweep % 2 else stacks:
            near = [before[slot] + after[slot] for slot in stack]
            wanted = np.array([y[slots].mean() if slots else 0.0 for slots in near])
            weights = np.array([len(slots) + 1e-3 for slots in near])
            offsets = np.cumsum(room[stack]) - room[stack] / 2
            y[stack] = isotonic_regression(wanted - offsets, weights=weights).x + offsets
    return y


def _ports(chains: list[list[int]], y: Floats, end: int, neighbor: int) -> list[float]:
    """Spread the edges along one side of each node, so that their marks do not overlap."""
    at_node: dict[int, list[int]] = {}
    for i in sorted(range(len(chains)), key=lambda i: y[chains[i][neighbor]]):
        at_node.setdefault(chains[i][end], []).append(i)
    heights = [0.0] * len(chains)
    for node, edges in at_node.items():
        for rank, i in enumerate(edges):
            heights[i] = y[node] + PORT_SPACING * (rank - (len(edges) - 1) / 2)
    return heights
