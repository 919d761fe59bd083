"""From a name, a YAML file or a mapping to a validated experiment."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from nnunet_topo.errors import InputError
from nnunet_topo.experiment.record import Experiment, Loss
from nnunet_topo.user_yaml import read_yaml, suggestion, unknown_key, validated

_PACKAGED = Path(__file__).parent / "packaged"


def packaged_names() -> list[str]:
    return sorted(path.stem for path in _PACKAGED.glob("*.yaml"))


Rules = Callable[[], Mapping[str, Any]]
"""Gives the keys that a dataset's labels change in the packaged `auto`. Called only if an experiment reaches that."""


def load_experiment(name_or_path: str | Path, rules: Rules = dict) -> Experiment:
    """Load a packaged experiment or a YAML file. A file extends `auto` unless it names another."""
    path = _locate(str(name_or_path), Path(), "experiment")
    return validated(Experiment, _from_file(path, (), rules), str(path))


def parse_experiment(content: Any, source: str, rules: Rules = dict) -> Experiment:
    """Validate what a YAML file would hold. `source` names it in messages."""
    return validated(Experiment, _inherited(content, source, Path(), (), rules), source)


def parse_loss(terms: Mapping[str, Any]) -> Loss:
    """Validate a `loss` section alone; terms that it leaves out are off."""
    return validated(Loss, _merged_terms({}, terms, "loss"), "loss")


def _locate(name: str, folder: Path, source: str) -> Path:
    if name in packaged_names():
        return _PACKAGED / f"{name}.yaml"
    path = folder / Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"{source}: '{name}' is neither a file nor packaged. {suggestion(name, packaged_names())}")
    return path


def _from_file(path: Path, chain: tuple[Path, ...], rules: Rules) -> dict[str, Any]:
    if path == _PACKAGED / "auto.yaml" and (changes := rules()):
        return _inherited(changes, "the rules of auto", path.parent, chain, dict)
    return _inherited(read_yaml(path), str(path), path.parent, (*chain, path.resolve()), rules)


def _inherited(content: Any, source: str, folder: Path, chain: tuple[Path, ...], rules: Rules) -> dict[str, Any]:
    """Merge `content` over everything it extends. `chain` holds the files already on the way."""
    if not isinstance(content, Mapping):
        raise InputError(f"{source}: expected keys such as `loss:` and `training:`, each followed by a colon.")
    own = dict(content)
    parent = own.pop("extends", "auto")
    merged: dict[str, Any] = {}
    if parent is not None:
        path = _locate(str(parent), folder, f"{source}: extends")
        if path.resolve() in chain:
            raise InputError(f"{source}: extends: '{parent}' leads back here. Extend a packaged experiment instead.")
        merged = _from_file(path, chain, rules)
    for name, section in own.items():
        if name not in Experiment.model_fields:
            raise InputError(f"{source}: {name}: unknown key. {unknown_key(Experiment, (name,), ['extends'])}")
        if not isinstance(section, Mapping | None):
            raise InputError(f"{source}: {name}: expected indented `key: value` lines here, not {section!r}.")
        if name == "loss":
            merged[name] = _merged_terms(merged.get(name, {}), section or {}, f"{source}: loss")
            if isinstance(file := merged[name].get("perceptual", {}).get("file"), str):
                merged[name]["perceptual"]["file"] = str((folder / Path(file).expanduser()).absolute())
        else:
            merged[name] = {**merged.get(name, {}), **(section or {})}
    validated(Experiment, merged, source)  # here, so that a mistake is blamed on the file that holds it
    return merged


def _merged_terms(inherited: dict[str, Any], terms: Mapping[str, Any], source: str) -> dict[str, Any]:
    merged = dict(inherited)
    for name, term in terms.items():
        has_options = isinstance(term, Mapping) and any(str(key)[:1].isalpha() for key in term)
        merged[name] = {**inherited.get(name, {}), **(term if has_options else {"weight": term})}
        options = getattr(Loss.model_fields[name].annotation, "model_fields", {}) if name in Loss.model_fields else {}
        # A trainer may supply the weight of these two; any other term would silently stay off.
        if (
            "weight" not in merged[name]
            and name not in ("bifurcation", "perceptual")
            and merged[name].keys() <= options.keys()
        ):
            raise InputError(f"{source}.{name}: the term has options but no weight. Add `weight: 1`, for example.")
    return merged
