"""Set trained runs, or folders of predictions, side by side on their common cases."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from nnunet_topo.commands import options
from nnunet_topo.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("sources", type=Path, nargs="+", metavar="RUN", help="the first is the baseline")
    parser.add_argument("--labels", type=Path, help="needed for folders of predictions")
    parser.add_argument("--report", type=Path, metavar="F", help="also write an HTML page")
    options.add_ignore_label(parser)
    options.add_workers(parser)


def run(arguments: Namespace) -> None:
    from nnunet_topo.datasets.runs import cases_of
    from nnunet_topo.evaluation.case import Settings
    from nnunet_topo.evaluation.comparison import compare
    from nnunet_topo.evaluation.summary import evaluate
    from nnunet_topo.report.html import write_comparison
    from nnunet_topo.report.progress import progress_bar
    from nnunet_topo.report.tables import print_comparison

    sources = arguments.sources
    found = [cases_of(source, arguments.labels, arguments.ignore_label, common_only=True) for source in sources]
    by_name = [{pair.name: pair for pair in pairs} for pairs, _ in found]
    common = sorted(set.intersection(*map(set, by_name)))
    if not common:
        raise InputError("These have no case in common. Runs need a finished fold in common.")
    files = [path for pairs, _ in found for pair in pairs for path in (pair.prediction, pair.label)]
    options.check_outputs([arguments.report], files)
    with progress_bar("Scoring", len(sources) * len(common)) as advance:
        summaries = [
            evaluate(
                [pairs[name] for name in common], found[0][1], Settings(), workers=arguments.workers, on_case=advance
            )
            for pairs in by_name
        ]
    names = [source.absolute().name for source in sources]
    names = names if len(set(names)) == len(names) else list(map(str, sources))
    rows = compare(summaries)
    print_comparison(names, rows, len(common))
    if left_out := sorted(set().union(*by_name) - set(common)):
        print(f"Left out, as not in all of them ({len(left_out)}): {', '.join(left_out)}")
    if arguments.report:
        write_comparison(names, rows, summaries, arguments.report)
