"""`auto` against stock nnU-Net and three published losses, on one network and in the same training time."""

import os
from collections.abc import Iterable
from functools import partial
from itertools import product
from pathlib import Path
from statistics import geometric_mean, mean

from matplotlib.figure import Figure

from benchmarks.common import RESULTS, run_parser
from benchmarks.data import CRACKS, EM, MEMBRANES, SHEETS, prepare
from benchmarks.runs import EPOCHS, Arm, Bench, Json, Ledger, Run, relative_costs, spread
from benchmarks.sheets import PREDICT_OPTIONS, STEPS
from nnunet_topo.files import write_json

SETTINGS = {"502": MEMBRANES, "504": EM, "505": CRACKS, "sheets": SHEETS}
STOCK_STEPS = {"502": 900, "504": 1100, "505": 1100, "sheets": STEPS["stock"]}  # about five core-minutes
PREDICT = {"502": (), "504": ("-step_size", 0.75), "505": ("-step_size", 0.75), "sheets": PREDICT_OPTIONS}
STOCK = {"extends": "stock"}
ARMS = {
    arm.name: arm
    for arm in (
        Arm("stock", STOCK),
        Arm("auto"),
        Arm("cldice", STOCK, "TrainerClDice"),
        Arm("skeleton_recall", STOCK, "TrainerSkeletonRecall"),
        Arm("scnp", STOCK, "TrainerSCNP"),
    )
}
ERROR, DICE_GUARD = "betti_matching_error", 0.01
KEYS = ("Dice", ERROR, "betti_missed", "betti_false", "score")
DUST = {"format": 1, "labels": {1: {"drop_specks": {"size": 30}, "fill_cavities": {"size": 30}}}}


def repaired(run: Run, predictions: Path, recipe: Path) -> Json:
    out = run.folder / recipe.stem
    run.bench.run("nnunet-topo", "repair", predictions, out, "--recipe", recipe)
    return run.scores(out, KEYS)


def postprocessed(run: Run, predictions: Path) -> Json:
    """nnU-Net's own post-processing, chosen on the validation cases."""
    validation, out = run.folder / "fold_0/validation", run.folder / "postprocessed"
    labels = run.bench.preprocessed / run.setting.dataset / "gt_segmentations"
    model = ("-plans_json", run.folder / "plans.json", "-dataset_json", run.folder / "dataset.json", "-np", 1)
    run.bench.run(
        "nnUNetv2_determine_postprocessing", "-i", validation, "-ref", labels, *model, "--remove_postprocessed"
    )
    chosen = ("-pp_pkl_file", validation / "postprocessing.pkl")
    run.bench.run("nnUNetv2_apply_postprocessing", "-i", predictions, "-o", out, *chosen, *model)
    return run.scores(out, KEYS)


def measure(ledger: Ledger, data: Path, name: str, arm: Arm, seed: int, length: int) -> Json:
    """Test scores as predicted, without dust, and after a repair that is tuned on the run's validation cases."""
    bench, setting = ledger.bench, SETTINGS[name]
    prepare(bench, data, setting)
    costs = Ledger(bench, "step_costs").once(name, partial(relative_costs, bench, setting, list(ARMS.values())))
    run = Run(bench, setting, arm, length * EPOCHS * round(STOCK_STEPS[name] / costs[arm.name] / EPOCHS), seed)
    predictions = run.predict(*PREDICT[name])
    dust, tuned = run.folder / "without_dust.yaml", run.folder / "repaired.yaml"
    write_json(dust, DUST)
    if not tuned.exists():
        run.bench.run("nnunet-topo", "tune-repair", run.folder, "-o", tuned)
    stages = {"predicted": run.scores(predictions, KEYS)}
    if arm.name == "stock":
        stages["postprocessed"] = postprocessed(run, predictions)
    return run.train() | stages | {recipe.stem: repaired(run, predictions, recipe) for recipe in (dust, tuned)}


def rows(ledger: Ledger, dataset: str, arm: str, stage: str = "predicted") -> list[Json]:
    return [entry[stage] for entry in ledger.seeds(f"{dataset}/{arm}") if stage in entry]


def average(runs: Iterable[Json], key: str) -> float:
    return mean(run[key] for run in runs)


def relative(ledger: Ledger, arm: str, stage: str, baseline: str) -> dict[str, tuple[float, bool]]:
    """For each dataset that has both, the error over stock's, and whether the arm's Dice passes the guard."""
    pairs = {name: (rows(ledger, name, arm, stage), rows(ledger, name, "stock", baseline)) for name in SETTINGS}
    return {
        name: (average(own, ERROR) / average(stock, ERROR), average(own, "Dice") >= average(stock, "Dice") - DICE_GUARD)
        for name, (own, stock) in pairs.items()
        if own and stock
    }


def print_tables(ledger: Ledger) -> None:
    for row in dict.fromkeys(job.rpartition("/")[0] for job in ledger.read()):
        entries = ledger.seeds(row)
        runs = [entry["predicted"] for entry in entries]
        cells = [spread(runs, key, 1 if key.startswith("betti") else 3) for key in KEYS if key in runs[0]]
        print(
            f"| {row} | {len(runs)} | {entries[0]['steps']} | {spread(entries, 'core_minutes', 1)} |", *cells, sep=" | "
        )
    for stage in ("predicted", "without_dust", "repaired", "postprocessed"):
        baseline = stage if stage == "without_dust" else "predicted"
        print(f"\n{stage}, over stock {baseline}; † fails the Dice guard")
        for arm in ARMS:
            if found := relative(ledger, arm, stage, baseline):
                cells = [f"{name} {ratio:.2f}{'' if passes else ' †'}" for name, (ratio, passes) in found.items()]
                print(arm, *cells, f"{geometric_mean(ratio for ratio, _ in found.values()):.2f}", sep=" | ")


def plot(ledger: Ledger) -> None:
    figure = Figure(figsize=(10, 3), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(SETTINGS)), SETTINGS):
        for index, (arm, marker) in enumerate(zip(ARMS, "so^vD")):
            points = [[run[key] for run in rows(ledger, name, arm)] for key in ("Dice", ERROR)]
            axes.scatter(*points, marker=marker, color=f"C{index}", label=arm if name == "502" and points[0] else None)
        axes.set(title=name.replace("sheets", "simulated sheets"), xlabel="Dice", ylim=(0, None))
    figure.supylabel("Betti matching error")
    figure.legend(loc="outside right center")
    figure.savefig(RESULTS / "auto.png")


def main() -> None:
    parser = run_parser(__doc__)
    parser.add_argument("--datasets", nargs="*", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--length", type=int, default=1, help="train this many times as long")
    arguments = parser.parse_args()
    os.environ["nnUNet_extTrainer"] += os.pathsep + str(Path(__file__).with_name("peers"))  # noqa: SIM112
    ledger, jobs = Ledger(Bench(arguments.work), "auto"), {}
    for seed, name, arm in product(arguments.seeds, arguments.datasets, arguments.arms):
        job = f"{name}/{arm}{f' x{arguments.length}' if arguments.length > 1 else ''}/{seed}"
        jobs[job] = partial(measure, ledger, arguments.data, name, ARMS[arm], seed, arguments.length)
    ledger.work_through(jobs)
    print_tables(ledger)
    plot(ledger)


if __name__ == "__main__":
    main()
