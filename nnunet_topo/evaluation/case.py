"""All scores of one prediction file against its label file."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from nnunet_topo.datasets.cases import Pair
from nnunet_topo.datasets.label_scheme import LabelScheme, Structure
from nnunet_topo.datasets.mask_writing import write_mask_like
from nnunet_topo.datasets.probabilities import saved_probabilities
from nnunet_topo.evaluation.defects import Defect, describe, image_of, mark_errors
from nnunet_topo.evaluation.loading import load_case
from nnunet_topo.metrics import competition_score
from nnunet_topo.metrics.overlap import Scores, overlap_scores, probability_scores
from nnunet_topo.topology import Matching, betti_matching
from nnunet_topo.topology.betti import Connectivity


@dataclass(frozen=True)
class Settings:
    connectivity: Connectivity = "full"
    tolerance: float = 2.0
    """Of the centre-line scores: in voxels, or in the units of each case's spacing if `physical`."""
    physical: bool = False
    delineation_in_3d: bool = False
    """Skeletons of volumes are slow, and mean little for sheets. 2D cases always get these scores."""


@dataclass(frozen=True)
class Showing:
    """What to make of the unmatched features. Without this they are counted but not located."""

    pictures: int = 0
    """For each case."""
    images: Path | None = None
    error_maps: Path | None = None


@dataclass
class CaseResult:
    pair: Pair
    ndim: int
    spacing: tuple[float, ...]
    spacing_source: str
    scores: dict[Structure, Scores] = field(default_factory=dict)
    defects: dict[Structure, list[Defect]] = field(default_factory=dict)


def score_case(
    pair: Pair, scheme: LabelScheme, settings: Settings, showing: Showing | None = None, threads: int = 1
) -> CaseResult:
    case = load_case(pair, scheme)
    shape, known = case.label.labels.shape, case.known
    spacing, source = next(
        (
            (mask.spacing, name)
            for name, mask in (("label", case.label), ("prediction", case.prediction))
            if mask.spacing
        ),
        ((1.0,) * len(shape), "default"),
    )
    result = CaseResult(pair, len(shape), spacing, source)
    channels = max((structure.channel + 1 for structure in case.structures), default=0)
    probabilities = saved_probabilities(pair.prediction, shape, channels)
    image = image_of(pair, showing.images, shape) if showing and showing.images else None
    errors = np.zeros(shape, np.uint8)
    for structure in case.structures:
        predicted, labelled = case.masks(structure)
        matching = betti_matching(predicted, labelled, settings.connectivity, locate=showing is not None)
        result.scores[structure] = mask_scores(predicted, labelled, matching, known, spacing, settings, threads)
        if probabilities is not None:
            where = ... if known is None else known
            result.scores[structure] |= probability_scores(probabilities[structure.channel][where], labelled[where])
        if showing and matching.unmatched is not None:
            pictures = showing.pictures // len(case.structures)
            result.defects[structure] = describe(matching.unmatched, predicted, labelled, known, image, pictures)
            if showing.error_maps:
                mark_errors(errors, matching.unmatched, predicted, labelled)
    if showing and showing.error_maps:
        write_mask_like(replace(case.label, white=None), errors, showing.error_maps / pair.label.name)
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
