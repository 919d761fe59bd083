"""Topology-aware training and scoring of thin structures for nnU-Net v2."""
