"""The comparison of Mosinska et al. (CVPR 2018), with the same number of steps for every arm."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.common import run_parser
from benchmarks.data import ALL_TRAINING_CASES, prepare
from benchmarks.runs import Arm, Bench, Json, Ledger, Run, Setting, spread
from nnunet_topo.training.network import PASSES_VARIABLE

STEPS = 2000
DATASETS = {"504": "Dataset504_Isbi2012EM", "505": "Dataset505_CrackForest", "506": "Dataset506_MassRoads"}
SIZES = {"cpu": ([16, 32, 64, 128], [64, 64], 2), "cuda": ([32, 64, 128, 256], [128, 128], 4)}  # widths, patch, batch
TOLERANCES = {"504": 1, "505": 2, "506": 2}
BASES, WEIGHTS = ("ce", "dice_ce"), (0.03, 0.1, 0.3, 1.0)
WEIGHT = 0.1  # the paper's
KEYS = ("Dice", "best_f1", "quality", "paths_correct", "betti_missed", "betti_false")


def _arm(base: str, suffix: str = "", weight: float = 0, passes: int = 1, **options: object) -> Arm:
    """`ce` is the paper's loss, at full resolution alone. `dice_ce` is nnU-Net's."""
    loss, training = ({"dice": 0}, {"supervision_depth": 1}) if base == "ce" else ({}, {})
    loss |= {"perceptual": {"backbone": "vgg16", "weight": {0.1: 0, 0.3: weight}, **options}} if weight else {}
    return Arm(
        base + suffix, {"extends": "stock", "loss": loss, "training": training, "refinement": {"passes": passes}}
    )


MAIN = [
    arm
    for base in BASES
    for arm in (_arm(base), _arm(base, "_perceptual", WEIGHT), _arm(base, "_refined", WEIGHT, passes=3))
]
BY_LAYER = [_arm("ce", f"_{layer}", WEIGHT, layers=[layer]) for layer in ("conv1_2", "conv2_2", "conv3_3")]
BY_WEIGHT = [_arm(base, f"_{weight:g}", weight) for base, weight in product(BASES, (0, *WEIGHTS))]
ARMS = {arm.name: arm for arm in MAIN + BY_LAYER + BY_WEIGHT}


def planned_run(bench: Bench, data: Path, name: str, arm: Arm, seed: int, fold: int) -> Run:
    setting = Setting(DATASETS[name], "2d", *SIZES[bench.device], "nnUNetPlans")
    prepare(bench, data, setting)
    return Run(bench, setting, arm, STEPS, seed, fold=fold)


def validated(bench: Bench, data: Path, name: str, arm: Arm, seed: int) -> Json:
    return planned_run(bench, data, name, arm, seed, fold=0).validation_scores(KEYS, "--tolerance", TOLERANCES[name])


def tested(bench: Bench, data: Path, name: str, arm: Arm, seed: int) -> Json:
    """A refined model of seed 0 is also scored with other numbers of passes."""
    run = planned_run(bench, data, name, arm, seed, fold=ALL_TRAINING_CASES)

    def scores(passes: int | str = "") -> Json:
        os.environ[PASSES_VARIABLE] = str(passes)
        predictions = run.predict("--disable_tta", name=f"test{passes}")
        del os.environ[PASSES_VARIABLE]
        return run.scores(predictions, KEYS, "--tolerance", TOLERANCES[name])

    others = (1, 2, 4) if arm.name == "ce_refined" and not seed else ()
    return run.train() | scores() | {f"{passes} passes": scores(passes) for passes in others}


def jobs(
    bench: Bench, data: Path, datasets: Sequence[str], arms: Sequence[str], seeds: Sequence[int], validate: bool
) -> dict[str, Callable[[], Json]]:
    return {
        f"{name}/{arm}/{seed}": partial(validated if validate else tested, bench, data, name, ARMS[arm], seed)
        for seed, name, arm in product(seeds, datasets, arms)
    }


def main() -> None:
    parser = run_parser(__doc__, device="cpu")
    parser.add_argument("--datasets", nargs="*", choices=DATASETS, default=["504", "505"])
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=[arm.name for arm in MAIN])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument(
        "--validate", action="store_true", help="hold a fifth of the training cases out, and score them"
    )
    arguments = parser.parse_args()
    name = f"paper_{arguments.device}"
    bench = Bench(arguments.work / name, arguments.device)
    ledger = Ledger(bench, name + "_validation" * arguments.validate)
    chosen = (arguments.datasets, arguments.arms, arguments.seeds, arguments.validate)
    ledger.work_through(jobs(bench, arguments.data, *chosen))
    for row, runs in ledger.rows().items():
        print(f"| {row} | {len(runs)} | {' | '.join(spread(runs, key) for key in KEYS if key in runs[0])} |")


if __name__ == "__main__":
    main()
