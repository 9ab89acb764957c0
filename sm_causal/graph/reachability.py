"""One traversal, and the questions that are answered with it."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

State = TypeVar("State", bound=Hashable)
Edges: TypeAlias = Sequence[tuple[int, str]]
Incidence: TypeAlias = Sequence[Edges]
"""For each node, its edges as (other end, mark read from the node)."""


def reach(starts: Iterable[State], step: Callable[[State], Iterable[State]]) -> set[State]:
    """The starting states and all that `step` leads to from them."""
    seen = set(starts)
    stack = list(seen)
    while stack:
        for state in step(stack.pop()):
            if state not in seen:
                seen.add(state)
                stack.append(state)
    return seen


def connected(
    incident: Incidence | Mapping[int, Edges], sources: Iterable[int], given: Collection[int]
) -> set[int]:
    """The nodes that are d-connected to a source by some walk, given a set of nodes.

    A walk is open when each collider on it is given and no other node on it is. A walk may turn
    back, so this covers colliders with a given descendant.
    """

    def step(state: tuple[int, bool]) -> list[tuple[int, bool]]:
        node, came_by_arrowhead = state
        return [
            (other, mark[2] == ">")
            for other, mark in incident[node]
            if (came_by_arrowhead and mark[0] == "<") == (node in given)
        ]

    return {node for node, _ in reach([(source, False) for source in sources], step)}


def strong_components(successors: Mapping[int, Collection[int]]) -> list[set[int]]:
    """The strongly connected components that have more than one node."""
    position = {node: i for i, node in enumerate(successors)}
    heads = np.array([position[v] for vs in successors.values() for v in vs], dtype=np.int32)
    if not heads.size:
        return []
    starts = np.cumsum([0, *map(len, successors.values())], dtype=np.int32)
    matrix = csr_array((np.ones(heads.size), heads, starts), shape=(len(position),) * 2)
    _, labels = connected_components(matrix, connection="strong")
    components: dict[int, set[int]] = {}
    for node, label in zip(successors, labels.tolist(), strict=True):
        components.setdefault(label, set()).add(node)
    return [nodes for nodes in components.values() if len(nodes) > 1]
