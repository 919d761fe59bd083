"""`auto` beside stock on labels that it was not made for: blobs, and lines and sheets one voxel thick."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image
from scipy import ndimage
from skimage.morphology import skeletonize

from benchmarks.auto import ARMS, KEYS, STOCK_STEPS
from benchmarks.common import run_parser
from benchmarks.data import EM, MEMBRANES, prepare
from benchmarks.runs import Arm, Bench, Json, Ledger, Run, spread
from nnunet_topo.datasets.raw import Case, write_raw_dataset
from nnunet_topo.datasets.synthetic import render_ct, smooth_noise


def lesions(seed: int) -> Case:
    rng = np.random.default_rng(seed)
    label = smooth_noise((64, 64, 64), 4, rng) > 1.9
    return render_ct(0.5 * label.astype(np.float32), rng, noise=0.4), label.astype(np.uint8)


def write_blobs(_: Path, folder: Path) -> None:
    training, test = ({f"blobs_{seed}": lesions(seed) for seed in seeds} for seeds in (range(10), range(10, 15)))
    write_raw_dataset(folder, training, test, {"background": 0, "lesion": 1})


def write_lines(data: Path, folder: Path) -> None:
    """The skeletons of 504's membranes."""
    shutil.copytree(data / EM.dataset, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for file in folder.glob("labels*/*.png"):
        Image.fromarray(skeletonize(np.array(Image.open(file)) > 0).astype(np.uint8)).save(file)


def write_sheets(data: Path, folder: Path) -> None:
    """Of 502's membranes, only the side that comes first along an axis."""
    shutil.copytree(data / MEMBRANES.dataset, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for file in folder.glob("labels*/*.tif"):
        neurons = tifffile.imread(data / "extras/502_neuron_instances" / file.name)
        nearest = ndimage.distance_transform_edt(neurons == 0, return_distances=False, return_indices=True)
        neurons = neurons[tuple(nearest)].astype(int)
        changes = [np.diff(neurons, axis=axis, append=neurons.take([-1], axis)) for axis in range(3)]
        tifffile.imwrite(file, np.any(changes, 0).astype(np.uint8), photometric="minisblack")


DATASETS = {
    "blobs": (replace(MEMBRANES, dataset="Dataset610_Blobs", write=write_blobs), STOCK_STEPS["502"]),
    "lines": (replace(EM, dataset="Dataset611_Lines", write=write_lines), STOCK_STEPS["504"]),
    "sheets": (replace(MEMBRANES, dataset="Dataset612_Sheets", write=write_sheets), STOCK_STEPS["502"]),
}


def planned_run(bench: Bench, data: Path, name: str, arm: Arm, seed: int) -> Run:
    setting, steps = DATASETS[name]
    prepare(bench, data, setting)
    return Run(bench, setting, arm, steps, seed)


def measure(bench: Bench, data: Path, name: str, arm: Arm, seed: int) -> Json:
    run = planned_run(bench, data, name, arm, seed)
    return run.train() | run.scores(run.predict("-step_size", 0.75), KEYS)


def jobs(bench: Bench, data: Path, datasets: Sequence[str], seeds: Sequence[int]) -> dict[str, Callable[[], Json]]:
    return {
        f"{name}/{arm}/{seed}": partial(measure, bench, data, name, ARMS[arm], seed)
        for seed, name, arm in product(seeds, datasets, ("stock", "auto"))
    }


def main() -> None:
    parser = run_parser(__doc__, device="cpu")
    parser.add_argument("--datasets", nargs="*", choices=DATASETS, default=list(DATASETS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    arguments = parser.parse_args()
    ledger = Ledger(Bench(arguments.work, arguments.device), "no_harm")
    ledger.work_through(jobs(ledger.bench, arguments.data, arguments.datasets, arguments.seeds))
    for row, runs in ledger.rows().items():
        print(f"| {row} | {len(runs)} | {spread(runs, 'Dice')} | {spread(runs, 'betti_matching_error', 1)} |")


if __name__ == "__main__":
    main()
