"""Each metric and repair step on one core, beside a peer where one exists, at a usual size and at ten times that."""

from collections.abc import Callable
from functools import partial

import gudhi
import numpy as np
import surface_distance
from scipy import ndimage
from skimage import filters, measure, metrics, morphology

from benchmarks.common import RESULTS, best_seconds
from nnunet_topo.datasets.synthetic import smooth_noise
from nnunet_topo.files import write_json
from nnunet_topo.metrics import betti_matching
from nnunet_topo.metrics.centrelines import centreline_scores
from nnunet_topo.metrics.information import variation_of_information
from nnunet_topo.metrics.rand import rand_scores
from nnunet_topo.metrics.surface import surface_dice
from nnunet_topo.repair import steps
from nnunet_topo.topology import betti_numbers

SHAPES = [(512, 512), (1620, 1620), (64, 64, 64), (138, 138, 138)]
Call = Callable[[], object]


def membranes(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Curved walls, and a noisy probability map of them with holes and specks."""
    rng = np.random.default_rng(7)
    label = np.abs(smooth_noise(shape, 5, rng)) < 0.25
    return np.clip(ndimage.gaussian_filter(label * 1.0, 1) + 0.15 * smooth_noise(shape, 1, rng), 0, 1), label


def features(probability: np.ndarray, label: np.ndarray) -> dict[str, tuple[Call, dict[str, Call]]]:
    """Our call, and the peers' calls by name."""
    mask = probability > 0.5

    def peer_surface_dice() -> float:
        distances = surface_distance.compute_surface_distances(label, mask, (1,) * mask.ndim)
        return surface_distance.compute_surface_dice_at_tolerance(distances, 2)

    def gudhi_betti() -> list[int]:
        cubes = gudhi.CubicalComplex(top_dimensional_cells=1.0 - mask)
        cubes.compute_persistence()
        return cubes.persistent_betti_numbers(0, 0)

    def skimage_betti() -> tuple[int, ...]:
        background = [measure.label(np.pad(~mask, 1, constant_values=True), connectivity=1).max()] * (mask.ndim - 2)
        return measure.label(mask).max(), measure.euler_number(mask), *background

    in_3d = {
        "surface Dice": (partial(surface_dice, mask, label), {"surface-distance": peer_surface_dice}),
        "variation of information": (
            partial(variation_of_information, mask, label),
            {"scikit-image": lambda: metrics.variation_of_information(measure.label(label), measure.label(mask))},
        ),
    }
    in_2d = {"centre-line scores": (partial(centreline_scores, mask, label), {})}
    return (in_3d if mask.ndim == 3 else in_2d) | {
        "Betti numbers": (
            partial(betti_numbers, mask),
            {"scikit-image": skimage_betti} | ({"GUDHI": gudhi_betti} if mask.size < 10**6 else {}),
        ),
        "Betti matching": (partial(betti_matching, mask, label), {}),
        "Rand score": (partial(rand_scores, mask, label), {}),
        "drop_specks": (
            partial(steps.drop_specks, mask, 30),
            {"scikit-image": partial(morphology.remove_small_objects, mask, max_size=29, connectivity=mask.ndim)},
        ),
        "fill_cavities": (
            partial(steps.fill_cavities, mask, 30),
            {"scikit-image": partial(morphology.remove_small_holes, mask, max_size=29)},
        ),
        "hysteresis": (
            partial(steps.hysteresis, mask, probability, 0.3, 0.8),
            {"scikit-image": partial(filters.apply_hysteresis_threshold, probability, 0.3, 0.8)},
        ),
        "borrow_topology": (partial(steps.borrow_topology, mask, probability, 0.3, 0.8), {}),
        "plug_holes": (partial(steps.plug_holes, mask, 2), {}),
        "close_gaps": (partial(steps.close_gaps, mask, 2), {}),
        "cut_bridges": (partial(steps.cut_bridges, mask, 1), {}),
    }


def main() -> None:
    results: dict[str, dict[str, dict[str, float]]] = {}
    for shape in SHAPES:
        for name, (ours, peers) in features(*membranes(shape)).items():
            calls = {"ours": ours} | peers
            milliseconds = {who: round(1000 * best_seconds(call, 2), 1) for who, call in calls.items()}
            results.setdefault(name, {})["×".join(map(str, shape))] = milliseconds
    for name, sizes in results.items():
        print(name, sizes)
    write_json(RESULTS / "sweep.json", results)


if __name__ == "__main__":
    main()
