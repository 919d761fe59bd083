# Exactly nnU-Net's loss and choice of checkpoint, for baselines on a short budget.
extends: null
loss:
  dice: 1
  cross_entropy: 1
training:
  best_checkpoint: dice
