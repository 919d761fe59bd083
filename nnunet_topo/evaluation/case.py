"""All scores of one prediction file against its label file."""

from dataclasses import dataclass, field
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from nnunet_topo.datasets.cases import Pair
from nnunet_topo.datasets.label_scheme import LabelScheme, Structure
from nnunet_topo.datasets.mask_formats import ending_of
from nnunet_topo.datasets.masks import Mask, read_mask
from nnunet_topo.errors import InputError
from nnunet_topo.metrics import competition_score
from nnunet_topo.metrics.overlap import Scores, overlap_scores, probability_scores
from nnunet_topo.topology import Matching, Unmatched, betti_matching
from nnunet_topo.topology.betti import Connectivity


@dataclass(frozen=True)
class Settings:
    connectivity: Connectivity = "full"
    tolerance: float = 2.0
    """Of the centre-line scores: in voxels, or in the units of each case's spacing if `physical`."""
    physical: bool = False
    delineation_in_3d: bool = False
    """Skeletons of volumes are slow, and mean little for sheets. 2D cases always get these scores."""
    locate: bool = False


@dataclass
class CaseResult:
    pair: Pair
    ndim: int
    spacing: tuple[float, ...]
    spacing_source: str
    scores: dict[Structure, Scores] = field(default_factory=dict)
    unmatched: dict[Structure, tuple[Unmatched, ...]] = field(default_factory=dict)


def score_case(pair: Pair, scheme: LabelScheme, settings: Settings, threads: int = 1) -> CaseResult:
    label = read_mask(pair.label, scheme.declared | {scheme.ignore_label or 0})
    prediction = read_mask(pair.prediction, scheme.declared)
    _check_alike(prediction, label)
    spacing, source = next(
        ((mask.spacing, name) for name, mask in (("label", label), ("prediction", prediction)) if mask.spacing),
        ((1.0,) * label.labels.ndim, "default"),
    )
    result = CaseResult(pair, label.labels.ndim, spacing, source)
    known = label.labels != scheme.ignore_label if scheme.ignore_label in label.values else None
    structures = _structures(scheme, prediction, label)
    probabilities = _saved_probabilities(pair.prediction, label.labels.shape, structures)
    for structure in structures:
        # As in the competition, a predicted ignore label is foreground, if there is just one kind of that.
        stands_in = [scheme.ignore_label] if len(structures) == 1 and scheme.ignore_label in prediction.values else []
        predicted = _is_one_of(prediction.labels, [*structure.values, *stands_in], known)
        labelled = _is_one_of(label.labels, [*structure.values], known)
        matching = betti_matching(predicted, labelled, settings.connectivity, locate=settings.locate)
        scores = mask_scores(predicted, labelled, matching, known, spacing, settings, threads)
        if probabilities is not None:
            where = ... if known is None else known
            scores |= probability_scores(probabilities[structure.channel][where], labelled[where])
        result.scores[structure] = scores
        result.unmatched[structure] = matching.unmatched or ()
    return result


def mask_scores(
    prediction: np.ndarray,
    label: np.ndarray,
    matching: Matching,
    known: np.ndarray | None,
    spacing: tuple[float, ...],
    settings: Settings,
    threads: int,
) -> Scores:
    scores = overlap_scores(prediction, label)
    scores |= {
        "betti_matching_error": matching.error,
        "betti_missed": sum(matching.missed),
        "betti_false": sum(matching.false),
    }
    betti = [list(matching.predicted), list(matching.labelled)]
    if settings.connectivity == "face":  # the matching leaves one piece uncounted
        for numbers, mask in zip(betti, (prediction, label)):
            numbers[0] += bool(mask.any())
    by_dimension = {"missed": matching.missed, "false": matching.false, "pred": betti[0], "ref": betti[1]}
    scores |= {f"betti_{name}_{k}": count for name, counts in by_dimension.items() for k, count in enumerate(counts)}
    if label.ndim == 3:
        score = competition_score(prediction, label, ignore_label=None, threads=threads)
        parts = ("score", "topo_score", "surface_dice", "voi_score", "voi_split", "voi_merge")
        scores |= {name: getattr(score, name) for name in parts}
        scores |= {f"topo_f1_{k}": value for k, value in enumerate(score.topo_f1)}
    if label.ndim == 2 or settings.delineation_in_3d:
        from nnunet_topo.metrics.centrelines import centreline_scores  # scikit-image is slow to import
        from nnunet_topo.metrics.rand import rand_scores

        scores |= centreline_scores(prediction, label, settings.tolerance, spacing if settings.physical else None)
        rand = rand_scores(prediction, label, known)
        scores |= rand if scores["Dice"] is not None else dict.fromkeys(rand)
    return scores


def absent_scores(ndim: int, settings: Settings) -> Scores:
    """For a class that is in neither mask."""
    empty = np.zeros((2,) * ndim, bool)
    return mask_scores(empty, empty, betti_matching(empty, empty), None, (1.0,) * ndim, settings, threads=1)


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


def _is_one_of(labels: np.ndarray, values: list[int | None], known: np.ndarray | None) -> np.ndarray:
    mask = labels == values[0]
    for value in values[1:]:
        mask |= labels == value
    return mask if known is None else mask & known


def _saved_probabilities(
    prediction: Path, shape: tuple[int, ...], structures: tuple[Structure, ...]
) -> np.ndarray | None:
    """What `--save_probabilities` left beside the prediction: (channels, z, y, x), with z of length 1 in 2D."""
    path = prediction.with_name(prediction.name[: -len(ending_of(prediction) or "")] + ".npz")
    if not path.is_file():
        return None
    try:
        with np.load(path) as file:
            values = file["probabilities"]
    except (KeyError, ValueError, EOFError, BadZipFile) as error:
        raise InputError(f"{path}: not nnU-Net's saved probabilities, or damaged ({error}). Move it away.") from None
    if values[0].squeeze().shape != shape or any(structure.channel >= len(values) for structure in structures):
        raise InputError(f"{path}: probabilities of shape {values.shape} do not fit {prediction.name}. Move them away.")
    if not (values.min() >= 0 and values.max() <= 1):
        raise InputError(f"{path}: the probabilities hold NaN or values outside 0 to 1. Move them away.")
    return values.reshape(len(values), *shape)
