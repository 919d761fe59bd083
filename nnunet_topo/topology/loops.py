"""Finding, in a graph, a loop whose youngest edge is a given one.

Graphs are `ends`, the two vertices of each edge, and `age`, which is -1 on a spanning forest and counts up elsewhere.
"""

import numpy as np

from nnunet_topo.topology.compiled import compiled

_SEARCH_LIMIT = 1000  # vertices


class LoopFinder:
    """Takes the shortest loop if a bounded search finds it, else the one through the forest.

    Either gives the same matching. In noise, the forest's loops are as long as the volume and slow to reduce.
    """

    def __init__(self, ends: np.ndarray, age: np.ndarray, vertices: int) -> None:
        self._graph = (ends, age, *_incidence(ends, vertices), *_rooted(ends, age, vertices))

    def __call__(self, closing_edges: np.ndarray, below: int) -> tuple[np.ndarray, np.ndarray]:
        """Each loop's edges with a number under `below`, as bounds into one array."""
        return _loops(closing_edges, below, *self._graph)


@compiled
def _incidence(ends: np.ndarray, vertices: int) -> tuple[np.ndarray, np.ndarray]:
    first = np.zeros(vertices + 1, np.int64)
    for vertex in ends.ravel():
        first[vertex] += 1
    first = np.cumsum(first)
    incident = np.empty(ends.size, np.int32)
    for edge in range(ends.shape[1]):
        for side in range(2):
            first[ends[side, edge]] -= 1
            incident[first[ends[side, edge]]] = edge
    return first, incident


@compiled
def _rooted(ends: np.ndarray, age: np.ndarray, vertices: int) -> tuple[np.ndarray, np.ndarray]:
    """Root the forest by peeling leaves. Each vertex's edge to its parent, and its turn in the peeling."""
    degree, up = np.zeros(vertices, np.int32), np.zeros(vertices, np.int32)
    for edge in range(ends.shape[1]):
        if age[edge] < 0:
            for side in range(2):
                degree[ends[side, edge]] += 1
                up[ends[side, edge]] ^= edge  # once a vertex is a leaf, what is left of this is its one edge
    turn, peeled = np.full(vertices, vertices, np.int32), 0
    for candidate in range(vertices - 1, -1, -1):
        leaf = candidate
        while degree[leaf] == 1:
            edge = up[leaf]
            degree[leaf], turn[leaf] = 0, peeled
            peeled += 1
            leaf ^= ends[0, edge] ^ ends[1, edge]
            degree[leaf] -= 1
            up[leaf] ^= edge
    return up, turn


@compiled
def _loops(
    closing: np.ndarray,
    below: int,
    ends: np.ndarray,
    age: np.ndarray,
    first: np.ndarray,
    incident: np.ndarray,
    up: np.ndarray,
    turn: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    bounds, result = np.zeros(len(closing) + 1, np.int64), np.empty(1024, np.int32)
    path, came_by = np.empty(len(up) + 1, np.int32), np.empty(len(up), np.int32)
    seen_by, queue = np.full(len(up), -1, np.int32), np.empty(_SEARCH_LIMIT, np.int32)
    for k in range(len(closing)):
        # Search from both ends at once. `seen_by` tells the loop and the end that reached a vertex.
        a, b = ends[0, closing[k]], ends[1, closing[k]]
        queue[0], queue[1], seen_by[a], seen_by[b], came_by[a], came_by[b] = a, b, 2 * k, 2 * k + 1, -1, -1
        head, tail, meeting = 0, 2, -1
        while head < tail < _SEARCH_LIMIT and meeting < 0:
            vertex = queue[head]
            head += 1
            for slot in range(first[vertex], first[vertex + 1]):
                edge = incident[slot]
                other = vertex ^ ends[0, edge] ^ ends[1, edge]
                if age[edge] >= age[closing[k]]:
                    continue
                if seen_by[other] == seen_by[vertex] ^ 1:
                    meeting = edge
                elif seen_by[other] != seen_by[vertex] and tail < _SEARCH_LIMIT:
                    seen_by[other], came_by[other], queue[tail] = seen_by[vertex], edge, other
                    tail += 1
        path[0], length = closing[k], 1
        if meeting >= 0:
            path[1], length = meeting, 2
            for side in range(2):
                vertex = ends[side, meeting]
                while came_by[vertex] >= 0:
                    path[length] = edge = came_by[vertex]
                    length += 1
                    vertex ^= ends[0, edge] ^ ends[1, edge]
        while meeting < 0 and a != b:
            if turn[a] < turn[b]:  # climb from whichever end is further out
                a, b = b, a
            path[length] = edge = up[b]
            length += 1
            b ^= ends[0, edge] ^ ends[1, edge]
        used = bounds[k]
        while used + length > len(result):
            result = np.concatenate((result, np.empty_like(result)))
        for step in range(length):
            result[used] = path[step]
            used += path[step] < below
        bounds[k + 1] = used
    return bounds, result[: bounds[-1]]
