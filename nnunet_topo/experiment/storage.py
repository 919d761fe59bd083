"""The experiment as a plans file holds it, under `topo_experiment` in each configuration."""

from collections.abc import Mapping
from typing import Any

from nnunet_topo.errors import InputError
from nnunet_topo.experiment.loading import Rules, parse_experiment
from nnunet_topo.experiment.record import FORMAT, Experiment

KEY = "topo_experiment"


def to_stored(experiment: Experiment) -> dict[str, Any]:
    """Every setting in full, so that later changes to defaults or to packaged experiments do not reach it."""
    stored = experiment.model_dump(mode="json")
    stored["loss"] = {
        name: {key: value for key, value in stored["loss"][name].items() if key != "weight" or term.has_weight()}
        for name, term in experiment.loss
        if name in experiment.loss.model_fields_set
    }
    stored["refinement"] = experiment.refinement.model_dump(exclude_unset=True)  # a trainer may still set it
    return {"format": FORMAT, **stored}


def is_resolved(configuration: Mapping[str, Any]) -> bool:
    """Whether the configuration already reflects its experiment. A record written by hand has no `format`."""
    return isinstance(configuration.get(KEY), Mapping) and "format" in configuration[KEY]


def from_configuration(configuration: Mapping[str, Any], source: str, rules: Rules = dict) -> Experiment:
    """The experiment of a configuration; `auto` for whatever it leaves unsaid."""
    source = f"{source}: {KEY}"
    if not is_resolved(configuration):
        return parse_experiment(configuration.get(KEY, {}), source, rules)
    stored = dict(configuration[KEY])
    if stored.pop("format") != FORMAT:
        raise InputError(f"{source}: written by a newer nnunet_topo (this one reads format {FORMAT}). Upgrade it.")
    return parse_experiment({**stored, "extends": None}, source)
