"""The comparison of Mosinska et al. (CVPR 2018), with the same number of steps for every arm."""

import os
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.common import run_parser
from benchmarks.data import prepare
from benchmarks.runs import Arm, Bench, Json, Ledger, Run, Setting, spread
from nnunet_topo.files import write_json
from nnunet_topo.training.network import PASSES_VARIABLE

STEPS = 2000
TOLERANCES = {"Dataset504_Isbi2012EM": 1, "Dataset505_CrackForest": 2, "Dataset506_MassRoads": 2}
VGG = {"backbone": "vgg16", "share": 0.25, "weight": {0.1: 0, 0.3: 0.1}}
KEYS = ("Dice", "best_f1", "quality", "paths_correct", "betti_missed", "betti_false")


def _arm(name: str, perceptual: Json | None = None, passes: int = 1) -> Arm:
    """`ce` is the paper's loss, at full resolution alone. `dice_ce` is nnU-Net's."""
    loss, training = ({"dice": 0}, {"supervision_depth": 1}) if name.startswith("ce") else ({}, {})
    loss |= {"perceptual": perceptual} if perceptual else {}
    return Arm(name, {"extends": "stock", "loss": loss, "training": training, "refinement": {"passes": passes}})


MAIN = [
    arm
    for base in ("ce", "dice_ce")
    for arm in (_arm(base), _arm(f"{base}_perceptual", VGG), _arm(f"{base}_refined", VGG, passes=3))
]
BY_LAYER = [_arm(f"ce_{layer}", VGG | {"layers": [layer]}) for layer in ("conv1_2", "conv2_2", "conv3_3")]
ARMS = {arm.name: arm for arm in MAIN + BY_LAYER}


def measure(bench: Bench, data: Path, dataset: str, arm: Arm, seed: int, passes: int | None) -> Json:
    setting = Setting(dataset, "2d", [16, 32, 64, 128], [64, 64], 2, "nnUNetPlans")
    prepare(bench, data, setting)
    # Train on all training images, as the paper does. One doubles as nnU-Net's validation case.
    cases = sorted(file.stem for file in (data / dataset / "labelsTr").iterdir())
    write_json(bench.preprocessed / dataset / "splits_final.json", [{"train": cases, "val": cases[:1]}])
    run = Run(bench, setting, arm, STEPS, seed)
    cost = run.train()
    os.environ[PASSES_VARIABLE] = str(passes or "")
    predictions = run.predict("--disable_tta", "-step_size", 0.75, name=f"test_{passes or 'default'}")
    del os.environ[PASSES_VARIABLE]
    return cost | run.scores(predictions, KEYS, "--tolerance", TOLERANCES[dataset])


def main() -> None:
    parser = run_parser(__doc__)
    parser.add_argument("--datasets", nargs="+", choices=TOLERANCES, default=list(TOLERANCES)[:2])
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=[arm.name for arm in MAIN])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--passes", nargs="+", type=int, default=[None], help="predict with these numbers of passes")
    arguments = parser.parse_args()
    ledger, jobs = Ledger(Bench(arguments.work / "paper"), "paper"), {}
    for seed, dataset, arm, passes in product(arguments.seeds, arguments.datasets, arguments.arms, arguments.passes):
        job = f"{dataset}/{arm}{f' in {passes} passes' if passes else ''}/{seed}"
        jobs[job] = partial(measure, ledger.bench, arguments.data, dataset, ARMS[arm], seed, passes)
    ledger.work_through(jobs)
    for row in dict.fromkeys(job.rpartition("/")[0] for job in ledger.read()):
        runs = ledger.seeds(row)
        print(f"| {row} | {len(runs)} | {' | '.join(spread(runs, key) for key in KEYS)} |")


if __name__ == "__main__":
    main()
