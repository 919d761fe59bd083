"""What the final validation writes beside nnU-Net's `summary.json`."""

from pathlib import Path

import torch
from acvl_utils.cropping_and_padding.bounding_boxes import crop_and_pad_nd
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer

from nnunet_topo.datasets.cases import Pair
from nnunet_topo.datasets.label_scheme import scheme_from
from nnunet_topo.evaluation.case import Settings
from nnunet_topo.evaluation.summary import evaluate
from nnunet_topo.files import write_json
from nnunet_topo.losses.batch import Batch, Convention
from nnunet_topo.losses.regression import signed_distance
from nnunet_topo.metrics.overlap import Scores
from nnunet_topo.report.plots import plot_distance


def write_metrics(trainer: nnUNetTrainer, cases: list[str], workers: int) -> Scores:
    """Score the fold's validation predictions into `topo_summary.json`, and return the mean over classes."""
    folder, base = Path(trainer.output_folder) / "validation", Path(trainer.preprocessed_dataset_folder_base)
    ending = trainer.dataset_json["file_ending"]
    pairs = [Pair(case, folder / (case + ending), base / "gt_segmentations" / (case + ending)) for case in cases]
    scheme = scheme_from(trainer.dataset_json, base / "dataset.json")
    summary = evaluate(pairs, scheme, Settings(), workers=workers).as_json()
    write_json(folder / "topo_summary.json", summary)
    return summary["foreground_mean"]


@torch.no_grad()
def draw_distance(trainer: nnUNetTrainer, case: str, convention: Convention) -> None:
    """Draw the first structure's predicted and true distance on the central patch of a validation case."""
    cases = trainer.dataset_class(
        trainer.preprocessed_dataset_folder, [case], trainer.folder_with_segs_from_previous_stage
    )
    image, label, previous, _ = cases.load_case(case)
    patch = trainer.configuration_manager.patch_size
    box = [[(n - side) // 2, (n - side) // 2 + side] for n, side in zip(image.shape[1:], [1, *patch][-3:])]

    def central(volume: object, fill: int) -> torch.Tensor:
        return torch.from_numpy(crop_and_pad_nd(volume, box, fill)).reshape(-1, *patch)

    labels = torch.cat([central(volume, 0).short() for volume in (label, previous) if volume is not None])
    sample = trainer.get_validation_transforms(
        [[1.0] * len(patch)],
        is_cascaded=trainer.is_cascaded,
        foreground_labels=trainer.label_manager.foreground_labels,
        regions=trainer.label_manager.foreground_regions if convention.regions else None,
        ignore_label=convention.ignore_label,
    )(image=central(image, 0).float(), segmentation=labels)
    # Not through DDP, whose forward pass would wait for the other ranks.
    network = trainer.network.module if trainer.is_ddp else trainer.network
    output = network(sample["image"][None].to(trainer.device))
    logits = output.logits.cpu()
    true = signed_distance(
        Batch(logits, *convention.encode(sample["segmentation"][0][None], logits.shape[1]), convention)
    )
    predicted = output.distance[0, 0].float().cpu()
    # In a folder of its own, since in validation/ a PNG would pass for a predicted case.
    path = Path(trainer.output_folder) / "validation" / "distance" / f"{case}.png"
    plot_distance(sample["image"][0].numpy(), true[0, 0].numpy(), predicted.numpy(), case, path)
