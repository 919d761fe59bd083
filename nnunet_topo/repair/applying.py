"""Repairing one prediction file."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from nnunet_topo.datasets.label_scheme import LabelScheme
from nnunet_topo.datasets.mask_writing import write_mask_like
from nnunet_topo.datasets.masks import Mask, read_mask
from nnunet_topo.datasets.probabilities import probabilities_path, saved_probabilities
from nnunet_topo.errors import InputError
from nnunet_topo.repair.recipe import Recipe, run_step


def class_probabilities(prediction: Mask, scheme: LabelScheme, values: Iterable[int]) -> np.ndarray | None:
    """Indexed by label value. None without them, and for regions, whose channels are no label's probability."""
    if scheme.has_regions:
        return None
    return saved_probabilities(prediction.path, prediction.labels.shape, max(values, default=0) + 1)


def repair_file(source: Path, target: Path, recipe: Recipe, scheme: LabelScheme) -> int:
    """Return how many voxels changed. A voxel that two classes want goes to the lower label value."""
    prediction = read_mask(source, scheme.declared)
    probabilities = {}
    if needing := [value for value, steps in recipe.labels.items() if steps.needs_probabilities()]:
        saved = class_probabilities(prediction, scheme, needing)
        if saved is None:
            raise InputError(
                f"The recipe needs the class probabilities {probabilities_path(source)}, which regions do not have. "
                "Predict with --save_probabilities, or remove hysteresis and borrow_topology from the recipe."
            )
        probabilities = dict(enumerate(saved))
    labels = prediction.labels.astype(np.min_scalar_type(max([*prediction.values, *recipe.labels])))
    for value, steps in sorted(recipe.labels.items()):
        mask = before = labels == value
        taken = (labels != 0) & ~before
        for name, step in steps.chosen():
            mask = run_step(name, step, mask, probabilities.get(value), taken)
        changed = mask != before
        labels[changed] = value * mask[changed]
    write_mask_like(prediction, labels, target)
    return int(np.count_nonzero(labels != prediction.labels))
