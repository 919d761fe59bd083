"""The keys of an experiment, with their types and defaults.

Plans files store a full dump of this record. A key added later must therefore default to what the
code did without it, and any other change needs a new `FORMAT` with a migration.
"""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, model_validator

from nnunet_topo.experiment.schedule import Weight, describe_weight, is_ever_on

FORMAT = 1
_VGG_BLOCKS = {"vgg19": (2, 2, 4, 4, 4), "vgg16": (2, 2, 3, 3, 3)}  # convolutions in each block


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Term(Section):
    weight: Weight = 0.0

    def has_weight(self) -> bool:
        """False if the weight is 0 only because nobody set it, in which case a trainer may."""
        return "weight" in self.model_fields_set


class Tversky(Term):
    alpha: PositiveFloat = 0.3
    beta: PositiveFloat = 0.7


class Boundary(Term):
    radius: int = Field(default=2, ge=1, le=7)


def _odd(size: int) -> int:
    if size < 3 or size % 2 == 0:
        raise ValueError("an element size must be odd and at least 3")
    return size


class Topology(Term):
    sizes: list[Annotated[int, AfterValidator(_odd)]] = Field(default=[3, 5, 7], min_length=1, max_length=16)
    element: Literal["anisotropic", "isotropic"] = "anisotropic"


class Windowed(Term):
    window: Annotated[int, AfterValidator(_odd), Field(le=15)] = 3


class Bifurcation(Term):
    max_segments_per_line: PositiveInt = 12
    min_separation: int = Field(default=3, ge=1, le=15)


class Perceptual(Term):
    backbone: Literal["vgg19", "vgg16"] = "vgg19"
    layers: Annotated[list[str], Field(min_length=1)] | None = None
    file: str | None = None
    share: Annotated[float, Field(gt=0, le=1)] | None = None

    def layer_names(self) -> list[str]:
        """By default the last convolution of each of the first three blocks."""
        return self.layers or [f"conv{block}_{n}" for block, n in enumerate(_VGG_BLOCKS[self.backbone][:3], 1)]

    @model_validator(mode="after")
    def _layers_exist(self) -> Self:
        known = vgg_layers(self.backbone)
        if unknown := [layer for layer in self.layer_names() if layer not in known]:
            raise ValueError(f"layers: {self.backbone} has no {unknown[0]}; choose from {', '.join(known)}")
        return self


def vgg_layers(backbone: str) -> list[str]:
    return [f"conv{block}_{n + 1}" for block, count in enumerate(_VGG_BLOCKS[backbone], 1) for n in range(count)]


class Loss(Section):
    dice: Term = Term()
    cross_entropy: Term = Term()
    tversky: Tversky = Tversky()
    surface: Term = Term()
    boundary: Boundary = Boundary()
    topology: Topology = Topology()
    connectivity: Term = Term()
    bifurcation: Bifurcation = Bifurcation()
    distance: Term = Term()
    distance_gradient: Term = Term()
    perceptual: Perceptual = Perceptual()
    medial_recall: Term = Term()
    worst_neighbour: Term = Term()
    crossing: Windowed = Windowed()
    stray: Windowed = Windowed()

    def terms(self) -> dict[str, Term]:
        """The terms that are on at some point of training."""
        return {name: term for name, term in self if is_ever_on(term.weight)}

    def describe(self) -> list[str]:
        return [f"{name}: {describe_weight(term.weight)}" for name, term in self.terms().items()]

    def needs_distance(self) -> bool:
        return is_ever_on(self.distance.weight) or is_ever_on(self.distance_gradient.weight)

    def is_stock(self) -> bool:
        return self.terms().keys() <= {"dice", "cross_entropy"}

    @model_validator(mode="after")
    def _has_a_term(self) -> Self:
        if not self.terms():
            raise ValueError("every term is off; give at least one a weight above 0")
        return self


class Network(Section):
    architecture: Literal["planned", "dual_head", "reference_unet"] = "planned"
    widths: Annotated[list[Annotated[int, Field(ge=2)]], Field(min_length=2)] | None = None
    thin_axis: Literal["auto", "none", 0, 1, 2] = "auto"

    @model_validator(mode="after")
    def _thin_axis_applies(self) -> Self:
        if isinstance(self.thin_axis, int) and self.architecture != "dual_head":
            raise ValueError("only the dual head spares a thin_axis; add `architecture: dual_head` or drop the key")
        return self


class Refinement(Section):
    passes: PositiveInt = 1

    def passes_at(self, progress: float) -> int:
        """Training falls into equal parts, each with one pass more than the last."""
        return min(1 + int(progress * self.passes), self.passes)


class Training(Section):
    epochs: PositiveInt = 1000
    iterations_per_epoch: PositiveInt = 250
    validation_iterations: PositiveInt = 50
    patch_size: Annotated[list[PositiveInt], Field(min_length=2, max_length=3)] | None = None
    batch_size: PositiveInt | None = None
    optimiser: Literal["sgd", "adam"] = "sgd"
    learning_rate: PositiveFloat = 1e-2
    supervision_depth: PositiveInt | None = None
    least_dice: Annotated[float, Field(ge=0, lt=1)] = 0.0
    precision: Literal["auto", "full"] = "auto"
    best_checkpoint: Literal["topology", "dice"] = "topology"
    seed: Annotated[int, Field(ge=0, lt=2**31)] | None = None

    @model_validator(mode="after")
    def _adam_has_its_rate(self) -> Self:
        if self.optimiser == "adam" and "learning_rate" not in self.model_fields_set:
            raise ValueError("the default learning_rate is for sgd; with adam add one, such as 1e-4")
        return self


class Experiment(Section):
    loss: Loss
    network: Network = Network()
    refinement: Refinement = Refinement()
    training: Training = Training()

    @model_validator(mode="after")
    def _distance_has_its_head(self) -> Self:
        if self.loss.needs_distance() and self.network.architecture != "dual_head":
            raise ValueError(
                "loss.distance and loss.distance_gradient need the distance head; "
                "set network.architecture to dual_head, or their weights to 0"
            )
        return self
