"""Wall time of the commands as users call them, and the share of an epoch that the topology score takes."""

import shutil
import time
from typing import Any

import numpy as np
import tifffile

from benchmarks.common import RESULTS, SHARED, run_parser
from benchmarks.data import SHEETS, prepare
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
    with np.load(SHARED / "score/golden/large_320_sheets.npz") as case:
        for name in ("prediction", "label"):
            tifffile.imwrite(space.root / f"{name}.tif", case[name], compression="zlib")
    extras, slices = arguments.data / "extras/501_model_mask", arguments.data / "Dataset501_ScrollSlices2D/labelsTr"
    results = {
        "--help": seconds(space, "--help", repeats=5),
        "evaluate, one 320³ volume": seconds(space, "evaluate", "prediction.tif", "label.tif", "--ignore-label", 2),
        "evaluate, 20 slices of 320²": seconds(space, "evaluate", extras, slices, "--common-only"),
        "inspect, 800 volumes of 256³": seconds(space, "inspect", many_volumes(space, 800), repeats=1),
        "share of an epoch for the topology score": topology_share(space),
    }
    print(results)
    write_json(RESULTS / "interfaces.json", results)


if __name__ == "__main__":
    main()
