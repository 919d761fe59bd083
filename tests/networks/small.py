"""Small networks, built from an experiment as the trainer builds them."""

import torch
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans

from nnunet_topo.datasets.synthetic import scroll_sheets
from nnunet_topo.experiment.record import Network
from nnunet_topo.networks.refinement import Refinement
from nnunet_topo.planning.architecture import rewritten_architecture


def small_network(architecture="dual_head", widths=(4, 8, 8), ndim=3, passes=1):
    planned = {
        "network_class_name": "dynamic_network_architectures.architectures.unet.PlainConvUNet",
        "arch_kwargs": {
            "conv_op": f"torch.nn.Conv{ndim}d",
            "kernel_sizes": [[3] * ndim],
            "strides": [[1] * ndim],
            "n_conv_per_stage": [2],
            "n_conv_per_stage_decoder": [2],
            "conv_bias": True,
            "norm_op": f"torch.nn.InstanceNorm{ndim}d",
            "norm_op_kwargs": {"affine": True},
            "nonlin": "torch.nn.LeakyReLU",
            "nonlin_kwargs": {"inplace": True},
        },
    }
    built = rewritten_architecture(
        planned, Network(architecture=architecture, widths=widths), 0 if ndim == 3 else None, 1
    )
    torch.manual_seed(0)
    imports = ["conv_op", "norm_op", "nonlin"]
    network = get_network_from_plans(
        built["network_class_name"], built["arch_kwargs"], imports, 1 + (passes > 1), 2, deep_supervision=True
    )
    return Refinement(network, 1, False, passes) if passes > 1 else network


def sheet_batch(seeds, shape=(16, 16, 16)):
    images, labels = (
        torch.stack([torch.tensor(x) for x in each])[:, None] for each in zip(*(scroll_sheets(shape, s) for s in seeds))
    )
    return (images - 110.0) / 50, labels
