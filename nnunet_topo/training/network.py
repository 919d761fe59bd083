"""Building the network of an experiment. Training and prediction both come through here."""

import os

import torch
from nnunetv2.training.nnUNetTrainer.nnUNetTrainer import nnUNetTrainer
from nnunetv2.utilities.plans_handling.plans_handler import ConfigurationManager, PlansManager
from torch import nn

from nnunet_topo.errors import InputError
from nnunet_topo.experiment import storage
from nnunet_topo.networks import cpu
from nnunet_topo.networks.refinement import Refinement

PASSES_VARIABLE = "nnUNet_topo_passes"
REGIONS_KEY = "topo_regions"  # the predictor builds the network without dataset.json, so the run's plans say it


def build_network(
    plans_manager: PlansManager,
    configuration_manager: ConfigurationManager,
    num_input_channels: int,
    num_output_channels: int,
    enable_deep_supervision: bool = True,
) -> nn.Module:
    configuration = configuration_manager.configuration
    experiment = storage.from_configuration(configuration, "plans")
    regions = configuration.get(REGIONS_KEY, False)
    feedback = num_output_channels - (not regions) if experiment.refinement.passes > 1 else 0
    network = nnUNetTrainer.build_network_architecture(
        plans_manager,
        configuration_manager,
        num_input_channels + feedback,
        num_output_channels,
        enable_deep_supervision,
    )
    # The predictor does not say which device it will use, so a machine with a GPU is left alone.
    if experiment.training.precision == "auto" and not torch.accelerator.is_available() and cpu.has_fast_convolutions():
        cpu.accelerate(network, bf16=cpu.has_bf16())
    if not feedback:
        return network
    passes = os.environ.get(PASSES_VARIABLE) or str(experiment.refinement.passes)
    if not passes.isdecimal() or int(passes) < 1:
        raise InputError(f"{PASSES_VARIABLE} must be a whole number from 1, not {passes!r}.")
    return Refinement(network, feedback, regions, int(passes))
