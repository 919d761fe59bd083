"""Choose repair steps on validation cases, and write them as a recipe."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from nnunet_topo.commands import options

_METRICS = ["betti_matching_error", "score", "topo_score", "Dice", "clDice", "quality", "paths_correct"]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="RUN_OR_PREDICTIONS")
    add("labels", type=Path, nargs="?", metavar="LABELS", help="needed for predictions")
    add("-o", dest="recipe", type=Path, required=True, metavar="RECIPE", help="the YAML file to write")
    add("--metric", choices=_METRICS, default=_METRICS[0], help="what to improve (default: %(default)s)")
    add("--max-dice-loss", type=options.not_negative, default=0.01, metavar="D", help="in all (default: %(default)s)")
    add("--common-only", action="store_true", help="use the cases that both folders have")
    options.add_ignore_label(parser)
    options.add_workers(parser)


def run(arguments: Namespace) -> None:
    from nnunet_topo.datasets.probabilities import probabilities_path
    from nnunet_topo.datasets.runs import cases_of
    from nnunet_topo.repair.recipe import write_recipe
    from nnunet_topo.repair.tuning import tune

    pairs, scheme = cases_of(
        arguments.source, arguments.labels, arguments.ignore_label, common_only=arguments.common_only
    )
    options.check_outputs(
        [arguments.recipe], [scheme.source, *(p for pair in pairs for p in (pair.prediction, pair.label))]
    )
    print(f"Tuning on {len(pairs)} case(s).", flush=True)
    if not all(probabilities_path(pair.prediction).is_file() for pair in pairs):
        print("Steps that need probabilities are left out. Save them with --npz or --save_probabilities.", flush=True)
    recipe = tune(
        pairs,
        scheme,
        arguments.metric,
        arguments.max_dice_loss,
        arguments.workers,
        lambda line: print(line, flush=True),
    )
    write_recipe(recipe, arguments.recipe)
    has_steps = any(any(steps.chosen()) for steps in recipe.labels.values())
    print(f"Wrote {arguments.recipe}" + ("" if has_steps else ", which does nothing: no step helped."))
