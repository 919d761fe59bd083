# The default, as it stands for the thinnest labels. planning/auto.py changes it to suit a dataset's fingerprint.
# The terms that judge single voxels join once the network draws something like the structure.
extends: null
loss:
  dice: 1
  cross_entropy: 1
  crossing: {0.1: 0, 0.3: 1.5}
  stray: {0.1: 0, 0.3: 0.5}
  topology: {weight: {0.1: 0, 0.3: 0.5}, sizes: [3]}
training:
  least_dice: 0.3  # on a network that has found next to nothing, those terms would erase the rest
