"""Score predictions against labels: two files or two folders."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from nnunet_topo.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("predictions", type=Path, metavar="PREDICTIONS")
    add("labels", type=Path, metavar="LABELS")
    options.add_ignore_label(parser)
    add("--dataset-json", type=Path, metavar="F", help="classes and regions (default: the one beside the files)")
    add("--json", type=Path, metavar="F", help="write every score, in the shape of nnU-Net's summary.json")
    add("--csv", type=Path, metavar="F", help="write a row for each case and class")
    add("--locations", type=Path, metavar="F", help="write a CSV row with a voxel for each missed or false feature")
    add("--report", type=Path, metavar="F", help="write an HTML page with a picture of each error")
    add("--images", type=Path, metavar="DIR", help="draw the report's pictures over these images")
    add("--error-maps", type=Path, metavar="DIR", help="write each case's errors as a label map")
    add("--connectivity", choices=["full", "face"], default="full", help="of the foreground (default: %(default)s)")
    add("--delineation", action="store_true", help="add centre lines, paths, clDice and Rand in 3D too (slow)")
    add(
        "--tolerance",
        type=options.not_negative,
        default=2.0,
        metavar="T",
        help="for centre lines, in voxels (default: 2)",
    )
    add("--physical", action="store_true", help="read --tolerance in the units of each case's spacing")
    add("--common-only", action="store_true", help="score the cases that both folders have, and list the others")
    options.add_workers(parser)


def run(arguments: Namespace) -> None:
    from nnunet_topo.datasets.cases import pair_cases
    from nnunet_topo.datasets.label_scheme import find_scheme

    pairs, not_scored = pair_cases(arguments.predictions, arguments.labels, arguments.common_only)
    scheme = find_scheme(arguments.predictions, arguments.labels, arguments.dataset_json, arguments.ignore_label)
    maps = [arguments.error_maps / pair.label.name for pair in pairs] if arguments.error_maps else []
    options.check_outputs(
        [arguments.json, arguments.csv, arguments.locations, arguments.report, *maps],
        [scheme.source, *(path for pair in pairs for path in (pair.prediction, pair.label))],
    )

    from nnunet_topo.evaluation.case import Settings, Showing
    from nnunet_topo.evaluation.summary import evaluate
    from nnunet_topo.files import write_csv, write_json
    from nnunet_topo.report.html import PICTURES, write_report
    from nnunet_topo.report.progress import progress_bar
    from nnunet_topo.report.tables import print_summary

    settings = Settings(arguments.connectivity, arguments.tolerance, arguments.physical, arguments.delineation)
    showing = None
    if arguments.report or arguments.locations or arguments.error_maps:
        pictures = max(PICTURES // len(pairs), 1) if arguments.report else 0
        showing = Showing(pictures, arguments.images, arguments.error_maps)
    with progress_bar("Scoring", len(pairs)) as advance:
        summary = evaluate(
            pairs, scheme, settings, showing=showing, not_scored=not_scored, workers=arguments.workers, on_case=advance
        )
    print_summary(summary)
    if arguments.json:
        write_json(arguments.json, summary.as_json())
    if arguments.csv:
        write_csv(arguments.csv, summary.score_rows())
    if arguments.locations:
        columns = ["case", "class", "defect", "kind", "dimension", "z", "y", "x"]
        write_csv(arguments.locations, summary.location_rows(), columns)
    if arguments.report:
        write_report(summary, arguments.report)
