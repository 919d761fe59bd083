"""Access to what nnU-Net's planning and preprocessing left on disk."""

from pathlib import Path
from typing import Any

import numpy as np
from nnunetv2.training.dataloading.nnunet_dataset import infer_dataset_class
from nnunetv2.utilities.plans_handling.plans_handler import PlansManager

from nnunet_topo.errors import InputError
from nnunet_topo.files import read_json
from nnunet_topo.workspace import nnunet_folder

Json = dict[str, Any]


def find_plans(dataset: str, name: str) -> Path:
    """The plans file `name` of a dataset that is given by its number or its folder's name."""
    root = nnunet_folder("nnUNet_preprocessed")
    folders = sorted(root.glob(f"Dataset{int(dataset):03d}_*")) if dataset.isdigit() else [root / Path(dataset).name]
    folders = [folder for folder in folders if folder.is_dir()]
    if not folders:
        raise InputError(f"Dataset {dataset} is not in {root}. Run nnUNetv2_plan_and_preprocess on it first.")
    if len(folders) > 1:
        raise InputError(f"Several datasets have that number: {', '.join(f.name for f in folders)}. Give the name.")
    path = folders[0] / f"{name.removesuffix('.json')}.json"
    if not path.is_file():
        found = [file.stem for file in sorted(folders[0].glob("*.json")) if "configurations" in read_json(file)]
        raise InputError(f"{path} does not exist. Name one of these plans with --from: {', '.join(found)}.")
    return path


def configuration_of(plans: Json, name: str) -> Json:
    """A copy of a configuration with all that it inherits filled in."""
    if name not in plans["configurations"]:
        raise InputError(
            f"{plans['plans_name']} has no configuration '{name}'. Choose from: {', '.join(plans['configurations'])}."
        )
    configuration = dict(PlansManager(plans).get_configuration(name).configuration)
    configuration.pop("inherits_from", None)
    return configuration


class Preprocessed:
    """One configuration of a dataset."""

    def __init__(self, plans: Json, configuration: str, dataset_json: Json) -> None:
        self.plans = plans
        self.name = configuration
        self.dataset_json = dataset_json
        self.configuration = configuration_of(plans, configuration)
        self.manager = PlansManager(plans)
        self.labels = self.manager.get_label_manager(dataset_json)

    @property
    def folder(self) -> Path:
        return nnunet_folder("nnUNet_preprocessed") / self.plans["dataset_name"] / self.configuration["data_identifier"]

    @property
    def cache(self) -> Path:
        """Preprocessing again deletes this folder, so what it holds cannot go stale."""
        return self.folder / "topo"

    @property
    def is_on_disk(self) -> bool:
        return any(self.folder.glob("*.pkl"))

    def cases(self) -> Any:
        """nnU-Net's dataset object."""
        if not self.is_on_disk:
            raise InputError(
                f"{self.folder} holds no preprocessed cases, so the labels cannot be measured. "
                f"Run nnUNetv2_preprocess with -c {self.name}, or choose another configuration with -c."
            )
        return infer_dataset_class(str(self.folder))(str(self.folder))

    def label_before_resampling(self, case: str, properties: Json) -> np.ndarray:
        """The label as drawn, but transposed and cropped like the preprocessed one."""
        path = self.folder.parent / "gt_segmentations" / (case + self.dataset_json["file_ending"])
        label = self.manager.image_reader_writer_class().read_seg(str(path))[0][0]
        box = tuple(slice(*ends) for ends in properties["bbox_used_for_cropping"])
        return label.transpose(self.manager.transpose_forward)[box].astype(np.int16)


def was_resampled(segmentation: Any, properties: Json) -> bool:
    return tuple(segmentation.shape[1:]) != tuple(properties["shape_after_cropping_and_before_resampling"])
