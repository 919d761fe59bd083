"""Voxel-wise scores of boolean masks, and of probabilities."""

import numpy as np

Scores = dict[str, float | None]
"""None stands for a ratio that is undefined because both masks are empty."""

_LEVELS = 2**16


def overlap_scores(prediction: np.ndarray, label: np.ndarray) -> Scores:
    """The keys are nnU-Net's where it has them. F1 at the mask's own threshold is Dice."""
    hit, predicted, labelled = (int(np.count_nonzero(x)) for x in (prediction & label, prediction, label))
    ratios = {
        "Dice": 2 * hit / max(predicted + labelled, 1),
        "IoU": hit / max(predicted + labelled - hit, 1),
        "precision": hit / max(predicted, 1),
        "recall": hit / max(labelled, 1),
    }
    counts = {"TP": hit, "FP": predicted - hit, "FN": labelled - hit, "n_pred": predicted, "n_ref": labelled}
    return {**(ratios if predicted + labelled else dict.fromkeys(ratios)), **counts}


def probability_scores(probability: np.ndarray, label: np.ndarray) -> Scores:
    """F1 at the best threshold, and the value at which precision equals recall. Both need a label that is not empty."""
    labelled = np.count_nonzero(label)
    if not labelled:
        return {"best_f1": None, "break_even": None}
    level = np.rint(probability.astype(np.float32) * (_LEVELS - 1)).astype(np.uint16)
    # From the highest threshold down: how many voxels are taken, and how many of them rightly.
    taken, hit = (np.bincount(x.ravel(), minlength=_LEVELS)[::-1].cumsum() for x in (level, level[label]))
    return {
        "best_f1": float((2 * hit / (taken + labelled)).max()),
        "break_even": float(np.interp(labelled, [0, *taken], [0, *hit]) / labelled),
    }
