"""Six networks and objectives on the simulated sheets, at five core-minutes a run, over three seeds."""

from functools import partial

from benchmarks.common import run_parser
from benchmarks.data import SHEETS, prepare
from benchmarks.runs import Arm, Bench, Json, Ledger, Run, spread

STEPS = {  # what 270 seconds came to, in a short timed run of each arm
    "stock": 1120,
    "reference_unet": 1160,
    "dual_head": 680,
    "isotropic": 800,
    "no_distance": 680,
    "bifurcation": 540,
}
DUAL_HEAD = {"extends": "dual_head"}
ARMS = (
    Arm("stock", {"extends": "stock"}),
    Arm("reference_unet", {"extends": "reference_unet"}),
    Arm("dual_head", DUAL_HEAD),
    Arm("isotropic", DUAL_HEAD | {"network": {"thin_axis": "none"}}),
    Arm("no_distance", DUAL_HEAD | {"loss": {"distance": 0, "distance_gradient": 0}}),
    Arm("bifurcation", DUAL_HEAD, "nnUNetTrainerTopoAntiBifurcation"),
)
PREDICT_OPTIONS = ("--disable_tta", "-step_size", 0.75)  # with the defaults, predicting outlasts training
KEYS = ("score", "topo_score", "surface_dice", "voi_score", "Dice", "betti_missed", "betti_false")


def measure(ledger: Ledger, arm: Arm, seed: int) -> Json:
    run = Run(ledger.bench, SHEETS, arm, STEPS[arm.name], seed)
    return run.train() | run.scores(run.predict(*PREDICT_OPTIONS), KEYS)


def main() -> None:
    arguments = run_parser(__doc__).parse_args()
    ledger = Ledger(Bench(arguments.work), "sheets")
    prepare(ledger.bench, arguments.data, SHEETS)
    ledger.work_through({f"{a.name}/{seed}": partial(measure, ledger, a, seed) for seed in range(3) for a in ARMS})
    for arm in ARMS:
        if runs := ledger.seeds(arm.name):
            cells = [spread(runs, key, 0 if key.startswith("betti") else 3) for key in KEYS]
            print(f"| {arm.name} | {runs[0]['steps']} | {spread(runs, 'core_minutes', 1)} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
