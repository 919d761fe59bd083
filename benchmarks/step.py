"""A training step of `nnUNetTrainerTopo` beside `nnUNetTrainer`, on the same ResEnc M plans and synthetic sheets."""

import time

import torch
from nnunetv2.run.run_training import get_trainer_from_args

from benchmarks.common import run_parser
from benchmarks.runs import Bench, Json, Ledger
from nnunet_topo.cores import usable_cores
from nnunet_topo.datasets.raw import write_raw_dataset
from nnunet_topo.datasets.synthetic import SHEET_LABELS, scroll_sheets

PLANS = "nnUNetResEncUNetMPlans"
SIDES, STEPS = {"cpu": 48, "cuda": 128}, {"cpu": 3, "cuda": 20}
ARMS = {
    "nnUNetTrainer": ("nnUNetTrainer", PLANS),
    "stock experiment": ("nnUNetTrainerTopo", f"{PLANS}_stock"),
    "auto": ("nnUNetTrainerTopo", PLANS),
}


def prepare(bench: Bench, side: int) -> None:
    cases = {f"sheets_{seed}": scroll_sheets((side,) * 3, seed) for seed in range(5)}
    write_raw_dataset(bench.raw / "Dataset001_Sheets", cases, {}, SHEET_LABELS)
    bench.run("nnUNetv2_plan_and_preprocess", "-d", 1, "-pl", "nnUNetPlannerResEncM", "-c", "3d_fullres", "-np", 1)
    bench.run("nnunet-topo", "plan", 1, "--experiment", "stock", "-c", "3d_fullres", "--from", PLANS)


def measure(trainer_name: str, plans: str, device: str) -> Json:
    """The fastest step in the last epoch, when every term is on. A step ends by reading its loss, so it is whole."""
    trainer = get_trainer_from_args("1", "3d_fullres", 0, trainer_name, plans, device=torch.device(device))
    torch.set_num_threads(usable_cores())
    trainer.on_train_start()
    trainer.current_epoch = trainer.num_epochs - 1
    trainer.on_train_epoch_start()
    batch = next(trainer.dataloader_train)
    trainer.train_step(batch)  # compiles, on CUDA
    if device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    times = []
    for _ in range(STEPS[device]):
        start = time.perf_counter()
        trainer.train_step(batch)
        times.append(time.perf_counter() - start)
    memory = {"peak_gib": torch.cuda.max_memory_allocated() / 2**30} if device == "cuda" else {}
    return {"batch": list(batch["data"].shape), "seconds": min(times), **memory}


def main() -> None:
    parser = run_parser(__doc__)
    parser.add_argument("--device", choices=SIDES, default="cuda")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        print("Skipped: PyTorch sees no CUDA device. Pass --device cpu to time the CPU.")
        return
    bench = Bench(arguments.work / f"step_{arguments.device}")
    prepare(bench, SIDES[arguments.device])
    Ledger(bench, "step").once(
        arguments.device, lambda: {name: measure(*arm, arguments.device) for name, arm in ARMS.items()}
    )


if __name__ == "__main__":
    main()
