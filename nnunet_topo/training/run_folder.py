"""Guarding a `TRAINER__PLANS__CONFIGURATION` folder: one experiment for all its folds, and no fold lost."""

import shutil
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from nnunet_topo.errors import InputError
from nnunet_topo.experiment import Experiment, parse_experiment, storage
from nnunet_topo.experiment.loading import Rules
from nnunet_topo.experiment.schedule import Weight
from nnunet_topo.files import read_json
from nnunet_topo.planning.dataset import Json, Preprocessed, configuration_of
from nnunet_topo.planning.rewriter import rewritten_configuration
from nnunet_topo.training.network import REGIONS_KEY
from nnunet_topo.workspace import nnunet_folder

_SOURCE = "topo_source"  # the configuration as it came, before the trainer filled in what it left unsaid


@dataclass(frozen=True)
class Switch:
    """What a trainer switches on, with the value that it gets if the experiment gives none."""

    term: str | None = None
    weight: Weight = 0.0
    passes: int | None = None

    def applied(self, experiment: Experiment, trainer: str) -> Experiment:
        content = storage.to_stored(experiment)
        del content["format"]
        if self.term:
            content["loss"].setdefault(self.term, {}).setdefault("weight", self.weight)
        if self.passes:
            content["refinement"].setdefault("passes", self.passes)
        experiment = parse_experiment({**content, "extends": None}, trainer)
        is_term_off = self.term and self.term not in experiment.loss.terms()
        if is_term_off or (self.passes and experiment.refinement.passes == 1):
            key = f"loss.{self.term}" if is_term_off else "refinement.passes"
            raise InputError(
                f"The experiment switches off {key}, which {trainer} exists to switch on. "
                "Remove that setting, or train with nnUNetTrainerTopo."
            )
        return experiment


def plans_for_run(data: Preprocessed, trainer: str, switch: Switch) -> Json:
    """The plans with the experiment of this configuration resolved. A run that has checkpoints keeps its own."""
    plans = data.plans
    run = nnunet_folder("nnUNet_results") / plans["dataset_name"] / f"{trainer}__{plans['plans_name']}__{data.name}"
    if any(run.glob("fold_*/checkpoint_*.pth")) and (run / "plans.json").is_file():
        configuration = _continued(data.configuration, configuration_of(read_json(run / "plans.json"), data.name), run)
    else:
        source = f"{plans['plans_name']}.json: {data.name}"

        def load(rules: Rules) -> Experiment:
            return switch.applied(storage.from_configuration(data.configuration, source, rules), trainer)

        if storage.is_resolved(data.configuration):
            experiment = load(dict)
            _check_network(data.configuration, experiment, source)
            configuration = {**data.configuration, storage.KEY: storage.to_stored(experiment)}
        else:
            configuration = rewritten_configuration(data, load)
        configuration |= {_SOURCE: data.configuration, REGIONS_KEY: data.labels.has_regions}
    return {**plans, "configurations": {**plans["configurations"], data.name: configuration}}


def _check_network(configuration: Json, experiment: Experiment, source: str) -> None:
    """`plan` has already built the network, so an edit of the stored `network` section would pass unheeded."""
    built, wanted = configuration["architecture"], experiment.network
    is_dual_head = "distance_channels" in built["arch_kwargs"]
    if wanted.widths not in (None, built["arch_kwargs"].get("features_per_stage")) or (
        wanted.architecture != "planned" and is_dual_head != (wanted.architecture == "dual_head")
    ):
        raise InputError(
            f"{source}: {storage.KEY}.network disagrees with architecture. "
            "Change the experiment file instead, and run nnunet-topo plan again."
        )


def _continued(incoming: Json, stored: Json, run: Path) -> Json:
    """The stored configuration, if `incoming` still asks for it. The batch size may change, to fit another GPU."""
    # The run's own plans.json is a valid source too: users copy it back after losing the original.
    source = stored if _SOURCE in incoming else stored.get(_SOURCE, stored)
    free = {"batch_size", _SOURCE} | (set() if storage.KEY in incoming else {storage.KEY})
    changed = sorted(key for key in (incoming.keys() | source.keys()) - free if incoming.get(key) != source.get(key))
    if changed:
        raise InputError(
            f"{run} holds checkpoints that were trained with another {' and '.join(changed)} than the plans now give. "
            "Restore the plans, write the new experiment under another name (nnunet-topo plan --name), "
            "or move that folder away."
        )
    return (
        stored if incoming["batch_size"] == source["batch_size"] else {**stored, "batch_size": incoming["batch_size"]}
    )


def set_earlier_run_aside(fold: Path, current_log: Path) -> Path | None:
    """Move a fold that has checkpoints into `earlier_runs/N`, which is a model folder of its own."""
    if not any(fold.glob("checkpoint_*.pth")):
        return None
    run = fold.parent
    kept = next(path for n in count(1) if not (path := run / "earlier_runs" / str(n)).exists())
    kept.mkdir(parents=True)
    for file in run.glob("*.json"):
        shutil.copy2(file, kept)
    fold.rename(kept / fold.name)
    fold.mkdir(exist_ok=True)  # another rank may have made it
    (kept / fold.name / current_log.name).rename(current_log)
    return kept
