"""Trainers that switch one thing on."""

from nnunet_topo.training.run_folder import Switch
from nnunet_topo.training.trainer import nnUNetTrainerTopo


class nnUNetTrainerTopoAntiBifurcation(nnUNetTrainerTopo):
    """Adds `bifurcation` once the network draws sheets; before that it has nothing to measure."""

    switch = Switch(term="bifurcation", weight={0.3: 0.0, 0.5: 0.1})


class nnUNetTrainerTopoPerceptual(nnUNetTrainerTopo):
    """Adds `perceptual` once the prediction is more than noise."""

    switch = Switch(term="perceptual", weight={0.1: 0.0, 0.3: 0.1})


class nnUNetTrainerTopoRefine(nnUNetTrainerTopo):
    """Refines in three passes."""

    switch = Switch(passes=3)
