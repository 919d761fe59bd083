"""The foreground-restricted Rand score of the ISBI 2012 challenge (Arganda-Carreras et al., 2015)."""

import numpy as np
from scipy import ndimage
from scipy.sparse import coo_array

from nnunet_topo.metrics.overlap import Scores
from nnunet_topo.topology.betti import pieces


def rand_scores(prediction: np.ndarray, label: np.ndarray, known: np.ndarray | None = None) -> Scores:
    """How well the cells between the predicted membranes agree with those between the labelled ones.

    Only voxels inside the label's cells count. Predicted membrane goes to the nearest predicted cell, so that
    its thickness does not matter. `rand_split` is the chance that two voxels of one true cell share a predicted
    one; `rand_merge` is the converse; `rand_score` is their harmonic mean.
    """
    known = np.ones(label.shape, bool) if known is None else known
    true, predicted = (pieces(~np.asarray(mask, dtype=bool) & known, "face")[0] for mask in (label, prediction))
    inside = true > 0
    if not inside.any():
        return dict.fromkeys(("rand_score", "rand_split", "rand_merge"))
    if not predicted.any():
        return dict.fromkeys(("rand_score", "rand_split", "rand_merge"), 0.0)
    nearest = ndimage.distance_transform_edt(predicted == 0, return_distances=False, return_indices=True)
    cells = (true[inside], predicted[tuple(axis[inside] for axis in nearest)])
    joint = coo_array((np.ones(len(cells[0])), cells)).tocsr()
    both, of_true, of_predicted = (float(np.square(n).sum()) for n in (joint.data, joint.sum(1), joint.sum(0)))
    return {
        "rand_score": 2 * both / (of_true + of_predicted),
        "rand_split": both / of_true,
        "rand_merge": both / of_predicted,
    }
