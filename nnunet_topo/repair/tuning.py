"""Choosing repair steps on cases with labels: one step after another, each kept only if its gain holds across cases."""

from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from nnunet_topo.datasets.cases import Pair
from nnunet_topo.datasets.label_scheme import LabelScheme, Structure
from nnunet_topo.evaluation.loading import load_case
from nnunet_topo.metrics import betti_matching, competition_score
from nnunet_topo.metrics.overlap import overlap_scores
from nnunet_topo.parallel import in_parallel
from nnunet_topo.repair.applying import class_probabilities
from nnunet_topo.repair.recipe import Radius, Recipe, Size, Step, Steps, Thresholds, Width, run_step
from nnunet_topo.topology.matching import check_pair

_THRESHOLDS = [Thresholds(low=low, high=high) for low, high in product((0.03, 0.1, 0.25, 0.5), (0.6, 0.9))]
_SIZES = [Size(size=size) for size in (8, 30, 120, 500, 2000)]
CANDIDATES: dict[str, Sequence[Step]] = {
    "borrow_topology": _THRESHOLDS,
    "hysteresis": _THRESHOLDS[2:6],
    "cut_bridges": [Radius(radius=1), Radius(radius=2)],
    "drop_specks": _SIZES,
    "close_gaps": [Width(width=1), Width(width=2)],
    "plug_holes": [Radius(radius=radius) for radius in (1, 2, 4)],
    "fill_cavities": _SIZES,
}


def _measure(metric: str, mask: np.ndarray, label: np.ndarray) -> tuple[float, float]:
    """The metric and Dice. Two empty masks agree fully."""
    dice = overlap_scores(mask, label)["Dice"]
    dice = 1.0 if dice is None else dice
    if metric == "betti_matching_error":
        return betti_matching(mask, label).error, dice
    if metric in ("score", "topo_score"):
        check_pair(mask, label, dimensions=(3,))
        return getattr(competition_score(mask, label, None, threads=1), metric), dice
    if metric == "Dice":
        return dice, dice
    from nnunet_topo.metrics.centrelines import centreline_scores  # scikit-image is slow to import

    value = centreline_scores(mask, label)[metric]
    return 1.0 if value is None else value, dice


def _survey(pair: Pair, scheme: LabelScheme) -> tuple[set[int], bool]:
    case = load_case(pair, scheme)
    values = {*case.prediction.values, *case.label.values} - {0, scheme.ignore_label}
    return values, class_probabilities(case.prediction, scheme, values) is not None


def _try(
    pair: Pair, scheme: LabelScheme, value: int, metric: str, name: str, current: Path | None, folder: Path
) -> list[tuple[float, float]]:
    """Measure the current mask and then each candidate of a step, leaving the candidates' masks in `folder`."""
    case = load_case(pair, scheme)
    mask = case.prediction.labels == value
    taken = (case.prediction.labels != 0) & ~mask
    if current:
        mask = np.unpackbits(np.load(current / f"{pair.name}.npy"), count=mask.size).view(bool).reshape(mask.shape)
    uses_probability = isinstance(CANDIDATES[name][0], Thresholds)
    probabilities = class_probabilities(case.prediction, scheme, [value]) if uses_probability else None
    label = case.masks(Structure.of_value(value))[1]
    results = [_measure(metric, case.within_known(mask), label)]
    for index, step in enumerate(CANDIDATES[name]):
        repaired = run_step(name, step, mask, None if probabilities is None else probabilities[value], taken)
        (folder / str(index)).mkdir(parents=True, exist_ok=True)
        np.save(folder / str(index) / f"{pair.name}.npy", np.packbits(repaired))
        is_same = np.array_equal(repaired, mask)
        results.append(results[0] if is_same else _measure(metric, case.within_known(repaired), label))
    return results


def holds_across_cases(gains: np.ndarray) -> bool:
    """Twice as many cases gain as lose, and some gain is left without the case that gains most."""
    without_best = gains.sum() - gains.max() if len(gains) > 1 else gains.sum()
    return bool(without_best > 0 and (gains > 0).sum() >= 2 * (gains < 0).sum())


def dice_loss(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The root mean square of the cases' losses. In a plain mean, gains elsewhere would hide a ruined case."""
    return np.sqrt(np.square(np.maximum(before - after, 0)).mean(-1))


def tune(
    pairs: Sequence[Pair],
    scheme: LabelScheme,
    metric: str,
    max_dice_loss: float,
    workers: int | None = None,
    on_step: Callable[[str], None] = lambda _: None,
) -> Recipe:
    """Each label value gets its own steps. Masks wait on disk between steps, so each worker holds one case."""
    surveys = list(in_parallel(_survey, [(pair, scheme) for pair in pairs], workers))
    has_probabilities = all(found for _, found in surveys)
    names = [name for name, each in CANDIDATES.items() if has_probabilities or not isinstance(each[0], Thresholds)]
    sign = -1 if metric == "betti_matching_error" else 1
    labels = {}
    for value in sorted(set().union(*(values for values, _ in surveys))):
        chosen, current, first_dice = {}, None, None
        with TemporaryDirectory() as scratch:
            for name in names:
                folder = Path(scratch) / name
                jobs = [(pair, scheme, value, metric, name, current, folder) for pair in pairs]
                scores, dice = np.array(list(in_parallel(_try, jobs, workers)), float).T  # (1 + candidates, cases)
                first_dice = dice[0] if first_dice is None else first_dice
                gains = sign * (scores[1:] - scores[0])
                is_safe = dice_loss(first_dice, dice[1:]) <= max_dice_loss
                usable = [i for i, each in enumerate(gains) if is_safe[i] and holds_across_cases(each)]
                if not usable:
                    on_step(f"label {value}, {name}: no gain that holds")
                    continue
                best = max(usable, key=lambda i: gains[i].sum())
                measured = {
                    metric: f"{scores[0].mean():.4g} -> {scores[best + 1].mean():.4g}",
                    "Dice": f"{dice[0].mean():.4f} -> {dice[best + 1].mean():.4f}",
                    "cases": f"{(gains[best] > 0).sum()} better, {(gains[best] < 0).sum()} worse",
                }
                chosen[name] = CANDIDATES[name][best].model_copy(update={"measured": measured})
                current = folder / str(best)
                on_step(f"label {value}, {name}: " + "; ".join(f"{key} {text}" for key, text in measured.items()))
        labels[value] = Steps.model_validate(chosen)
    tuned = {"metric": metric, "cases": len(pairs), "max_dice_loss": max_dice_loss}
    return Recipe.model_validate({"format": 1, "labels": labels, "tuned": tuned})
