"""The experiment record: what to train, and how."""

from nnunet_topo.experiment.loading import load_experiment, packaged_names, parse_experiment, parse_loss
from nnunet_topo.experiment.record import Experiment

__all__ = ["Experiment", "load_experiment", "packaged_names", "parse_experiment", "parse_loss"]
