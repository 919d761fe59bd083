"""Trainers that switch one thing on."""

from typing import ClassVar

from nnunet_topo.experiment.schedule import Weight
from nnunet_topo.training.trainer import nnUNetTrainerTopo


class nnUNetTrainerTopoAntiBifurcation(nnUNetTrainerTopo):
    """Adds `bifurcation` once the network draws sheets; before that it has nothing to measure."""

    required_terms: ClassVar[dict[str, Weight]] = {"bifurcation": {0.3: 0.0, 0.5: 0.1}}
