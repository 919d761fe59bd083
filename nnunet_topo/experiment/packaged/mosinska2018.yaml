# Mosinska et al., "Beyond the Pixel-Wise Loss for Topology-Aware Delineation" (CVPR 2018).
extends: null
loss:
  cross_entropy: 1
  perceptual: 0.1
refinement:
  passes: 3
training:
  optimiser: adam
  learning_rate: 1e-4
  supervision_depth: 1
