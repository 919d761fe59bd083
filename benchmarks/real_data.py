"""`auto` and stock on the plain U-Net: a longer run on EM, and a glance at two datasets that chose no rule."""

from functools import partial
from itertools import product
from pathlib import Path

from benchmarks.auto import ARMS, KEYS
from benchmarks.common import run_parser
from benchmarks.data import prepare
from benchmarks.runs import Arm, Bench, Json, Ledger, Run, Setting

STEPS = {"504": 1600, "501": 400, "503": 400}
SETTINGS = {
    "501": Setting("Dataset501_ScrollSlices2D", "2d", [16, 32, 64, 128], [128, 128], 4, "nnUNetPlans"),
    "503": Setting("Dataset503_VncMembranes3D", "3d_fullres", [8, 16, 32, 64], [8, 96, 96], 2, "nnUNetPlans"),
    "504": Setting("Dataset504_Isbi2012EM", "2d", [16, 32, 64, 128], [128, 128], 4, "nnUNetPlans"),
}


def measure(bench: Bench, data: Path, name: str, arm: Arm) -> Json:
    prepare(bench, data, SETTINGS[name])
    run = Run(bench, SETTINGS[name], arm, STEPS[name], seed=0)
    return run.train() | run.scores(run.predict(), KEYS)


def main() -> None:
    arguments = run_parser(__doc__).parse_args()
    ledger = Ledger(Bench(arguments.work / "real_data"), "real_data")
    jobs = product(SETTINGS, ("auto", "stock"))
    ledger.work_through(
        {f"{name}/{arm}": partial(measure, ledger.bench, arguments.data, name, ARMS[arm]) for name, arm in jobs}
    )


if __name__ == "__main__":
    main()
