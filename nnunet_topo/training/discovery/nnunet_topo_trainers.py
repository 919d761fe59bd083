"""The file that nnU-Net searches for trainers. Classes defined here would not pickle, so it only imports them."""

from nnunet_topo.training.trainer import nnUNetTrainerTopo
from nnunet_topo.training.variants import (
    nnUNetTrainerTopoAntiBifurcation,
    nnUNetTrainerTopoPerceptual,
    nnUNetTrainerTopoRefine,
)

__all__ = [
    "nnUNetTrainerTopo",
    "nnUNetTrainerTopoAntiBifurcation",
    "nnUNetTrainerTopoPerceptual",
    "nnUNetTrainerTopoRefine",
]
