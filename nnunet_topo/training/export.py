"""Turning a run into a model folder that nnU-Net loads without this package."""

import shutil
from pathlib import Path

import torch

from nnunet_topo.errors import InputError
from nnunet_topo.experiment import storage
from nnunet_topo.files import folder_written_aside, read_json
from nnunet_topo.planning.dataset import configuration_of


def export_run(run: Path, out: Path) -> list[Path]:
    """Copy each fold's final and best checkpoint under the name of the stock trainer. Return those written."""
    checkpoints = [path for name in ("final", "best") for path in sorted(run.glob(f"fold_*/checkpoint_{name}.pth"))]
    if not checkpoints or not (run / "plans.json").is_file():
        raise InputError(f"{run} is not a trained run: it needs plans.json and a fold with a final or best checkpoint.")
    plans = read_json(run / "plans.json")
    with folder_written_aside(out) as aside:
        for path in checkpoints:
            checkpoint = torch.load(path, map_location="cpu", weights_only=False)
            configuration = configuration_of(plans, checkpoint["init_args"]["configuration"])
            if configuration["architecture"]["network_class_name"].startswith("nnunet_topo."):
                raise InputError(
                    f"{run} cannot be exported: its network is the dual head, which nnU-Net does not have."
                )
            if storage.from_configuration(configuration, str(run)).refinement.passes > 1:
                raise InputError(f"{run} cannot be exported: it refines in several passes, which nnU-Net cannot run.")
            (aside / path.parent.name).mkdir(exist_ok=True)
            torch.save(checkpoint | {"trainer_name": "nnUNetTrainer"}, aside / path.relative_to(run))

        for name in ("plans.json", "dataset.json", "dataset_fingerprint.json"):
            shutil.copy(run / name, aside)
    return [out / path.relative_to(run) for path in checkpoints]
