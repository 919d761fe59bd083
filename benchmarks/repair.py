"""Repair of published predictions; what it does to touching sheets; and its speed."""

import shutil
from pathlib import Path

import numpy as np
import tifffile

from benchmarks.common import RESULTS, SHARED, best_seconds, run_parser
from benchmarks.runs import Bench
from nnunet_topo.datasets.mask_formats import ending_of
from nnunet_topo.datasets.masks import read_image
from nnunet_topo.files import read_json, write_json
from nnunet_topo.metrics import competition_score
from nnunet_topo.repair import steps
from nnunet_topo.repair.recipe import Steps, read_recipe, run_step
from nnunet_topo.topology.betti import pieces
from nnunet_topo.workspace import Workspace

PUBLISHED = {
    "Dataset501_ScrollSlices2D": "501_model_probability",
    "Dataset502_FibsemMembranes3D": "502_model_probability",
}
EVERY_STEP = {
    "borrow_topology": {"low": 0.25, "high": 0.9},
    "hysteresis": {"low": 0.5, "high": 0.9},
    "cut_bridges": {"radius": 1},
    "drop_specks": {"size": 30},
    "close_gaps": {"width": 2},
    "plug_holes": {"radius": 2},
    "fill_cavities": {"size": 30},
}


def before_and_after(space: Workspace, tuning: tuple[Path, ...], predictions: Path, labels: Path) -> dict:
    recipe, repaired, scores = (
        predictions.with_name(predictions.name + end) for end in (".yaml", "_repaired", ".json")
    )
    space.run("nnunet-topo", "tune-repair", *tuning, "-o", recipe)
    space.run("nnunet-topo", "repair", predictions, repaired, "--recipe", recipe)
    result: dict = {"steps": [name for name, _ in read_recipe(recipe).labels[1].chosen()]}
    for name, folder in (("before", predictions), ("after", repaired)):
        space.run("nnunet-topo", "evaluate", folder, labels, "--json", scores)
        result[name] = {key: read_json(scores)["foreground_mean"][key] for key in ("Dice", "betti_matching_error")}
    return result


def converted(probabilities: Path, labels: Path, out: Path) -> Path:
    """8-bit probabilities as nnU-Net would have saved them, for the cases that `labels` has."""
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir(parents=True)
    for label in filter(ending_of, labels.iterdir()):
        p = (read_image(probabilities / label.name) / 255).astype(np.float32)
        np.save(out / f"{label.stem}.npy", p > 0.5)
        np.savez(out / f"{label.stem}.npz", probabilities=np.stack([1 - p, p]))
    return out


def parted_and_split(instances: np.ndarray) -> dict[str, int]:
    """Sheets with pieces to themselves, and sheets that lie in several. Shares under 1,000 voxels do not count."""
    result = {"sheets": len(np.unique(instances)) - 1}
    for name, mask in (("before", instances > 0), ("after", steps.cut_bridges(instances > 0, 2))):
        piece, count = pieces(mask, "full")
        shares = np.bincount(
            instances[mask].astype(int) * (count + 1) + piece[mask], minlength=(int(instances.max()) + 1) * (count + 1)
        )
        holds = shares.reshape(-1, count + 1) >= 1000
        result[f"alone {name}"] = int((holds.any(1) & ~(holds & (holds.sum(0) > 1)).any(1)).sum())
        result[f"in several pieces {name}"] = int((holds.sum(1) > 1).sum())
    return result


def large_case() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A prediction of sheets at 320³, a probability to go with it, and the label."""
    with np.load(SHARED / "score/golden/large_320_sheets.npz") as case:
        mask, label = case["prediction"] > 0, case["label"]
    return mask, np.where(mask, 0.95, 0.3 * (np.roll(mask, 1, 0) | np.roll(mask, 1, 1))).astype(np.float32), label


def speed() -> dict[str, float]:
    mask, probability, label = large_case()
    seconds = {"competition_score": best_seconds(lambda: competition_score(mask, label, threads=1), 1)}
    taken = np.zeros_like(mask)
    for name, step in Steps.model_validate(EVERY_STEP).chosen():
        seconds[name] = best_seconds(lambda name=name, step=step: run_step(name, step, mask, probability, taken), 1)
    return seconds


def main() -> None:
    arguments = run_parser(__doc__).parse_args()
    space, data, results = Bench(arguments.work), arguments.data, {}
    for dataset, folder in PUBLISHED.items():
        labels = [data / dataset / name for name in ("labelsTr", "labelsTs")]
        training, test = (converted(data / "extras" / folder, each, space.root / folder / each.name) for each in labels)
        results[f"{dataset}, published"] = before_and_after(space, (training, labels[0]), test, labels[1])
    for file in sorted((data / "scroll_sheet_cubes").glob("*_instances.tif")):
        results[file.stem] = parted_and_split(tifffile.imread(file))
    results["seconds at 320³"] = speed()
    for name, result in results.items():
        print(name, result)
    write_json(RESULTS / "repair.json", results)


if __name__ == "__main__":
    main()
