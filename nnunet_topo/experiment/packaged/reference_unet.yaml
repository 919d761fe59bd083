# The plain single-head U-Net that the dual head is compared with.
extends: thin_manifold
network:
  architecture: reference_unet
