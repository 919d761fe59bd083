"""Measurements behind the figures in docs/benchmarks.md. Run each as `python -m benchmarks.NAME`."""

import os

os.environ["nnUNet_def_n_proc"] = "1"  # nnU-Net reads this on import  # noqa: SIM112
