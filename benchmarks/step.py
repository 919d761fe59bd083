"""A training step of `nnUNetTrainerTopo` beside `nnUNetTrainer`, on the same ResEnc M plans and synthetic sheets."""

import os
import time
from collections.abc import Callable
from functools import partial
from statistics import median

import torch

from benchmarks.common import run_parser
from benchmarks.runs import Bench, Json, Ledger, ready_trainer
from nnunet_topo.cores import usable_cores
from nnunet_topo.datasets.raw import write_raw_dataset
from nnunet_topo.datasets.synthetic import SHEET_LABELS, scroll_sheets
from nnunet_topo.files import write_json

PLANS = "nnUNetResEncUNetMPlans"
SIDES, ROUNDS = {"cpu": 48, "cuda": 128}, {"cpu": 5, "cuda": 30}
ARMS = {
    "nnUNetTrainer": ("nnUNetTrainer", PLANS),
    "stock experiment": ("nnUNetTrainerTopo", f"{PLANS}_stock"),
    "auto": ("nnUNetTrainerTopo", PLANS),
}
VARIANTS = {"auto": ARMS["auto"]} | {
    name: (f"nnUNetTrainerTopo{name}", f"{PLANS}_vgg16") for name in ("AntiBifurcation", "Perceptual", "Refine")
}


def prepare(bench: Bench, side: int) -> None:
    cases = {f"sheets_{seed}": scroll_sheets((side,) * 3, seed) for seed in range(5)}
    write_raw_dataset(bench.raw / "Dataset001_Sheets", cases, {}, SHEET_LABELS)
    bench.run("nnUNetv2_plan_and_preprocess", "-d", 1, "-pl", "nnUNetPlannerResEncM", "-c", "3d_fullres", "-np", 1)
    write_json(bench.root / "vgg16.yaml", {"loss": {"perceptual": {"backbone": "vgg16"}}})
    for experiment in ("stock", bench.root / "vgg16.yaml"):
        bench.run("nnunet-topo", "plan", 1, "--experiment", experiment, "-c", "3d_fullres", "--from", PLANS)


def warm_step(trainer_name: str, plans: str, device: str) -> tuple[Callable[[], object], Json]:
    """A step of the last epoch, when every term is on; and its batch and peak memory."""
    before = torch.cuda.memory_allocated()
    trainer = ready_trainer("1", "3d_fullres", trainer_name, plans, device)
    trainer.current_epoch = trainer.num_epochs - 1
    trainer.on_train_epoch_start()
    batch = next(trainer.dataloader_train)
    facts: Json = {"batch": list(batch["data"].shape)}
    if device == "cuda":  # as nnU-Net's loaders do
        batch |= {"data": batch["data"].pin_memory(), "target": [x.pin_memory() for x in batch["target"]]}
    step = partial(trainer.train_step, batch)
    step()
    if device == "cuda":
        for _ in range(10):  # until the gradient scaler lets the optimiser step
            torch.cuda.reset_peak_memory_stats()
            step()
        facts |= {"gpu": torch.cuda.get_device_name(), "peak_gib": (torch.cuda.max_memory_allocated() - before) / 2**30}
    return step, facts


def median_seconds(steps: dict[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """The arms take turns. A step ends by reading its loss, so its time is whole."""
    times: dict[str, list[float]] = {name: [] for name in steps}
    for name, step in list(steps.items()) * rounds:
        start = time.perf_counter()
        step()
        times[name].append(time.perf_counter() - start)
    return {name: median(each) for name, each in times.items()}


def measure(arms: dict[str, tuple[str, str]], device: str) -> Json:
    del os.environ["nnUNet_compile"]  # noqa: SIM112
    torch.backends.cudnn.benchmark = True  # as nnUNetv2_train sets it
    torch.set_num_threads(usable_cores())
    warm = {name: warm_step(*arm, device) for name, arm in arms.items()}
    seconds = median_seconds({name: step for name, (step, _) in warm.items()}, ROUNDS[device])
    return {name: facts | {"seconds": seconds[name]} for name, (_, facts) in warm.items()}


def main() -> None:
    parser = run_parser(__doc__, device="cuda")
    parser.add_argument("--variants", action="store_true", help="time the other three trainers beside auto")
    arguments = parser.parse_args()
    bench = Bench(arguments.work / f"step_{arguments.device}", arguments.device)
    if arguments.device == "cuda" and not torch.cuda.is_available():
        print("Skipped: PyTorch sees no CUDA device. Pass --device cpu to time the CPU.")
        return
    prepare(bench, SIDES[arguments.device])
    name, arms = (f"{arguments.device}, variants", VARIANTS) if arguments.variants else (arguments.device, ARMS)
    Ledger(bench, "step").once(name, partial(measure, arms, arguments.device))


if __name__ == "__main__":
    main()
