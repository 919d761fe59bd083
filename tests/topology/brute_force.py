"""Betti matching straight from its definition, by ranks over GF(2). Vectors are Python integers."""

from itertools import combinations, product

import numpy as np


def cells(shape, dimension):
    """(lowest corner, axes), by corner in raster order, then by an edge's direction or a square's normal."""
    kinds = list(combinations(range(len(shape)), dimension))
    kinds = kinds[::-1] if dimension == 2 else kinds
    return [
        (corner, axes) for corner in np.ndindex(*shape) for axes in kinds if all(corner[a] + 1 < shape[a] for a in axes)
    ]


def moved(corner, axes):
    return tuple(index + (axis in axes) for axis, index in enumerate(corner))


def lies_in(mask, cell):
    corner, axes = cell
    return all(
        mask[moved(corner, [a for a, on in zip(axes, bits) if on])] for bits in product((0, 1), repeat=len(axes))
    )


def boundary(cell, index):
    corner, axes = cell
    if not axes:
        return 1  # the augmentation, which makes dimension 0 reduced
    rests = {axis: tuple(a for a in axes if a != axis) for axis in axes}
    return sum(1 << index[at, rest] for axis, rest in rests.items() for at in (corner, moved(corner, [axis])))


def add(basis, vector):
    """Extend an echelon basis. Return whether its rank grew."""
    while vector and vector.bit_length() in basis:
        vector ^= basis[vector.bit_length()]
    if vector:
        basis[vector.bit_length()] = vector
    return bool(vector)


def features_and_deaths(mask, union, k):
    lower, own, upper = (cells(mask.shape, d) if d >= 0 else [] for d in (k - 1, k, k + 1))
    lower_index, own_index = ({cell: i for i, cell in enumerate(each)} for each in (lower, own))
    # Eliminate with each chain carried in the low bits: what ends up with no boundary is a cycle.
    elimination = {}
    for cell in own:
        if lies_in(mask, cell):
            add(elimination, boundary(cell, lower_index) << len(own) | 1 << own_index[cell])
    cycles = [vector for length, vector in elimination.items() if length <= len(own)]
    own_boundaries, boundaries = {}, {}
    for cell in upper:
        for basis, where in ((own_boundaries, mask), (boundaries, union)):
            if lies_in(where, cell):
                add(basis, boundary(cell, own_index))
    with_cycles = dict(boundaries)
    for cycle in cycles:
        add(with_cycles, cycle)
    # The rank of H(mask) -> H(X) is rank(boundaries + cycles) - rank(boundaries).
    deaths = {
        cell
        for cell in upper
        if add(boundaries, boundary(cell, own_index)) > add(with_cycles, boundary(cell, own_index))
    }
    return len(cycles) - len(own_boundaries), deaths


def face_matching(prediction, label):
    """(matched, predicted, labelled), each by dimension."""
    rows = []
    for k in range(label.ndim):
        (p, of_p), (g, of_g) = (features_and_deaths(mask, prediction | label, k) for mask in (prediction, label))
        rows.append((len(of_p & of_g), p, g))
    return tuple(zip(*rows))
