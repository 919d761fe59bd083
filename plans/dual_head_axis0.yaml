# The dual head for sheets that are stacked along axis 0.
extends: dual_head
network:
  thin_axis: 0
