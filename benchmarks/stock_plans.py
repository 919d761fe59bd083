"""The plain command on Dataset502's untouched stock plans, as far as its first checkpoint.

That checkpoint predicts the test cases, and so does its export, which runs as nnU-Net's own network.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import tifffile

from benchmarks.common import child_seconds, run_parser
from benchmarks.data import MEMBRANES, prepare
from benchmarks.runs import Bench, Json, Ledger
from nnunet_topo.files import read_json

DATASET = MEMBRANES.dataset


def train(bench: Bench) -> Json:
    start = child_seconds()
    with bench.start("nnUNetv2_train", 502, "3d_fullres", 0, "-tr", "nnUNetTrainerTopo") as training:
        if not any("Epoch 1" in line for line in training.stdout):
            raise SystemExit("Training stopped within its first epoch; see its log.")
        training.kill()
    return {"core_minutes": (child_seconds() - start) / 60}


def predict(bench: Bench, trainer: str) -> Json:
    start, raw, out = child_seconds(), bench.raw / DATASET, bench.root / trainer
    options = ("-f", 0, "-chk", "checkpoint_best.pth", "-device", "cpu", "--disable_tta", "-npp", 0, "-nps", 0)
    model = ("-d", 502, "-c", "3d_fullres", "-tr", trainer)
    bench.run("nnUNetv2_predict", "-i", raw / "imagesTs", "-o", out, *model, *options)
    seconds = child_seconds() - start
    bench.run("nnunet-topo", "evaluate", out, raw / "labelsTs", "--json", out.with_suffix(".json"))
    return {"seconds": seconds, "Dice": read_json(out.with_suffix(".json"))["foreground_mean"]["Dice"]}


def compare(bench: Bench) -> Json:
    models = ("nnUNetTrainerTopo", "nnUNetTrainer")
    run, export = (bench.results / DATASET / f"{name}__nnUNetPlans__3d_fullres" for name in models)
    if not export.exists():
        bench.run("nnunet-topo", "export", run, export)
    results = {name: predict(bench, name) for name in models}
    ours, exported = (np.stack([*map(tifffile.imread, sorted((bench.root / name).glob("*.tif")))]) for name in models)
    return results | {"share_changed": float((ours != exported).mean())}


def main() -> None:
    arguments = run_parser(__doc__).parse_args()
    ledger = Ledger(Bench(arguments.work / "stock_plans"), "stock_plans")
    prepare(ledger.bench, arguments.data, replace(MEMBRANES, source="nnUNetPlans"))
    ledger.once("training", partial(train, ledger.bench))
    ledger.once("prediction", partial(compare, ledger.bench))


if __name__ == "__main__":
    main()
