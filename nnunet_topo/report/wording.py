"""How results are titled and written out, in the terminal and in pages alike."""

from collections import Counter
from typing import Any

from nnunet_topo.evaluation.comparison import Difference
from nnunet_topo.evaluation.summary import Summary

_PER_CASE = {"Dice": "Dice", "betti_missed": "missed", "betti_false": "false", "score": "score", "quality": "quality"}
TITLES = {
    "Dice": "Dice (F1)",
    "best_f1": "F1 at the best threshold",
    "break_even": "precision-recall break-even",
    "betti_matching_error": "Betti matching error",
    **{
        f"betti_{kind}_{k}": f"  {kind} {feature}"
        for kind in ("missed", "false")
        for k, feature in enumerate(("pieces", "loops", "cavities"))
    },
    "score": "competition score (voxels)",
    "topo_score": "  topology",
    "surface_dice": "  surface Dice",
    "voi_score": "  VOI score",
    "clDice": "clDice",
    "quality": "centre-line quality",
    "correctness": "  correctness",
    "completeness": "  completeness",
    "paths_correct": "correct paths",
    "paths_infeasible": "  infeasible",
    "paths_wrong_length": "  too long or short",
    "rand_score": "Rand score",
}
COMPARED_TITLES = TITLES | {"betti_missed": "  missed", "betti_false": "  false"}


def number(value: float | None, key: str, sign: str = "") -> str:
    if value is None:
        return "-"
    return f"{value:{sign}.1f}".removesuffix(".0") if key.startswith("betti") else f"{value:{sign}.4f}"


def difference(each: Difference, key: str) -> str:
    interval = f"[{', '.join(number(end, key, '+') for end in each.interval)}]" if each.interval else ""
    return " ".join(filter(None, (number(each.mean, key, "+"), interval, each.verdict)))


def worst_first(summary: Summary) -> list[dict[str, Any]]:
    return sorted(summary.score_rows(), key=lambda row: -row["betti_matching_error"])


def case_columns(rows: list[dict[str, Any]]) -> dict[str, str]:
    return {key: title for key, title in _PER_CASE.items() if any(key in row for row in rows)}


def notes(summary: Summary) -> list[str]:
    scheme, settings = summary.scheme, summary.settings
    origins = {"label": "from the label", "prediction": "from the prediction", "default": "assumed"}
    spacings = Counter(
        f"({', '.join(f'{step:.4g}' for step in case.spacing)}) {origins[case.spacing_source]}"
        for case in summary.cases
    )
    lines = [
        f"Classes: {scheme.source or 'each value in the masks'}. Ignore label: {scheme.ignore_label}.",
        f"Betti matching: {settings.connectivity} connectivity of the foreground.",
        f"Spacing: {'; '.join(spacings) if len(spacings) <= 3 else 'differs by case; --json lists it'}.",
    ]
    if any(case.ndim == 2 for case in summary.cases) or settings.delineation_in_3d:
        unit = "in the units of the spacing" if settings.physical else "voxels"
        lines.append(f"Centre-line tolerance: {settings.tolerance:g} {unit}.")
    else:
        lines.append("All scores are in voxels. --delineation adds centre lines, paths, clDice and the Rand score.")
    if summary.not_scored:
        lines.append(f"NOT SCORED ({len(summary.not_scored)}): {', '.join(p.name for p in summary.not_scored)}")
    return lines
