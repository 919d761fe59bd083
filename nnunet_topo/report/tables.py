"""Results as terminal tables. Users' names go in as plain text, never as markup."""

from collections import Counter

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nnunet_topo.evaluation.summary import Summary
from nnunet_topo.metrics.overlap import Scores

_PER_CASE = {"Dice": "Dice", "betti_missed": "missed", "betti_false": "false", "score": "score", "quality": "quality"}
_MEANS = {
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
_MOST_ROWS = 20
_CLASSES_SIDE_BY_SIDE = 4


def print_summary(summary: Summary) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    if len(summary.cases) > 1:
        console.print(_cases(summary))
    for first in range(0, len(summary.structures), _CLASSES_SIDE_BY_SIDE):
        structures = summary.structures[first : first + _CLASSES_SIDE_BY_SIDE]
        means = [summary.mean(structure) for structure in structures]
        count = len(summary.cases)
        names = [f"class {each.name}" if each.name == each.key else each.name for each in structures]
        table = _table([f"mean of {count} cases" if count > 1 else summary.cases[0].pair.name], names)
        for key, title in _MEANS.items():
            if any(key in mean for mean in means):
                table.add_row(title, *(_number(mean, key) for mean in means))
        console.print(table)
    for line in _notes(summary):
        console.print(line, soft_wrap=True)


def _table(text_columns: list[str], number_columns: list[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for name in text_columns:
        table.add_column(Text(name), overflow="fold")
    for name in number_columns:
        table.add_column(Text(name), justify="right", overflow="fold")
    return table


def _number(scores: Scores, key: str) -> str:
    value = scores.get(key)
    if value is None:
        return "-"
    return f"{value:.1f}".removesuffix(".0") if key.startswith("betti") else f"{value:.4f}"


def _cases(summary: Summary) -> Table:
    rows = sorted(summary.score_rows(), key=lambda row: -row["betti_matching_error"])
    keys = [key for key in _PER_CASE if any(key in row for row in rows)]
    table = _table(["case", "class"], [_PER_CASE[key] for key in keys])
    for row in rows[:_MOST_ROWS]:
        table.add_row(Text(row["case"]), Text(row["class"]), *(_number(row, key) for key in keys))
    if len(rows) > _MOST_ROWS:
        table.caption = f"the {_MOST_ROWS} of {len(rows)} with the most errors; --csv writes all"
    return table


def _notes(summary: Summary) -> list[str]:
    scheme, settings = summary.scheme, summary.settings
    origins = {"label": "from the label", "prediction": "from the prediction", "default": "assumed"}
    spacings = Counter(
        f"({', '.join(f'{step:.4g}' for step in case.spacing)}) {origins[case.spacing_source]}"
        for case in summary.cases
    )
    notes = [
        f"Classes: {scheme.source or 'each value in the masks'}. Ignore label: {scheme.ignore_label}.",
        f"Betti matching: {settings.connectivity} connectivity of the foreground.",
        f"Spacing: {'; '.join(spacings) if len(spacings) <= 3 else 'differs by case; --json lists it'}.",
    ]
    if any(case.ndim == 2 for case in summary.cases) or settings.delineation_in_3d:
        unit = "in the units of the spacing" if settings.physical else "voxels"
        notes.append(f"Centre-line tolerance: {settings.tolerance:g} {unit}.")
    else:
        notes.append("All scores are in voxels. --delineation adds centre lines, paths, clDice and the Rand score.")
    if summary.not_scored:
        notes.append(f"NOT SCORED ({len(summary.not_scored)}): {', '.join(p.name for p in summary.not_scored)}")
    return notes
