"""Score predictions against labels: two files or two folders."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path

from nnunet_topo.errors import InputError


def _tolerance(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ArgumentTypeError("must be 0 or more")
    return float(text)


def _count(text: str) -> int:
    if int(text) < 1:
        raise ArgumentTypeError("must be 1 or more")
    return int(text)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("predictions", type=Path, metavar="PREDICTIONS")
    add("labels", type=Path, metavar="LABELS")
    add("--ignore-label", type=_count, metavar="N", help="label value to leave out (default: from dataset.json)")
    add("--dataset-json", type=Path, metavar="F", help="classes and regions (default: the one beside the files)")
    add("--json", type=Path, metavar="F", help="write every score, in the shape of nnU-Net's summary.json")
    add("--csv", type=Path, metavar="F", help="write a row for each case and class")
    add("--locations", type=Path, metavar="F", help="write a CSV row with a voxel for each missed or false feature")
    add("--connectivity", choices=["full", "face"], default="full", help="of the foreground (default: %(default)s)")
    add("--delineation", action="store_true", help="add centre lines, paths, clDice and Rand in 3D too (slow)")
    add("--tolerance", type=_tolerance, default=2.0, metavar="T", help="for centre lines, in voxels (default: 2)")
    add("--physical", action="store_true", help="read --tolerance in the units of each case's spacing")
    add("--common-only", action="store_true", help="score the cases that both folders have, and list the others")
    add("--workers", type=_count, metavar="N", help="cores to use (default: all, 8 at most)")


def run(arguments: Namespace) -> None:
    from nnunet_topo.datasets.cases import pair_cases
    from nnunet_topo.datasets.label_scheme import find_scheme

    pairs, not_scored = pair_cases(arguments.predictions, arguments.labels, arguments.common_only)
    scheme = find_scheme(arguments.predictions, arguments.labels, arguments.dataset_json, arguments.ignore_label)
    masks = [path for pair in pairs for path in (pair.prediction, pair.label)]
    inputs = [*masks, *(path.with_suffix(".json") for path in masks), *filter(None, [scheme.source])]
    _check_outputs(list(filter(None, (arguments.json, arguments.csv, arguments.locations))), inputs)

    from nnunet_topo.evaluation.case import Settings
    from nnunet_topo.evaluation.summary import evaluate
    from nnunet_topo.files import write_csv, write_json
    from nnunet_topo.report.progress import progress_bar
    from nnunet_topo.report.tables import print_summary

    settings = Settings(
        arguments.connectivity,
        arguments.tolerance,
        arguments.physical,
        arguments.delineation,
        locate=arguments.locations is not None,
    )
    with progress_bar("Scoring", len(pairs)) as advance:
        summary = evaluate(pairs, scheme, settings, not_scored=not_scored, workers=arguments.workers, on_case=advance)
    print_summary(summary)
    if arguments.json:
        write_json(arguments.json, summary.as_json())
    if arguments.csv:
        write_csv(arguments.csv, summary.score_rows())
    if arguments.locations:
        write_csv(arguments.locations, summary.location_rows(), ["case", "class", "kind", "dimension", "z", "y", "x"])


def _check_outputs(outputs: list[Path], inputs: list[Path]) -> None:
    """Before the work, not after it."""
    taken = {path.resolve() for path in inputs if path.exists()}
    for path in outputs:
        if path.is_dir() or path.resolve() in taken:
            raise InputError(f"{path} is a folder, an input or another output. Name a file of its own.")
        taken.add(path.resolve())
        path.parent.mkdir(parents=True, exist_ok=True)
