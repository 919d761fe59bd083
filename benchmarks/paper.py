"""The comparison of Mosinska et al. (CVPR 2018), with the same number of steps for every arm.

Each finished run is added to results/paper.json, and runs that are there are skipped.
"""

import os
from itertools import product
from pathlib import Path
from statistics import mean
from typing import Any

from benchmarks.common import RESULTS, plan, run_parser, train_and_predict, workspace
from nnunet_topo.files import read_json, write_json
from nnunet_topo.workspace import Workspace

TOLERANCES = {"Dataset504_Isbi2012EM": 1, "Dataset505_CrackForest": 2, "Dataset506_MassRoads": 2}
VGG = {"backbone": "vgg16", "share": 0.25, "weight": {0.1: 0, 0.3: 0.1}}
BASES = {
    "ce": {"loss": {"dice": 0}, "training": {"supervision_depth": 1}},
    "dice_ce": {"loss": {}, "training": {}},
}
ADDED = {"": (None, 1), "_perceptual": (VGG, 1), "_refined": (VGG, 3)}
BY_LAYER = {f"ce_{layer}": VGG | {"layers": [layer]} for layer in ("conv1_2", "conv2_2", "conv3_3")}
ARMS = [base + added for base in BASES for added in ADDED]
KEYS = ("Dice", "best_f1", "quality", "paths_correct", "betti_missed", "betti_false")


def experiment_of(arm: str, seed: int) -> dict[str, Any]:
    base = "dice_ce" if arm.startswith("dice_ce") else "ce"
    perceptual, passes = (BY_LAYER[arm], 1) if arm in BY_LAYER else ADDED[arm.removeprefix(base)]
    budget = {"epochs": 20, "iterations_per_epoch": 100, "validation_iterations": 2, "seed": seed}
    return {
        "extends": "stock",
        "loss": BASES[base]["loss"] | ({"perceptual": perceptual} if perceptual else {}),
        "network": {"widths": [16, 32, 64, 128]},
        "refinement": {"passes": passes},
        "training": BASES[base]["training"] | budget | {"patch_size": [64, 64], "batch_size": 4},
    }


def prepare(space: Workspace, data: Path, dataset: str) -> None:
    """Train on all training images, as the paper does. One doubles as nnU-Net's validation case."""
    splits = space.preprocessed / dataset / "splits_final.json"
    if not splits.exists():
        if not (space.raw / dataset).exists():
            (space.raw / dataset).symlink_to((data / dataset).resolve())
        space.run("nnUNetv2_plan_and_preprocess", "-d", dataset[7:10], "-c", "2d", "-np", 1, "-npfp", 1)
        cases = sorted(file.stem for file in (space.raw / dataset / "labelsTr").iterdir())
        write_json(splits, [{"train": cases, "val": cases[:1]}])


def run(space: Workspace, dataset: str, arm: str, seed: int, passes: int | None) -> dict[str, float]:
    name = f"{arm}_{seed}"
    plan(space, dataset, "2d", name, experiment_of(arm, seed), "nnUNetPlans")
    (space.root / "predictions" / dataset / f"{name}.done").unlink(missing_ok=True)
    os.environ["nnUNet_topo_passes"] = str(passes or "")  # noqa: SIM112
    options = ("--disable_tta", "--save_probabilities")
    folder, minutes = train_and_predict(space, dataset, "2d", name, predict_options=options)
    labels, summary = space.raw / dataset / "labelsTs", folder.with_name(f"{name}.scores.json")
    space.run("nnunet-topo", "evaluate", folder, labels, "--tolerance", TOLERANCES[dataset], "--json", summary)
    return {"core_minutes": minutes} | {key: read_json(summary)["foreground_mean"][key] for key in KEYS}


def main() -> None:
    parser = run_parser(__doc__)
    parser.add_argument("--datasets", nargs="+", choices=TOLERANCES, default=list(TOLERANCES)[:2])
    parser.add_argument("--arms", nargs="+", choices=[*ARMS, *BY_LAYER], default=ARMS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--passes", nargs="+", type=int, default=[None], help="predict with these numbers of passes")
    arguments = parser.parse_args()
    space, file = workspace(arguments.work / "paper"), RESULTS / "paper.json"
    results = read_json(file) if file.exists() else {}
    for seed, dataset, arm, passes in product(arguments.seeds, arguments.datasets, arguments.arms, arguments.passes):
        runs = results.setdefault(dataset, {}).setdefault(f"{arm}, {passes} passes" if passes else arm, {})
        if str(seed) not in runs:
            prepare(space, arguments.data, dataset)
            runs[str(seed)] = run(space, dataset, arm, seed, passes)
            write_json(file, results)
    for dataset, arms in results.items():
        for arm, runs in arms.items():
            print(dataset, arm, len(runs), {key: round(mean(r[key] for r in runs.values()), 4) for key in KEYS})


if __name__ == "__main__":
    main()
