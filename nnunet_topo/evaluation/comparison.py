"""Several sets of predictions on the same cases, each against the first."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from nnunet_topo.evaluation.summary import Summary

_HIGHER_IS_BETTER = {
    "Dice": True,
    "betti_matching_error": False,
    "betti_missed": False,
    "betti_false": False,
    "score": True,
    "topo_score": True,
    "surface_dice": True,
    "voi_score": True,
    "clDice": True,
    "quality": True,
    "paths_correct": True,
    "rand_score": True,
}


@dataclass(frozen=True)
class Difference:
    """The mean of the paired differences from the first set, with its 95 % interval by Student's t."""

    mean: float
    interval: tuple[float, float] | None
    verdict: str


@dataclass(frozen=True)
class Row:
    metric: str
    means: list[float]
    differences: list[Difference]


def compare(summaries: Sequence[Summary]) -> list[Row]:
    """The summaries hold the same cases in the same order. Each case counts once, as its mean over the classes."""
    by_case = [summary.by_case() for summary in summaries]
    rows = []
    for metric, higher_is_better in _HIGHER_IS_BETTER.items():
        values = np.array([[scores.get(metric) for scores in cases] for cases in by_case], float)
        is_defined = ~np.isnan(values).all(0)
        if not is_defined.any():
            continue
        # A ratio is undefined where both masks are empty. Beside a set that erred there, that counts as perfect.
        values = np.nan_to_num(values[:, is_defined], nan=1.0)
        differences = [_difference(each - values[0], higher_is_better) for each in values[1:]]
        rows.append(Row(metric, values.mean(1).tolist(), differences))
    return rows


def _difference(paired: np.ndarray, higher_is_better: bool) -> Difference:
    mean = float(paired.mean())
    if len(paired) < 2:
        return Difference(mean, None, "")
    half = float(stdtrit(len(paired) - 1, 0.975) * paired.std(ddof=1) / np.sqrt(len(paired)))
    verdict = "" if abs(mean) <= half else "better" if (mean > 0) == higher_is_better else "worse"
    return Difference(mean, (mean - half, mean + half), verdict)
