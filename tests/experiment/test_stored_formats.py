"""What earlier releases stored still opens. The files here are never regenerated."""

import hashlib
from pathlib import Path

import torch
from nnunetv2.utilities.get_network_from_plans import get_network_from_plans

from nnunet_topo.experiment import storage
from nnunet_topo.files import read_json
from nnunet_topo.repair.recipe import read_recipe
from nnunet_topo.user_yaml import read_yaml

FORMAT_1 = read_json(Path(__file__).with_name("format_1.json"))


def holds(new, old):
    return all(holds(new[key], value) for key, value in old.items()) if isinstance(old, dict) else new == old


def test_a_format_1_experiment_opens_whole():
    experiment = storage.from_configuration(FORMAT_1, "format_1.json")
    assert holds(storage.to_stored(experiment), FORMAT_1[storage.KEY])
    assert list(experiment.loss.terms()) == list(FORMAT_1[storage.KEY]["loss"])
    assert (experiment.refinement.passes, experiment.training.optimiser) == (1, "sgd")


def test_dual_head_checkpoints_keep_their_keys_and_shapes():
    with torch.device("meta"):
        network = get_network_from_plans(*FORMAT_1["architecture"].values(), 1, 2, allow_init=False)
    layout = sorted((key, tuple(weight.shape)) for key, weight in network.state_dict().items())
    assert hashlib.sha256(repr(layout).encode()).hexdigest()[:16] == "b7ee59342799e4bb"


def test_a_format_1_recipe_opens_whole():
    path = Path(__file__).with_name("recipe_format_1.yaml")
    assert read_recipe(path).model_dump(exclude_none=True) == read_yaml(path)
