"""Wall time of the commands as users call them, and the share of an epoch that the topology score takes."""

import resource
import shutil
import time
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from benchmarks.common import RESULTS, run_parser
from benchmarks.data import SHEETS, prepare
from benchmarks.repair import large_case
from benchmarks.runs import Bench, ready_trainer
from benchmarks.sheet_data import DATASET, TRAINING_CUBES
from nnunet_topo.files import read_json, write_json
from nnunet_topo.workspace import Workspace

SOURCE = SHEETS.source


def seconds(space: Workspace, *arguments: object, repeats: int = 2) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        space.run("nnunet-topo", *arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def many_volumes(space: Workspace, count: int) -> str:
    """A preprocessed dataset of links to the two training cubes."""
    source, name = space.preprocessed / DATASET, "Dataset601_Many"
    shutil.rmtree(space.preprocessed / name, ignore_errors=True)
    plans = read_json(source / f"{SOURCE}.json")
    write_json(space.preprocessed / name / "nnUNetPlans.json", plans | {"dataset_name": name})
    shutil.copy(source / "dataset.json", space.preprocessed / name)
    data = plans["configurations"]["3d_fullres"]["data_identifier"]
    (space.preprocessed / name / data).mkdir()
    for i in range(count):
        for ending in (".b2nd", "_seg.b2nd", ".pkl"):
            (space.preprocessed / name / data / f"c{i}{ending}").symlink_to(
                source / data / (TRAINING_CUBES[i % 2] + ending)
            )
    return name


def many_cases(space: Workspace, count: int, side: int) -> tuple[Path, Path]:
    """Folders of predictions and labels, all links to one corner of the large case."""
    folder = space.root / f"{count} of {side}"
    shutil.rmtree(folder, ignore_errors=True)
    predictions, labels = folder / "predictions", folder / "labels"
    mask, probability, label = (volume[:side, :side, :side] for volume in large_case())
    for each, volume in ((predictions, mask), (labels, label)):
        each.mkdir(parents=True)
        tifffile.imwrite(each / "0.tif", volume.astype(np.uint8), compression="zlib")
    np.savez_compressed(predictions / "0.npz", probabilities=np.stack([1 - probability, probability]))
    for file, index in product(list(folder.glob("*/0.*")), range(1, count)):
        file.with_stem(str(index)).symlink_to(file)
    return predictions, labels


def on_cases(space: Workspace, count: int, side: int) -> dict[str, float]:
    predictions, labels = many_cases(space, count, side)
    report, recipe, repaired = (predictions.with_name(name) for name in ("report.html", "recipe.yaml", "repaired"))
    ignore, timed = ("--ignore-label", 2), partial(seconds, space, repeats=1)
    return {
        "evaluate": timed("evaluate", predictions, labels, *ignore),
        "evaluate --report": timed("evaluate", predictions, labels, *ignore, "--report", report),
        "report, MB": report.stat().st_size / 1e6,
        "tune-repair": timed("tune-repair", predictions, labels, *ignore, "-o", recipe),
        "repair": timed("repair", predictions, repaired, "--recipe", recipe),
        "compare": timed("compare", predictions, repaired, "--labels", labels, *ignore),
        "largest process so far, GiB": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20,
    }


def topology_share(space: Workspace) -> float:
    """Collecting and matching tiles, over the time of four short epochs."""
    budget = {
        "epochs": 4,
        "iterations_per_epoch": 25,
        "validation_iterations": 5,
        "patch_size": [40] * 3,
        "batch_size": 2,
    }
    write_json(space.root / "overhead.yaml", {"network": {"widths": SHEETS.widths}, "training": budget})
    space.run("nnunet-topo", "plan", DATASET, "--experiment", "overhead.yaml", "--from", SOURCE, "--name", "overhead")
    trainer = ready_trainer(DATASET, "3d_fullres", "nnUNetTrainerTopo", "overhead")
    spent = []

    def timed(method: Any) -> Any:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = method(*arguments)
            spent.append(time.perf_counter() - start)
            return result

        return call

    trainer._topology.observe, trainer._topology.betti_f1 = map(
        timed, (trainer._topology.observe, trainer._topology.betti_f1)
    )
    trainer.run_training()
    starts, ends = (trainer.logger.get_value(f"epoch_{edge}_timestamps", None) for edge in ("start", "end"))
    return sum(spent) / (sum(ends) - sum(starts))


def main() -> None:
    arguments = run_parser(__doc__).parse_args()
    prepare(Bench(arguments.work), arguments.data, SHEETS)
    space = Workspace(arguments.work)  # a process for each command, as a user has
    extras, slices = arguments.data / "extras/501_model_mask", arguments.data / "Dataset501_ScrollSlices2D/labelsTr"
    results = {
        "--help": seconds(space, "--help", repeats=5),
        **{f"{count} of {side}³": on_cases(space, count, side) for count, side in ((100, 96), (1, 320), (20, 320))},
        "evaluate, 20 slices of 320²": seconds(space, "evaluate", extras, slices, "--common-only"),
        "inspect, 800 volumes of 256³": seconds(space, "inspect", many_volumes(space, 800), repeats=1),
        "share of an epoch for the topology score": topology_share(space),
    }
    print(results)
    write_json(RESULTS / "interfaces.json", results)


if __name__ == "__main__":
    main()
