"""Applying an experiment to plans."""

from collections.abc import Callable, Sequence
from pathlib import Path

from nnunet_topo.errors import InputError
from nnunet_topo.experiment import Experiment, storage
from nnunet_topo.experiment.loading import Rules
from nnunet_topo.files import read_json, write_json
from nnunet_topo.planning.architecture import activations, fitted_patch, rewritten_architecture
from nnunet_topo.planning.auto import REASONS_KEY, Auto
from nnunet_topo.planning.dataset import Json, Preprocessed, configuration_of
from nnunet_topo.planning.fingerprint import fingerprint, measurable

Load = Callable[[Rules], Experiment]
"""An experiment but for the rules of `auto`, which each configuration answers for itself."""


def rewritten_configuration(data: Preprocessed, load: Load) -> Json:
    """The configuration with the experiment's network, patch and batch, and the experiment itself."""
    auto = Auto(data)
    experiment = load(auto)
    source, training = data.configuration, experiment.training
    if training.patch_size and len(training.patch_size) != len(source["patch_size"]):
        raise InputError(
            f"training.patch_size {training.patch_size} does not fit {data.name}, "
            f"which needs {len(source['patch_size'])} numbers. Change it, or choose another configuration."
        )
    outputs = data.labels.num_segmentation_heads
    structures = outputs if data.labels.has_regions else outputs - 1
    planned = source["architecture"]
    architecture = rewritten_architecture(planned, experiment.network, _thin_axis(data, experiment), structures)
    patch = source["patch_size"]
    if training.patch_size:
        patch = fitted_patch(training.patch_size, architecture, outputs, budget=None)
    elif architecture != planned:
        patch = fitted_patch(patch, architecture, outputs, budget=activations(planned, patch, outputs))
    return {
        **source,
        "architecture": architecture,
        "patch_size": patch,
        "batch_size": training.batch_size or source["batch_size"],
        storage.KEY: storage.to_stored(experiment),
        REASONS_KEY: auto.reasons,
    }


def _thin_axis(data: Preprocessed, experiment: Experiment) -> int | None:
    network = experiment.network
    if network.architecture != "dual_head" or len(data.configuration["patch_size"]) == 2 or network.thin_axis == "none":
        return None
    if network.thin_axis != "auto":
        return network.thin_axis
    return fingerprint(measurable(data)).thin_axis


def rewritten_plans(
    source: Json, dataset_json: Json, load: Load, name: str, configurations: Sequence[str] = ()
) -> Json:
    """New plans that hold `configurations`, or all that the experiment fits, and the other stages of their cascades."""
    patch = load(dict).training.patch_size
    chosen = list(configurations) or [
        each
        for each in source["configurations"]
        if not patch or len(patch) == len(configuration_of(source, each)["patch_size"])
    ]
    if not chosen:
        raise InputError(f"training.patch_size {patch} fits no configuration of {source['plans_name']}. Change it.")
    for each in chosen:  # grows as cascades are found
        configuration = configuration_of(source, each)
        following = configuration.get("next_stage") or []
        linked = [configuration.get("previous_stage"), *([following] if isinstance(following, str) else following)]
        chosen += [stage for stage in linked if stage and stage not in chosen]
    return {
        **source,
        "plans_name": name,
        "configurations": {
            each: rewritten_configuration(Preprocessed(source, each, dataset_json), load) for each in chosen
        },
    }


def write_plans(source_path: Path, load: Load, name: str, configurations: Sequence[str] = ()) -> Json:
    """Write plans `name` beside the source and return what was rewritten. Nothing that is there changes."""
    if "__" in name or name.endswith("_") or name.startswith(("_", ".")) or Path(name).name != name or not name:
        raise InputError(
            f"'{name}' cannot name plans: nnU-Net joins it into folder names with '__', so it may hold no '__' or '/' "
            "and must start and end with a letter or digit. Choose another with --name."
        )
    path = source_path.with_name(f"{name}.json")
    if path.exists() and path.samefile(source_path):
        raise InputError(f"{path} is the source, which is never changed. Choose another name with --name.")
    dataset_json = read_json(source_path.with_name("dataset.json"))
    source = read_json(source_path)
    plans = rewritten_plans(source, dataset_json, load, name, configurations)
    existing = read_json(path) if path.exists() else plans
    kept = existing.get("configurations") if isinstance(existing, dict) else None
    if (
        not kept
        or {**existing, "configurations": None} != {**plans, "configurations": None}
        or not all(map(storage.is_resolved, kept.values()))
        or not kept.keys() <= source["configurations"].keys()
        or any(
            storage.from_configuration(each, str(path)) != load(Auto(Preprocessed(source, key, dataset_json)))
            for key, each in kept.items()
        )
        or any(_differ(kept.get(key, each), each) for key, each in plans["configurations"].items())
    ):
        raise InputError(
            f"{path} already holds a different experiment or other plans, and runs may depend on it. "
            "Choose another name with --name, or delete the file."
        )
    write_json(path, {**plans, "configurations": {**plans["configurations"], **kept}})
    return plans


def _differ(one: Json, other: Json) -> bool:
    aside = {storage.KEY: None, REASONS_KEY: None}
    return one | aside != other | aside
