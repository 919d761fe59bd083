"""Predicting the signed distance field with a trained dual-head model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from nnunetv2.inference.predict_from_raw_data import nnUNetPredictor

from nnunet_topo.errors import InputError
from nnunet_topo.networks.dual_head import DualHeadUNet


def predict_distance(
    run: str | Path,
    images: str | Path | Sequence[str | Path],
    *,
    folds: Sequence[int | str] | None = None,
    checkpoint: str = "checkpoint_final.pth",
    previous_stage: str | Path | None = None,
    device: str | None = None,
) -> np.ndarray:
    """The distance head's output for one case, on the grid of its files, averaged over folds and mirrorings.

    Args:
        run: A `TRAINER__PLANS__CONFIGURATION` folder.
        images: The case's file, or one for each channel.
        folds: By default, all that are finished.
        previous_stage: For the second stage of a cascade, the first stage's predicted mask.

    Returns:
        (structures, z, y, x), where z has length 1 for a 2D image. -1 is 4 or more preprocessed voxels inside a
        structure, 0 its boundary, and 1 is 10 or more outside it.
    """
    if not (Path(run) / "plans.json").is_file():
        raise InputError(f"{run} is not a trained run: it has no plans.json.")
    predictor = nnUNetPredictor(
        device=torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu")), allow_tqdm=False
    )
    predictor.initialize_from_trained_model_folder(str(run), folds, checkpoint)
    predictor.network = getattr(predictor.network, "_orig_mod", predictor.network)  # hooks and compiling do not mix
    network = next((module for module in predictor.network.modules() if isinstance(module, DualHeadUNet)), None)
    if network is None:
        raise InputError(f"{run} has no distance head. Train with the experiment dual_head.")
    plans, configuration = predictor.plans_manager, predictor.configuration_manager
    if (previous_stage is None) != (configuration.previous_stage_name is None):
        raise InputError("Give previous_stage for the second stage of a cascade, and only for that.")
    files = [str(file) for file in ([images] if isinstance(images, str | Path) else images)]
    data, previous, properties = configuration.preprocessor_class(verbose=False).run_case(
        files, previous_stage and str(previous_stage), plans, configuration, predictor.dataset_json
    )
    if previous_stage:
        data = np.vstack([data, *(previous == value for value in predictor.label_manager.foreground_labels)])

    # The sliding window expects a channel for each logit, so the background's place is filled and dropped again.
    structures = network.distance_channels
    spare = predictor.label_manager.num_segmentation_heads - structures
    last: dict[str, torch.Tensor] = {}  # with refinement, the last pass's features
    network.mask_head.register_forward_pre_hook(lambda _, features: last.update(features=features[0]))
    predictor.network.register_forward_hook(
        lambda _, __, logits: torch.cat([logits[:, :spare], network.distance_head(last["features"].float())], 1)
    )
    field = predictor.predict_logits_from_preprocessed_data(torch.from_numpy(data))[spare:].float().numpy()

    spacing = [properties["spacing"][axis] for axis in plans.transpose_forward]
    current_spacing = [spacing[0], *configuration.spacing][-3:]
    shape = properties["shape_after_cropping_and_before_resampling"]
    whole = np.ones((structures, *properties["shape_before_cropping"]), np.float32)
    box = (slice(None), *(slice(*ends) for ends in properties["bbox_used_for_cropping"]))
    whole[box] = np.clip(configuration.resampling_fn_probabilities(field, shape, current_spacing, spacing), -1, 1)
    return whole.transpose(0, *(axis + 1 for axis in plans.transpose_backward))
