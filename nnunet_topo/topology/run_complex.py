"""A small cell complex with the homology of a face-connected mask. docs/architecture.md derives it.

Its vertices are the runs, its edges the overlaps of runs in neighbouring rows, and its squares the places where
four rows overlap. Betti matching also depends on the order in which a raster sweep closes loops. To keep that
order, a run is *cut* where the sweep reaches a voxel from an earlier row before it reaches it along the run.
The part after the cut is a vertex of its own, and the cut is a late edge from there to the run.
"""

from functools import cached_property

import numpy as np

from nnunet_topo.topology.compiled import compiled
from nnunet_topo.topology.echelon import Echelon
from nnunet_topo.topology.loops import LoopFinder
from nnunet_topo.topology.runs import Grid, containing, join, numbered, overlaps

_LOOPS_AT_ONCE = 16384  # bounds the memory that noise can take


class RunComplex:
    """Edges are numbered: overlaps with the plane before, overlaps with the row before, cuts."""

    def __init__(self, mask: np.ndarray) -> None:
        self.grid = grid = Grid(mask.shape)
        self.runs = grid.runs(mask)
        self.plane_overlaps, plane_upper, plane_lower = overlaps(self.runs, self.runs, grid.plane, 0)
        self.row_overlaps, row_upper, row_lower = overlaps(self.runs, self.runs, grid.row, 0)
        self._ends, self._cut, time = _edges(
            self.runs,
            self.plane_overlaps,
            self.row_overlaps,
            np.concatenate([plane_upper, row_upper]),
            np.concatenate([plane_lower, row_lower]),
            grid.row,
            grid.plane,
        )
        order = np.argsort(time, kind="stable")
        self._vertices = len(self.runs) + len(time) - len(self._cut)
        parent = np.arange(self._vertices, dtype=np.int32)
        # Each edge outside the earliest spanning forest closes a loop. These loops, by age, are the coordinates.
        self._closing = order[~join(parent, self._ends[0][order], self._ends[1][order])]
        self._coordinate = np.full(len(time) + 1, -1, np.int32)  # the spare entry serves "no cut", which is -1
        self._coordinate[self._closing] = np.arange(len(self._closing), dtype=np.int32)
        self.component = numbered(parent)[: len(self.runs)]

    @cached_property
    def _overlap_coordinates(self) -> np.ndarray:
        """For each overlap, its own coordinate and its cut's: together they lead from run to run."""
        return np.stack([self._coordinate[: len(self._cut)], self._coordinate[self._cut]], axis=1)

    @cached_property
    def _squares(self) -> tuple[Echelon, np.ndarray]:
        common, front, back = overlaps(self.plane_overlaps, self.plane_overlaps, self.grid.row, 0)
        top, bottom = (
            len(self.plane_overlaps) + containing(self.row_overlaps, common, shift) for shift in (0, self.grid.plane)
        )
        boundaries = Echelon(len(self._closing))
        sides = np.stack([front, back, top, bottom], axis=1).ravel()
        return boundaries, boundaries.insert(8 * np.arange(len(common) + 1), self._as_vector(sides))

    @property
    def _boundaries(self) -> Echelon:
        """The loops that bound a surface."""
        return self._squares[0]

    @property
    def cavities(self) -> int:
        return int(np.count_nonzero(self._squares[1] < 0))

    @cached_property
    def tunnels(self) -> np.ndarray:
        """For each tunnel, oldest first, the edge that closes a loop through it."""
        return self._closing[self._boundaries.free()]

    def _as_vector(self, overlap_edges: np.ndarray) -> np.ndarray:
        """Two entries for each overlap of a loop."""
        return self._overlap_coordinates.take(overlap_edges, axis=0).ravel()

    @cached_property
    def _loop_finder(self) -> LoopFinder:
        return LoopFinder(self._ends, self._coordinate, self._vertices)

    def loops(self, closing_edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The overlaps on a loop that each edge closes, as bounds into one array."""
        return self._loop_finder(closing_edges, below=len(self._cut))

    def tunnels_in(self, larger: "RunComplex") -> np.ndarray:
        """For each tunnel, the edge of the tunnel that it stands for in a mask that holds this one.

        That is the pivot of its loop there, once the older loops are in. It is -1 if the larger mask fills the loop.
        """
        across_planes = containing(larger.plane_overlaps, self.plane_overlaps, 0)
        across_rows = containing(larger.row_overlaps, self.row_overlaps, 0)
        holder = np.concatenate([across_planes, len(larger.plane_overlaps) + across_rows])
        pivots = np.empty(len(self.tunnels), np.int32)
        for first in range(0, len(pivots), _LOOPS_AT_ONCE):
            batch = slice(first, first + _LOOPS_AT_ONCE)
            bounds, edges = self.loops(self.tunnels[batch])
            pivots[batch] = larger._boundaries.insert(2 * bounds, larger._as_vector(holder[edges]))
        larger._boundaries.remove(pivots)
        return np.append(larger._closing, -1)[pivots]


@compiled
def _edges(
    runs: np.ndarray,
    plane_overlaps: np.ndarray,
    row_overlaps: np.ndarray,
    upper: np.ndarray,
    lower: np.ndarray,
    row: int,
    plane: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each edge's two vertices, each overlap's cut (or -1), and the time at which the sweep reaches each edge.

    The sweep lays three squares at each voxel, so a time is three times a position plus the square's normal axis.
    """
    count = len(upper)
    ends, cut, time = np.empty((2, 2 * count), np.int32), np.empty(count, np.int32), np.empty(2 * count, np.int64)
    edges, i, j = count, 0, 0
    covered, current_run, vertex, current_cut = -1, -1, -1, -1
    while i + j < count:
        if j == len(row_overlaps) or (i < len(plane_overlaps) and plane_overlaps[i, 0] <= row_overlaps[j, 0]):
            edge, start, stop = i, plane_overlaps[i, 0], plane_overlaps[i, 1]
            i += 1
        else:
            edge, start, stop = len(plane_overlaps) + j, row_overlaps[j, 0], row_overlaps[j, 1]
            j += 1
        if upper[edge] != current_run:
            current_run = vertex = upper[edge]
            current_cut = -1
        if start >= covered and start > runs[current_run, 0]:
            current_cut, vertex = edges, len(runs) + edges - count
            ends[0, edges], ends[1, edges] = vertex, current_run
            # The first plane has no squares below it; its edges come with its own squares, a row earlier.
            time[edges] = 3 * (start - 1) + 1 if start >= plane else 3 * (start - 1 + plane - row)
            edges += 1
        covered = max(covered, stop)
        ends[0, edge], ends[1, edge] = vertex, lower[edge]
        cut[edge], time[edge] = current_cut, 3 * (start - row) + 2
    return ends[:, :edges].copy(), cut, time[:edges]
