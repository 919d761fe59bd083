"""A recipe: for each label value, which steps to run and with what parameters. They always run in one order."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt
from ruamel.yaml import YAML

from nnunet_topo.errors import InputError
from nnunet_topo.files import written_aside
from nnunet_topo.repair import steps
from nnunet_topo.user_yaml import read_yaml, validated

_Probability = Annotated[float, Field(gt=0, lt=1)]


class Step(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    measured: dict[str, float | str] | None = None
    """What tuning saw. It has no effect."""


class Thresholds(Step):
    low: _Probability
    high: _Probability


class Size(Step):
    size: PositiveInt


class Radius(Step):
    radius: int = Field(ge=1, le=10)


class Width(Step):
    width: Literal[1, 2]


class Steps(BaseModel):
    """Each field is named after its function in `steps`."""

    model_config = ConfigDict(extra="forbid", frozen=True)
    borrow_topology: Thresholds | None = None
    hysteresis: Thresholds | None = None
    cut_bridges: Radius | None = None
    drop_specks: Size | None = None
    close_gaps: Width | None = None
    plug_holes: Radius | None = None
    fill_cavities: Size | None = None

    def chosen(self) -> Iterator[tuple[str, Step]]:
        return ((name, step) for name, step in self if step is not None)

    def needs_probabilities(self) -> bool:
        return any(isinstance(step, Thresholds) for _, step in self.chosen())


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)
    format: Literal[1]
    labels: dict[PositiveInt, Steps]
    tuned: dict[str, float | int | str] | None = None


def run_step(name: str, step: Step, mask: np.ndarray, probability: np.ndarray | None, taken: np.ndarray) -> np.ndarray:
    """`taken` holds the voxels of other classes, which the result never enters."""
    inputs = [probability] if isinstance(step, Thresholds) else []
    return getattr(steps, name)(mask, *inputs, **step.model_dump(exclude={"measured"})) & ~taken


def read_recipe(path: Path) -> Recipe:
    content: Any = read_yaml(path)
    if isinstance(content, dict) and isinstance(content.get("format"), int) and content["format"] > 1:
        raise InputError(f"{path}: written by a newer nnunet_topo. Upgrade it.")
    return validated(Recipe, content, str(path))


def write_recipe(recipe: Recipe, path: Path) -> None:
    with written_aside(path) as aside:
        YAML().dump(recipe.model_dump(exclude_none=True), aside)
