"""Six networks and objectives on the simulated sheets, at five core-minutes a run, over three seeds.

Each run is skipped once it is done. Several copies of this command share the work; give each a core
of its own, as in `taskset -c 0`.
"""

import fcntl
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, stdev
from typing import Any

from benchmarks.common import RESULTS, plan, run_parser, train_and_predict, workspace
from benchmarks.sheet_data import DATASET, TRAINING_CUBES, VALIDATION_CASE, write_dataset
from nnunet_topo.files import read_json, write_json
from nnunet_topo.workspace import Workspace

SECONDS, EPOCHS, SEEDS = 300, 20, (0, 1, 2)
ARMS: dict[str, dict[str, Any]] = {
    "resenc": {"extends": "stock"},
    "reference_unet": {"extends": "reference_unet"},
    "dual_head": {"extends": "dual_head"},
    "isotropic": {"extends": "dual_head", "network": {"thin_axis": "none"}},
    "no_distance": {"extends": "dual_head", "loss": {"distance": 0, "distance_gradient": 0}},
    "bifurcation": {"extends": "dual_head"},
}
PREDICT_OPTIONS = ("--disable_tta", "-step_size", 0.75)  # with the defaults, predicting outlasts training
COLUMNS = ("score", "topo_score", "surface_dice", "voi_score", "Dice", "betti_missed", "betti_false")


def _trainer(arm: str) -> str:
    return "nnUNetTrainerTopoAntiBifurcation" if arm == "bifurcation" else "nnUNetTrainerTopo"


def _plan(space: Workspace, arm: str, name: str, epochs: int, iterations: int, seed: int) -> None:
    budget = {"epochs": epochs, "iterations_per_epoch": iterations, "validation_iterations": 1, "seed": seed}
    experiment = ARMS[arm] | {
        "network": {"widths": [8, 16, 32, 64], **ARMS[arm].get("network", {})},
        "training": {"patch_size": [40, 40, 40], "batch_size": 2, **budget},
    }
    plan(space, DATASET, "3d_fullres", name, experiment, "nnUNetResEncUNetMPlans")


@contextmanager
def _claimed(space: Workspace, job: str, wait: bool) -> Iterator[bool]:
    with (space.root / f".{job}.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            yield False
        else:
            yield True


def _prepare(space: Workspace, data: Path) -> None:
    if not (space.raw / DATASET / "dataset.json").exists():
        write_dataset(data / "scroll_sheet_cubes", space.raw / DATASET)
    splits = space.preprocessed / DATASET / "splits_final.json"
    if not splits.exists():
        options = ("-pl", "nnUNetPlannerResEncM", "-c", "3d_fullres", "-np", 1, "-npfp", 1)
        space.run("nnUNetv2_plan_and_preprocess", "-d", DATASET[7:10], *options)
        write_json(splits, [{"train": TRAINING_CUBES, "val": [VALIDATION_CASE]}])


def _iterations_per_epoch(space: Workspace, arm: str) -> int:
    """Turn the time budget into steps, from a short run's epochs after the first."""
    file = space.root / f"sheets_{arm}_seconds_per_step.json"
    if not file.exists():
        _plan(space, arm, f"{arm}_timing", epochs=5, iterations=10, seed=0)
        model = ("-tr", _trainer(arm), "-p", f"{arm}_timing", "-device", "cpu")
        log = space.run("nnUNetv2_train", DATASET, "3d_fullres", 0, *model)
        write_json(file, mean(map(float, re.findall(r"Epoch time: ([\d.]+) s", log)[1:])) / 10)
    return round(SECONDS / EPOCHS / read_json(file))


def _run(space: Workspace, arm: str, seed: int) -> tuple[Path, dict[str, float]]:
    with _claimed(space, f"{arm}_timing", wait=True):
        iterations = _iterations_per_epoch(space, arm)
    _plan(space, arm, f"{arm}_{seed}", EPOCHS, iterations, seed)
    folder, minutes = train_and_predict(space, DATASET, "3d_fullres", f"{arm}_{seed}", _trainer(arm), PREDICT_OPTIONS)
    return folder, {"steps": EPOCHS * iterations, "core_minutes": minutes}


def _scored(space: Workspace, folder: Path) -> dict[str, float]:
    summary = folder.with_name(f"{folder.name}.scores.json")
    if not summary.exists():
        space.run("nnunet-topo", "evaluate", folder, space.raw / DATASET / "labelsTs", "--json", summary)
    return {key: read_json(summary)["foreground_mean"][key] for key in COLUMNS}


def main() -> None:
    arguments = run_parser(__doc__).parse_args()
    space = workspace(arguments.work)
    with _claimed(space, "sheet_data", wait=True):
        _prepare(space, arguments.data)
    jobs = [(arm, seed) for seed in SEEDS for arm in ARMS]
    for arm, seed in jobs:
        with _claimed(space, f"{arm}_{seed}", wait=False) as mine:
            if mine:
                print(arm, seed, _run(space, arm, seed)[1], flush=True)

    results: dict[str, list[dict[str, float]]] = {arm: [] for arm in ARMS}
    for arm, seed in jobs:
        with _claimed(space, f"{arm}_{seed}", wait=True):
            folder, cost = _run(space, arm, seed)
            results[arm].append({"seed": seed, **cost, **_scored(space, folder)})
    write_json(RESULTS / "sheets.json", results)
    for arm, runs in results.items():
        cells = [f"{mean(r[key] for r in runs):.3f} ± {stdev(r[key] for r in runs):.3f}" for key in COLUMNS]
        print(f"| {arm} | {runs[0]['steps']} | {mean(r['core_minutes'] for r in runs):.1f} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
