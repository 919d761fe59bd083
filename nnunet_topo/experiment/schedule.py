"""Weights that change over training."""

from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator


def _checked(value: Any) -> Any:
    points = value if isinstance(value, dict) else {0: value}
    try:
        if not points or any(isinstance(weight, bool) for weight in points.values()):
            raise ValueError
        numbers = {float(fraction): float(weight) for fraction, weight in points.items()}
    except (TypeError, ValueError):
        raise ValueError("write a number such as 0.5, or a schedule such as {0.1: 0, 0.3: 0.5}") from None
    if not all(0 <= weight < np.inf for weight in numbers.values()):
        raise ValueError("a weight must be finite and 0 or more")
    if not all(0 <= fraction <= 1 for fraction in numbers):
        raise ValueError("the keys of a schedule are fractions of training from 0 to 1, not epochs")
    return dict(sorted(numbers.items())) if isinstance(value, dict) else numbers[0]


Weight = Annotated[float | dict[float, float], BeforeValidator(_checked)]
"""A constant, or a map from the fraction of training done to the weight there."""


def weight_at(weight: Weight, progress: float) -> float:
    """Interpolate linearly between the points of a schedule; hold its first and last value outside them."""
    if isinstance(weight, dict):
        return float(np.interp(progress, list(weight), list(weight.values())))
    return weight


def is_ever_on(weight: Weight) -> bool:
    return any(weight.values()) if isinstance(weight, dict) else weight > 0


def describe_weight(weight: Weight) -> str:
    if isinstance(weight, dict):
        return " -> ".join(f"{value:g} at {fraction:.0%}" for fraction, value in weight.items())
    return f"{weight:g}"
