import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")

# Tests run side by side, so each process keeps to one thread and one core. nnU-Net reads these on import.
os.environ.update(OMP_NUM_THREADS="1", nnUNet_def_n_proc="1")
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
    return tmp_path_factory.mktemp("prepared")


@pytest.fixture
def lab(tmp_path, prepared_datasets, monkeypatch):
    from tests.lab import Lab

    return Lab(tmp_path, prepared_datasets, monkeypatch)
