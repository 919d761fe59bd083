"""`auto` beside stock on two datasets that its rules were not chosen on, for a few hundred steps."""

from functools import partial
from pathlib import Path

from benchmarks.auto import ARMS, KEYS
from benchmarks.common import run_parser
from benchmarks.data import prepare
from benchmarks.runs import Arm, Bench, Json, Ledger, Run, Setting

STEPS = 400
SETTINGS = {
    "501": Setting("Dataset501_ScrollSlices2D", "2d", [16, 32, 64, 128], [128, 128], 4, "nnUNetPlans"),
    "503": Setting("Dataset503_VncMembranes3D", "3d_fullres", [8, 16, 32, 64], [8, 96, 96], 2, "nnUNetPlans"),
}


def measure(bench: Bench, data: Path, setting: Setting, arm: Arm) -> Json:
    prepare(bench, data, setting)
    run = Run(bench, setting, arm, STEPS, seed=0)
    return run.train() | run.scores(run.predict("--disable_tta"), KEYS)


def main() -> None:
    arguments = run_parser(__doc__).parse_args()
    ledger = Ledger(Bench(arguments.work), "real_data")
    for name, setting in SETTINGS.items():
        for arm in ("auto", "stock"):
            ledger.once(f"{name}/{arm}", partial(measure, ledger.bench, arguments.data, setting, ARMS[arm]))


if __name__ == "__main__":
    main()
