"""Flipping voxels one at a time under a rule on what a flip may do to the topology.

The foreground is fully connected. A voxel is *simple* if, among its 26 neighbours, the foreground and the background
each form one piece that it touches (Bertrand and Malandain, 1994); flipping it then changes no Betti number.
"""

from itertools import product

import numpy as np

from nnunet_topo.topology.compiled import compiled

_STEPS = np.array(list(product((-1, 0, 1), repeat=3)))


def _bits(chosen: np.ndarray) -> int:
    return sum(1 << int(index) for index in np.flatnonzero(chosen))


_AWAY = np.abs(_STEPS).sum(1)
_FACES, _FACES_AND_EDGES, _ALL = _bits(_AWAY == 1), _bits((_AWAY == 1) | (_AWAY == 2)), _bits(_AWAY > 0)
_LOW_X, _HIGH_X, _LOW_Y, _HIGH_Y = (_bits(_STEPS[:, axis] != end) for axis in (2, 1) for end in (1, -1))
_SET, _WAITING = 1, 2


def towards(mask: np.ndarray, target: np.ndarray, priority: np.ndarray | None = None) -> np.ndarray:
    """Make `mask` as like `target` as simple voxels allow, trying those of low `priority` (0 to 1) first."""
    state, offsets = _framed(mask)
    different = mask != target
    order = np.flatnonzero(np.pad(_as_3d(different), 1))
    if priority is not None:  # NumPy sorts 16-bit integers in linear time
        order = order[np.argsort((priority[different].astype(np.float32) * 65535).astype(np.uint16), kind="stable")]
    _flip_simple(state.ravel(), order, offsets)
    return _unframed(state, mask)


def in_layers(mask: np.ndarray, target: np.ndarray, layers: int) -> np.ndarray:
    """Move `mask` towards `target` by up to `layers` voxels.

    Growth may close a tunnel but never joins two pieces. Shrinking may cut a neck but never opens a hole.
    """
    state, offsets = _framed(mask)
    _flip_layers(state.ravel(), np.flatnonzero(np.pad(_as_3d(mask != target), 1)), offsets, layers)
    return _unframed(state, mask)


def _as_3d(mask: np.ndarray) -> np.ndarray:
    """A picture has the topology of a plate one voxel thick."""
    return mask.reshape(-1, *mask.shape[-2:])


def _framed(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    state = np.pad(np.ascontiguousarray(_as_3d(mask), np.uint8), 1)
    return state, _STEPS @ np.array(state.strides)


def _unframed(state: np.ndarray, like: np.ndarray) -> np.ndarray:
    return (state[1:-1, 1:-1, 1:-1] & _SET).view(bool).reshape(like.shape)


@compiled
def _in_one_piece(state: np.ndarray, voxel: int, offsets: np.ndarray) -> tuple[bool, bool]:
    """Whether the foreground, and the background, round a voxel is exactly one piece. Floods a 27-bit cube."""
    cube = 0
    for index in range(27):
        cube |= (state[voxel + offsets[index]] & _SET) << index
    foreground, background = cube & _ALL, ~cube & _FACES_AND_EDGES
    piece, before = foreground & -foreground, 0
    while piece != before:
        before = piece
        piece |= (piece & _LOW_X) << 1 | (piece & _HIGH_X) >> 1
        piece |= (piece & _LOW_Y) << 3 | (piece & _HIGH_Y) >> 3
        piece = (piece | piece << 9 | piece >> 9) & foreground
    faces = background & _FACES
    gap, before = faces & -faces, 0
    while gap != before:
        before = gap
        in_plane = (gap & _LOW_X) << 1 | (gap & _HIGH_X) >> 1 | (gap & _LOW_Y) << 3 | (gap & _HIGH_Y) >> 3
        gap = (gap | in_plane | gap << 9 | gap >> 9) & background
    return piece == foreground != 0, gap & _FACES == faces != 0


@compiled
def _flip_simple(state: np.ndarray, order: np.ndarray, offsets: np.ndarray) -> None:
    """A voxel that is not simple at its turn waits, and is tried again when a neighbour flips."""
    stack = np.empty(len(order), np.int64)
    for first in order:
        stack[0], size = first, 1
        while size:
            size -= 1
            voxel = stack[size]
            one_piece, one_gap = _in_one_piece(state, voxel, offsets)
            if not (one_piece and one_gap):
                state[voxel] |= _WAITING
                continue
            state[voxel] ^= _SET
            for index in range(27):
                if state[voxel + offsets[index]] & _WAITING:
                    state[voxel + offsets[index]] ^= _WAITING
                    stack[size] = voxel + offsets[index]
                    size += 1


@compiled
def _flip_layers(state: np.ndarray, voxels: np.ndarray, offsets: np.ndarray, layers: int) -> None:
    done, ready = np.zeros(len(voxels), np.bool_), np.zeros(len(voxels), np.bool_)
    for sweep in range(2 * layers):  # one sweep finds a layer, and the next flips what is still allowed of it
        for index, voxel in enumerate(voxels):
            if ready[index] if sweep % 2 else not done[index]:
                one_piece, one_gap = _in_one_piece(state, voxel, offsets)
                is_allowed = one_gap if state[voxel] else one_piece
                ready[index] = is_allowed and sweep % 2 == 0
                if is_allowed and sweep % 2:
                    state[voxel] ^= _SET
                    done[index] = True
