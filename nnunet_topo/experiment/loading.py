"""From a name, a YAML file or a mapping to a validated experiment."""

import difflib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from nnunet_topo.errors import InputError
from nnunet_topo.experiment.record import Experiment, Loss

_PACKAGED = Path(__file__).parent / "packaged"
_Model = TypeVar("_Model", bound=BaseModel)


def packaged_names() -> list[str]:
    return sorted(path.stem for path in _PACKAGED.glob("*.yaml"))


def load_experiment(name_or_path: str | Path) -> Experiment:
    """Load a packaged experiment or a YAML file. A file extends `auto` unless it names another."""
    path = _locate(str(name_or_path), Path(), "experiment")
    return _validated(Experiment, _inherited(_read(path), str(path), path.parent, (path.resolve(),)), str(path))


def parse_experiment(content: Any, source: str) -> Experiment:
    """Validate what a YAML file would hold. `source` names it in messages."""
    return _validated(Experiment, _inherited(content, source, Path(), ()), source)


def parse_loss(terms: Mapping[str, Any]) -> Loss:
    """Validate a `loss` section alone; terms that it leaves out are off."""
    return _validated(Loss, _merged_terms({}, terms, "loss"), "loss")


def _locate(name: str, folder: Path, source: str) -> Path:
    if name in packaged_names():
        return _PACKAGED / f"{name}.yaml"
    path = folder / Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"{source}: '{name}' is neither a file nor packaged. {_suggestion(name, packaged_names())}")
    return path


def _read(path: Path) -> Any:
    try:
        content = YAML(typ="safe", pure=True).load(path.read_bytes())
    except ReaderError:
        raise InputError(f"{path}: this is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        fix = "Indent with spaces, not tabs." if "\\t" in error.problem else "Mend the YAML there."
        raise InputError(f"{path}, line {error.problem_mark.line + 1}: {error.problem}. {fix}") from None
    except (YAMLError, OSError) as error:
        raise InputError(f"{path}: {error}") from None
    return {} if content is None else content


def _inherited(content: Any, source: str, folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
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
        merged = _inherited(_read(path), str(path), path.parent, (*chain, path.resolve()))
    for name, section in own.items():
        if name not in Experiment.model_fields:
            raise InputError(f"{source}: {name}: unknown key. {_unknown_key(Experiment, (name,))}")
        if not isinstance(section, Mapping | None):
            raise InputError(f"{source}: {name}: expected indented `key: value` lines here, not {section!r}.")
        if name == "loss":
            merged[name] = _merged_terms(merged.get(name, {}), section or {}, f"{source}: loss")
            if isinstance(file := merged[name].get("perceptual", {}).get("file"), str):
                merged[name]["perceptual"]["file"] = str((folder / Path(file).expanduser()).absolute())
        else:
            merged[name] = {**merged.get(name, {}), **(section or {})}
    _validated(Experiment, merged, source)  # here, so that a mistake is blamed on the file that holds it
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


def _validated(model: type[_Model], content: Any, source: str) -> _Model:
    try:
        return model.model_validate(content)
    except ValidationError as failure:
        error = failure.errors()[0]
    key = ".".join(map(str, error["loc"]))
    if error["type"] in ("extra_forbidden", "invalid_key"):
        problem = f"unknown key. {_unknown_key(model, error['loc'])}"
    else:
        problem = error["msg"].removeprefix("Value error, ")
        problem += "." if isinstance(error["input"], dict) else f" (found {error['input']!r})."
    raise InputError(": ".join(part for part in (source, key, problem) if part))


def _unknown_key(model: Any, location: tuple[int | str, ...]) -> str:
    *parents, key = location
    for parent in parents:
        model = model.model_fields[parent].annotation
    for name, field in model.model_fields.items():
        if key in getattr(field.annotation, "model_fields", ()) and not parents:
            return f"Indent it under `{name}:`."
    return _suggestion(str(key), [*model.model_fields, *(["extends"] if model is Experiment else [])])


def _suggestion(word: str, choices: list[str]) -> str:
    nearest = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.5)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
