# The full sheet objective on the anisotropic network that also regresses the signed distance.
extends: topology_preserving
loss:
  distance: 0.5
  distance_gradient: 0.1
network:
  architecture: dual_head
