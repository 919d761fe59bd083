import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")

# Tests run side by side, so each process keeps to one thread and one core. nnU-Net reads these on import.
os.environ.update(OMP_NUM_THREADS="1", OMP_WAIT_POLICY="passive", nnUNet_def_n_proc="1")
if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    cores = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, {cores[int(worker.removeprefix("gw")) % len(cores)]})


@pytest.fixture(scope="session")
def shared():
    """Reference material that cannot be redistributed, in a folder beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the reference material in ../shared")
    return folder


@pytest.fixture(scope="session")
def prepared_datasets(tmp_path_factory):
    """One folder for all workers of a run."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if worker else base) / "prepared"


@pytest.fixture(scope="session")
def vgg19_file(tmp_path_factory):
    """The convolutions of torchvision's VGG19, with random weights."""
    import torch
    from torchvision.models import vgg

    torch.manual_seed(0)
    features = vgg.make_layers(vgg.cfgs["E"])
    for module in features:
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
    path = tmp_path_factory.mktemp("vgg") / "vgg19.pth"
    torch.save(features.state_dict(prefix="features."), path)
    return path


@pytest.fixture(scope="session")
def small_vgg(vgg19_file):
    """Options that keep the perceptual term cheap and offline."""
    return {"file": str(vgg19_file), "layers": ["conv1_1"]}


@pytest.fixture
def lab(tmp_path, prepared_datasets, monkeypatch):
    from tests.lab import Lab

    return Lab(tmp_path, prepared_datasets, monkeypatch)
