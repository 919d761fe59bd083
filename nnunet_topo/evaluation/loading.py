"""A prediction and its label, read and checked against each other."""

from dataclasses import dataclass

import numpy as np

from nnunet_topo.datasets.cases import Pair
from nnunet_topo.datasets.label_scheme import LabelScheme, Structure
from nnunet_topo.datasets.masks import Mask, read_mask
from nnunet_topo.errors import InputError


@dataclass(frozen=True)
class Case:
    prediction: Mask
    label: Mask
    structures: tuple[Structure, ...]
    ignore_label: int | None
    known: np.ndarray | None
    """None if no voxel is ignored."""

    def within_known(self, mask: np.ndarray) -> np.ndarray:
        return mask if self.known is None else mask & self.known

    def masks(self, structure: Structure) -> tuple[np.ndarray, np.ndarray]:
        """The structure in the prediction and in the label. Ignored voxels are background in both."""
        predicted, labelled = (_is_one_of(mask.labels, structure.values) for mask in (self.prediction, self.label))
        # As in the competition, a predicted ignore label is foreground, if there is just one kind of that.
        if len(self.structures) == 1 and self.ignore_label in self.prediction.values:
            predicted |= self.prediction.labels == self.ignore_label
        return self.within_known(predicted), self.within_known(labelled)


def load_case(pair: Pair, scheme: LabelScheme) -> Case:
    label = read_mask(pair.label, scheme.declared | {scheme.ignore_label or 0})
    prediction = read_mask(pair.prediction, scheme.declared)
    _check_alike(prediction, label)
    known = label.labels != scheme.ignore_label if scheme.ignore_label in label.values else None
    return Case(prediction, label, _structures(scheme, prediction, label), scheme.ignore_label, known)


def _is_one_of(labels: np.ndarray, values: tuple[int, ...]) -> np.ndarray:
    mask = labels == values[0]
    for value in values[1:]:
        mask |= labels == value
    return mask


def _check_alike(prediction: Mask, label: Mask) -> None:
    if prediction.labels.shape != label.labels.shape:
        raise InputError(
            f"The shapes differ: {prediction.path} is {prediction.labels.shape}, {label.path} is {label.labels.shape}."
        )
    if prediction.direction is None or label.direction is None:
        return
    if not np.allclose(prediction.direction, label.direction, atol=0.01):
        raise InputError(f"{prediction.path} and {label.path} are differently oriented. Resample one onto the other.")


def _structures(scheme: LabelScheme, prediction: Mask, label: Mask) -> tuple[Structure, ...]:
    if scheme.structures is None:
        values = sorted({*prediction.values, *label.values} - {0, scheme.ignore_label})
        return tuple(map(Structure.of_value, values))
    for mask in (prediction, label):
        if unknown := sorted(set(mask.values) - scheme.declared - {scheme.ignore_label}):
            raise InputError(
                f"{mask.path} holds the values {unknown[:8]}, which {scheme.source} does not list. "
                "Mend the mask, or name the right file with --dataset-json."
            )
    return scheme.structures
