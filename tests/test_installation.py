"""What `pip install` gives: a wheel whose trainers nnU-Net finds with no set-up."""

import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest
from hatchling.builders.wheel import WheelBuilder

from tests.lab import TRAINERS

ROOT = Path(__file__).resolve().parents[1]


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """The Python and the site-packages of a new environment that holds our wheel and borrows the dependencies."""
    folder = tmp_path_factory.mktemp("environment")
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    with zipfile.ZipFile(next(WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"]))) as wheel:
        wheel.extractall(site)
    (site / "zz_dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin/python", site


def python(program, script, folder, **variables):
    inherited = {key: value for key, value in os.environ.items() if key not in ("nnUNet_extTrainer", "PYTHONPATH")}
    result = subprocess.run(
        [program, "-c", script], cwd=folder, env=inherited | variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()[-1]


TRAIN_AND_LOAD = f"""
import inspect, torch
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor
from nnunetv2.run.run_training import get_trainer_from_args
cpu = torch.device("cpu")
for name in {TRAINERS}:
    trainer = get_trainer_from_args("1", "3d_fullres", 0, name, "quick", device=cpu)
    trainer.run_training()
    nnUNetPredictor(device=cpu).initialize_from_trained_model_folder(trainer.output_folder_base, [0])
print(inspect.getfile(type(trainer)))
"""


def test_the_wheel_s_trainers_are_found_for_training_and_predicting(environment, lab, small_vgg):
    program, site = environment
    lab.use("sheets").plan(training={"epochs": 1}, loss={"perceptual": small_vgg})
    assert Path(python(program, TRAIN_AND_LOAD, lab.root)).is_relative_to(site)


def test_discovery_keeps_the_user_s_folders_and_appends_once(environment, tmp_path):
    program, site = environment
    show = "import os; print(os.environ['nnUNet_extTrainer'])"
    in_child = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {show!r}])"
    entries = python(program, in_child, tmp_path, nnUNet_extTrainer="/mine").split(os.pathsep)
    assert entries == ["/mine", str(site / "nnunet_topo/training/discovery")]


def test_compiled_code_is_cached_when_the_install_is_read_only(environment, tmp_path):
    program, site = environment
    # A file in the way stands for a read-only folder, which root could write to anyway.
    folder = site / "nnunet_topo/topology/__pycache__"
    if folder.is_dir():
        folder.rename(folder.with_name("moved"))
    folder.touch()
    script = (
        "import numpy; from nnunet_topo.topology.runs import numbered;"
        "numbered(numpy.zeros(3, 'i4')); print(sum(numbered.stats.cache_hits.values()))"
    )
    assert [python(program, script, tmp_path, XDG_CACHE_HOME=str(tmp_path)) for _ in range(2)] == ["0", "1"]
    assert python(program, script, tmp_path, XDG_CACHE_HOME=str(folder)) == "0"  # nowhere to write


def test_help_imports_nothing_heavy(tmp_path):
    script = "import sys, nnunet_topo.commands.main; print(sorted({'numpy', 'torch', 'pydantic'} & set(sys.modules)))"
    assert python(sys.executable, script, tmp_path) == "[]"
