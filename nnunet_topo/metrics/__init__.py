"""Scores for segmentations of thin structures. Nothing here imports torch."""

from nnunet_topo.metrics.competition import CompetitionScore, competition_score
from nnunet_topo.topology import betti_matching, betti_numbers

__all__ = ["CompetitionScore", "betti_matching", "betti_numbers", "competition_score"]
