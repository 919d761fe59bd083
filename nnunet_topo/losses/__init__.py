"""Loss terms for thin structures, and the `Objective` that weighs them."""

from nnunet_topo.losses.objective import Objective

__all__ = ["Objective"]
