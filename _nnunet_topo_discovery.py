"""Tell nnU-Net where the trainers are. Runs at every start of Python, so it imports only `os`."""

import os

_folder = os.path.join(os.path.dirname(os.path.abspath(__file__)), "nnunet_topo", "training", "discovery")
_entries = [entry for entry in os.environ.get("nnUNet_extTrainer", "").split(os.pathsep) if entry]  # noqa: SIM112
if _folder not in _entries:
    os.environ["nnUNet_extTrainer"] = os.pathsep.join([*_entries, _folder])  # noqa: SIM112
