"""Reading and validating YAML that users write. A mistake gets one message with the file, the key and the fix."""

import difflib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.reader import ReaderError

from nnunet_topo.errors import InputError

_Model = TypeVar("_Model", bound=BaseModel)
_FIXES = {"\t": "Indent with spaces, not tabs.", "\xa0": "Replace each no-break space with a plain one."}


def read_yaml(path: Path) -> Any:
    try:
        content = YAML(typ="safe", pure=True).load(path.read_bytes())
    except ReaderError:
        raise InputError(f"{path}: this is not UTF-8 or UTF-16 text. Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        mark = error.problem_mark
        fix = next((fix for unseen, fix in _FIXES.items() if unseen in (mark.buffer or "")), "Mend the YAML there.")
        raise InputError(f"{path}, line {mark.line + 1}: {error.problem}. {fix}") from None
    except (YAMLError, OSError) as error:
        raise InputError(f"{path}: {error}") from None
    return {} if content is None else content


def validated(model: type[_Model], content: Any, source: str) -> _Model:
    try:
        return model.model_validate(content)
    except ValidationError as failure:
        error = failure.errors()[0]
    key = ".".join(map(str, error["loc"]))
    if error["type"] in ("extra_forbidden", "invalid_key"):
        problem = f"unknown key. {unknown_key(model, error['loc'])}"
    else:
        problem = error["msg"].removeprefix("Value error, ")
        problem += "." if isinstance(error["input"], dict) else f" (found {error['input']!r})."
    raise InputError(": ".join(part for part in (source, key, problem) if part))


def unknown_key(model: Any, location: tuple[int | str, ...], also_known: Sequence[str] = ()) -> str:
    *parents, key = location
    for parent in parents:
        model = _model_in(model.model_fields[parent].annotation) if parent in model.model_fields else model
    for name, field in model.model_fields.items():
        if key in getattr(field.annotation, "model_fields", ()) and not parents:
            return f"Indent it under `{name}:`."
    return suggestion(str(key), [*model.model_fields, *also_known])


def _model_in(annotation: Any) -> Any:
    """The model of a field that may also be optional, or a mapping to such models."""
    return next(each for each in (annotation, *get_args(annotation)) if hasattr(each, "model_fields"))


def suggestion(word: str, choices: list[str]) -> str:
    nearest = difflib.get_close_matches(word.lower(), choices, n=1, cutoff=0.5)
    return f"Did you mean '{nearest[0]}'?" if nearest else f"Choose from: {', '.join(choices)}."
