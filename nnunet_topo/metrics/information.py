"""Variation of information between the connected components of two masks."""

import numpy as np
from scipy.sparse import coo_array

from nnunet_topo.topology.runs import Grid, overlaps


def variation_of_information(prediction: np.ndarray, label: np.ndarray) -> tuple[float, float]:
    """(split, merge) in bits, over the voxels of either mask. Components are 26-connected; background is one more."""
    grid = Grid(label.shape)
    runs = [grid.runs(mask) for mask in (prediction, label)]
    components = [grid.components(each) for each in runs]
    sizes = [np.bincount(component, np.diff(each)[:, 0]) for component, each in zip(components, runs)]
    common, in_prediction, in_label = overlaps(runs[0], runs[1], 0, 0)
    pairs = (components[0][in_prediction], components[1][in_label])
    joint = coo_array((np.diff(common)[:, 0], pairs), shape=(len(sizes[0]), len(sizes[1]))).tocsr()
    # What a component does not share lies on the other mask's background.
    only_predicted, only_labelled = sizes[0] - joint.sum(1), sizes[1] - joint.sum(0)
    total = sizes[0].sum() + only_labelled.sum()
    if not total:
        return 0.0, 0.0
    cells = _n_log_n(joint.data, only_predicted, only_labelled)
    split = _n_log_n(sizes[1], only_predicted.sum(keepdims=True)) - cells
    merge = _n_log_n(sizes[0], only_labelled.sum(keepdims=True)) - cells
    return max(float(split / total), 0.0), max(float(merge / total), 0.0)


def _n_log_n(*counts: np.ndarray) -> float:
    n = np.concatenate(counts)
    return float((n * np.log2(np.maximum(n, 1))).sum())
