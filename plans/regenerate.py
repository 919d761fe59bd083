"""Regenerate the plans in this folder: `python plans/regenerate.py [OUT]`.

nnU-Net's ResEnc M planner is run on the fingerprint of the Vesuvius surface-detection data: 786 volumes with a
median shape of 320×314×314 and a spacing of 1. The planner needs no voxels, only one image to choose its reader.
"""

import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from nnunetv2.experiment_planning.experiment_planners.residual_unets.residual_encoder_unet_planners import (
    nnUNetPlannerResEncM,
)

from nnunet_topo.datasets.raw import write_raw_dataset
from nnunet_topo.datasets.synthetic import SHEET_LABELS
from nnunet_topo.experiment import load_experiment
from nnunet_topo.files import write_json
from nnunet_topo.planning.rewriter import write_plans
from nnunet_topo.workspace import Workspace

DATASET, VOLUMES, MEDIAN_SHAPE = "Dataset100_VesuviusSurface", 786, [320, 314, 314]
BASELINE = "nnUNetResEncUNetMPlans"
HERE = Path(__file__).resolve().parent


def regenerate(out: Path) -> None:
    with tempfile.TemporaryDirectory() as root:
        space = Workspace(Path(root))
        os.environ.update(space.variables, nnUNet_n_proc_DA="1")
        blank = np.zeros((8, 8, 8), np.uint8)
        write_raw_dataset(space.raw / DATASET, {"blank": (blank, blank)}, {}, SHEET_LABELS, numTraining=VOLUMES)
        folder = space.preprocessed / DATASET
        fingerprint = {
            "spacings": [[1.0, 1.0, 1.0]] * VOLUMES,
            "shapes_after_crop": [MEDIAN_SHAPE] * VOLUMES,
            "median_relative_size_after_cropping": 1.0,
            "foreground_intensity_properties_per_channel": {"0": {}},  # z-score normalisation reads none of them
        }
        write_json(folder / "dataset_fingerprint.json", fingerprint)
        nnUNetPlannerResEncM(DATASET).plan_experiment()
        load = partial(load_experiment, HERE / "dual_head_axis0.yaml")
        write_plans(folder / f"{BASELINE}.json", load, f"{BASELINE}_dual_head", ["3d_fullres"])
        for file in folder.glob(f"{BASELINE}*.json"):
            shutil.copy(file, out)


if __name__ == "__main__":
    regenerate(Path(sys.argv[1]) if len(sys.argv) > 1 else HERE)
