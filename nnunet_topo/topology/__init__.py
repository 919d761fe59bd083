"""Exact digital topology of binary images."""

from nnunet_topo.topology.betti import betti_numbers
from nnunet_topo.topology.matching import Matching, Unmatched, betti_matching

__all__ = ["Matching", "Unmatched", "betti_matching", "betti_numbers"]
