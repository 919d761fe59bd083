"""The benchmarks' datasets, planned and preprocessed."""

from pathlib import Path

from nnunetv2.utilities.crossval_split import generate_crossval_split

from benchmarks import sheet_data
from benchmarks.runs import Bench, Setting
from nnunet_topo.files import write_json

_3D, _2D = ("3d_fullres", [8, 16, 32, 64], [40, 40, 40], 2), ("2d", [16, 32, 64, 128], [96, 96], 4)
SHEETS = Setting(sheet_data.DATASET, *_3D, write=sheet_data.write_dataset)
MEMBRANES = Setting("Dataset502_FibsemMembranes3D", *_3D)
EM = Setting("Dataset504_Isbi2012EM", *_2D)
CRACKS = Setting("Dataset505_CrackForest", *_2D)
ALL_TRAINING_CASES = 5  # a fold; nnU-Net's `all` would go on to predict every one of them


def prepare(bench: Bench, data: Path, setting: Setting) -> None:
    """Public datasets get nnU-Net's own folds."""
    raw, folder = bench.raw / setting.dataset, bench.preprocessed / setting.dataset
    done = folder / f"{setting.source}.done"
    with bench.claimed(setting.dataset):
        if done.exists():
            return
        if not (setting.write or raw.exists()):
            raw.symlink_to((data / setting.dataset).resolve())
        own_fold = setting.write and setting.write(data, raw)
        cases = sorted({file.stem for file in (raw / "labelsTr").iterdir()})
        folds = [own_fold] if own_fold else [*generate_crossval_split(cases), {"train": cases, "val": cases[:1]}]
        write_json(folder / "splits_final.json", folds)
        planner = "ExperimentPlanner" if setting.source == "nnUNetPlans" else "nnUNetPlannerResEncM"
        options = ("-pl", planner, "-c", setting.configuration, "-np", 1, "-npfp", 1)
        bench.run("nnUNetv2_plan_and_preprocess", "-d", setting.dataset[7:10], *options)
        done.touch()
