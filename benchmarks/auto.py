"""`auto` against stock nnU-Net and three published losses, on one network and in the same training time."""

from collections.abc import Callable, Iterable, Sequence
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
PEERS = {  # as published, then the other settings that validation may choose
    "cldice": ("TrainerClDice", "Light", "Mixed"),
    "skeleton_recall": ("TrainerSkeletonRecall", "Light", "Heavy"),
    "scnp": ("TrainerSCNP", "Light", "Mixed"),
}
ARMS = {"stock": Arm("stock", STOCK), "auto": Arm("auto")} | {
    peer: Arm(peer, STOCK, trainer) for peer, (trainer, *_) in PEERS.items()
}
VARIANTS = {
    peer: [ARMS[peer], *(Arm(f"{peer}-{each.lower()}", STOCK, trainer + each) for each in others)]
    for peer, (trainer, *others) in PEERS.items()
}
ROWS = [*ARMS, *(f"{peer} tuned" for peer in PEERS)]
ERROR, DICE_GUARD = "betti_matching_error", 0.01
KEYS = ("Dice", ERROR, "betti_missed", "betti_false", "score")
DUST = {"format": 1, "labels": {1: {"drop_specks": {"size": 30}, "fill_cavities": {"size": 30}}}}


def timed_run(bench: Bench, data: Path, name: str, arm: Arm, seed: int, length: int = 1) -> Run:
    """As many steps as cost what stock's do on one core, on whatever device they are then taken."""
    setting = SETTINGS[name]
    prepare(bench, data, setting)
    costs = Ledger(bench, "step_costs").once(name, partial(relative_costs, bench, setting, list(ARMS.values())))
    steps = STOCK_STEPS[name] / costs[arm.name.partition("-")[0]]
    return Run(bench, setting, arm, length * EPOCHS * round(steps / EPOCHS), seed)


def validated(bench: Bench, data: Path, name: str, arm: Arm) -> Json:
    return timed_run(bench, data, name, arm, seed=0).validation_scores(KEYS)


def tuning_jobs(bench: Bench, data: Path, datasets: Iterable[str]) -> dict[str, Callable[[], Json]]:
    arms = [ARMS["stock"], *(arm for variants in VARIANTS.values() for arm in variants)]
    return {f"{name}/{arm.name}": partial(validated, bench, data, name, arm) for name, arm in product(datasets, arms)}


def arm_of(bench: Bench, name: str, row: str) -> Arm | None:
    """A tuned peer has the fewest validation errors within the Dice guard, or else the best Dice."""
    if row in ARMS:
        return ARMS[row]
    tuning, variants = Ledger(bench, "peer_tuning").read(), VARIANTS[row.removesuffix(" tuned")]
    stock, *scores = (tuning.get(f"{name}/{arm.name}") for arm in (ARMS["stock"], *variants))
    if not (stock and all(scores)):
        return None
    ranks = [(max(stock["Dice"] - DICE_GUARD - each["Dice"], 0), each[ERROR]) for each in scores]
    return variants[ranks.index(min(ranks))]


def repaired(run: Run, predictions: Path, recipe: Path) -> Json:
    out = run.folder / recipe.stem
    run.bench.run("nnunet-topo", "repair", predictions, out, "--recipe", recipe)
    return run.scores(out, KEYS)


def postprocessed(run: Run, predictions: Path) -> Json:
    """nnU-Net's own post-processing, chosen on the validation cases."""
    out, cases = run.folder / "postprocessed", ("-i", run.validation, "-ref", run.validation_labels)
    model = ("-plans_json", run.folder / "plans.json", "-dataset_json", run.folder / "dataset.json", "-np", 1)
    run.bench.run("nnUNetv2_determine_postprocessing", *cases, *model, "--remove_postprocessed")
    chosen = ("-pp_pkl_file", run.validation / "postprocessing.pkl")
    run.bench.run("nnUNetv2_apply_postprocessing", "-i", predictions, "-o", out, *chosen, *model)
    return run.scores(out, KEYS)


def measure(bench: Bench, data: Path, name: str, arm: Arm, seed: int, length: int) -> Json:
    """Test scores as predicted, without dust, and after a repair that is tuned on the run's validation cases."""
    run = timed_run(bench, data, name, arm, seed, length)
    predictions = run.predict(*PREDICT[name])
    dust, tuned = run.folder / "without_dust.yaml", run.folder / "repaired.yaml"
    write_json(dust, DUST)
    stages = {"predicted": run.scores(predictions, KEYS), "without_dust": repaired(run, predictions, dust)}
    if arm.name in ("stock", "auto"):
        if not tuned.exists():
            bench.run("nnunet-topo", "tune-repair", run.folder, "-o", tuned)
        stages["repaired"] = repaired(run, predictions, tuned)
    if arm.name == "stock":
        stages["postprocessed"] = postprocessed(run, predictions)
    return run.train() | stages


def row_name(name: str, arm: Arm, length: int) -> str:
    return f"{name}/{arm.name}" + (f" x{length}" if length > 1 else "")


def jobs(
    bench: Bench, data: Path, datasets: Sequence[str], rows: Sequence[str], seeds: Sequence[int], length: int = 1
) -> dict[str, Callable[[], Json]]:
    return {
        f"{row_name(name, arm, length)}/{seed}": partial(measure, bench, data, name, arm, seed, length)
        for seed, name, row in product(seeds, datasets, rows)
        if (arm := arm_of(bench, name, row))
    }


def scores(ledger: Ledger, name: str, row: str, stage: str = "predicted", length: int = 1) -> list[Json]:
    arm = arm_of(ledger.bench, name, row)
    return [entry[stage] for entry in ledger.seeds(row_name(name, arm, length)) if stage in entry] if arm else []


def print_ratios(ledger: Ledger, stage: str, length: int) -> None:
    """For each dataset, the mean error over stock's and the mean Dice; then the ratios' geometric mean."""
    baseline = stage if stage == "without_dust" else "predicted"
    print(f"\n{stage}, over stock {baseline}, at {length} times the budget; † fails the Dice guard")
    for row in ROWS:
        ratios, cells = [], []
        for name in SETTINGS:
            both = scores(ledger, name, row, stage, length), scores(ledger, name, "stock", baseline, length)
            if all(both):
                (error, stock_error), (dice, stock_dice) = (
                    [mean(run[key] for run in runs) for runs in both] for key in (ERROR, "Dice")
                )
                ratios.append(error / stock_error)
                cells.append(f"{name} {ratios[-1]:.2f} ({dice:.3f}){' †' * (dice < stock_dice - DICE_GUARD)}")
        if ratios:
            print(row, *cells, f"{geometric_mean(ratios):.2f}", sep=" | ")


def print_tables(ledger: Ledger, length: int) -> None:
    for row, entries in ledger.rows().items():
        runs = [entry["predicted"] for entry in entries]
        cells = [spread(runs, key, 1 if key.startswith("betti") else 3) for key in KEYS if key in runs[0]]
        print(f"| {row} | {len(runs)} | {entries[0]['steps']}", *cells, sep=" | ")
    for stage in ("predicted", "without_dust", "repaired", "postprocessed"):
        print_ratios(ledger, stage, length)


def plot(ledger: Ledger) -> None:
    figure = Figure(figsize=(10, 3), layout="constrained")
    for axes, name in zip(figure.subplots(1, len(SETTINGS)), SETTINGS):
        for index, (arm, marker) in enumerate(zip(ARMS, "so^vD")):
            points = [[run[key] for run in scores(ledger, name, arm)] for key in ("Dice", ERROR)]
            axes.scatter(*points, marker=marker, color=f"C{index}", label=arm if name == "502" and points[0] else None)
        axes.set(title=name.replace("sheets", "simulated sheets"), xlabel="Dice", ylim=(0, None))
    figure.supylabel("Betti matching error")
    figure.legend(loc="outside right center")
    figure.savefig(RESULTS / "auto.png")


def main() -> None:
    parser = run_parser(__doc__, device="cpu")
    parser.add_argument("--datasets", nargs="*", choices=SETTINGS, default=list(SETTINGS))
    parser.add_argument("--arms", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--length", type=int, default=1, help="train this many times as long")
    arguments = parser.parse_args()
    bench, data = Bench(arguments.work, arguments.device), arguments.data
    if set(arguments.arms) - set(ARMS):
        Ledger(bench, "peer_tuning").work_through(tuning_jobs(bench, data, arguments.datasets))
    ledger = Ledger(bench, "auto")
    ledger.work_through(jobs(bench, data, arguments.datasets, arguments.arms, arguments.seeds, arguments.length))
    print_tables(ledger, arguments.length)
    plot(ledger)


if __name__ == "__main__":
    main()
