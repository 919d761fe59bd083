"""Write an experiment into a new plans file beside the stock one."""

import re
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import Any


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="DATASET", help="number or name of a planned dataset")
    parser.add_argument("--experiment", required=True, metavar="NAME_OR_YAML", help="a packaged experiment or a file")
    parser.add_argument(
        "-c",
        dest="configurations",
        nargs="+",
        default=(),
        metavar="CONFIG",
        help="configurations to write (default: all that the experiment fits)",
    )
    parser.add_argument(
        "--from", dest="source", default="nnUNetPlans", metavar="PLANS", help="source plans (default: %(default)s)"
    )
    parser.add_argument("--name", metavar="PLANS", help="name of the new plans (default: SOURCE_EXPERIMENT)")


def run(arguments: Namespace) -> None:
    from nnunet_topo.experiment import load_experiment, storage

    load = partial(load_experiment, arguments.experiment)
    load()  # before torch, so that a bad file is reported at once

    from nnunet_topo.files import read_json
    from nnunet_topo.planning.auto import REASONS_KEY
    from nnunet_topo.planning.dataset import configuration_of, find_plans
    from nnunet_topo.planning.rewriter import write_plans

    source_path = find_plans(arguments.dataset, arguments.source)
    default_name = re.sub(r"[\W_]+", "_", f"{source_path.stem}_{Path(arguments.experiment).stem}").strip("_")
    name = (arguments.name or default_name).removesuffix(".json")
    plans = write_plans(source_path, load, name, arguments.configurations)

    print(f"Wrote {source_path.with_name(name + '.json')}")
    source = read_json(source_path)
    for configuration, rewritten in plans["configurations"].items():
        before, after = _outline(configuration_of(source, configuration)), _outline(rewritten)
        changes = [f"  {key}: {before[key]} -> {after[key]}" for key in after if before[key] != after[key]]
        print(f"{configuration}:", *(changes or ["  network, patch and batch as planned"]), sep="\n")
        experiment = storage.from_configuration(rewritten, name)
        for line in (*(f"auto: {reason}" for reason in rewritten[REASONS_KEY]), *experiment.loss.describe()):
            print(f"  {line}")
        if experiment.network.architecture == "dual_head":
            spared = [str(axis) for axis, stride in enumerate(after["strides"][1]) if stride == 1]
            print(f"  spared at stage 1: {'axis ' + ', '.join(spared) if spared else 'no axis'}")
        print(f"  nnUNetv2_train {plans['dataset_name']} {configuration} 0 -tr nnUNetTrainerTopo -p {name}")


def _outline(configuration: dict[str, Any]) -> dict[str, Any]:
    architecture = configuration["architecture"]
    return {
        "network": architecture["network_class_name"].rpartition(".")[2],
        "widths": architecture["arch_kwargs"].get("features_per_stage"),
        "strides": architecture["arch_kwargs"].get("strides"),
        "patch": configuration["patch_size"],
        "batch": configuration["batch_size"],
    }
