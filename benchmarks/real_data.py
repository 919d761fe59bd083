"""Train `auto` on public data through the stock commands, on a small network, and score the test cases."""

from benchmarks.common import RESULTS, plan, run_parser, train_and_predict, workspace
from nnunet_topo.files import read_json, write_json

RUNS = {  # configuration, widths, patch, batch, steps
    "Dataset504_Isbi2012EM": ("2d", [16, 32, 64, 128], [128, 128], 4, 1600),
    "Dataset502_FibsemMembranes3D": ("3d_fullres", [8, 16, 32, 64], [40, 40, 40], 2, 1400),
    "Dataset501_ScrollSlices2D": ("2d", [16, 32, 64, 128], [128, 128], 4, 400),
    "Dataset503_VncMembranes3D": ("3d_fullres", [8, 16, 32, 64], [8, 96, 96], 2, 400),
}


def main() -> None:
    arguments = run_parser(__doc__).parse_args()
    space = workspace(arguments.work)
    results = {}
    predictions = {}
    for dataset, (configuration, widths, patch, batch, steps) in RUNS.items():
        if not (space.raw / dataset).exists():
            (space.raw / dataset).symlink_to((arguments.data / dataset).resolve())
        if not (space.preprocessed / dataset / "auto.json").exists():
            space.run("nnUNetv2_plan_and_preprocess", "-d", dataset[7:10], "-c", configuration, "-np", 1, "-npfp", 1)
        budget = {"epochs": 20, "iterations_per_epoch": steps // 20, "validation_iterations": 4, "seed": 0}
        experiment = {"network": {"widths": widths}, "training": {"patch_size": patch, "batch_size": batch, **budget}}
        plan(space, dataset, configuration, "auto", experiment, "nnUNetPlans")
        predictions[dataset] = train_and_predict(space, dataset, configuration, "auto")
    for dataset, (folder, minutes) in predictions.items():
        summary = folder.with_name("auto.scores.json")
        space.run("nnunet-topo", "evaluate", folder, space.raw / dataset / "labelsTs", "--json", summary)
        mean = read_json(summary)["foreground_mean"]
        keys = ("Dice", "betti_matching_error", "betti_missed", "betti_false")
        results[dataset] = {"steps": RUNS[dataset][-1], "core_minutes": minutes} | {key: mean[key] for key in keys}
        print(dataset, results[dataset])
    write_json(RESULTS / "real_data.json", results)


if __name__ == "__main__":
    main()
