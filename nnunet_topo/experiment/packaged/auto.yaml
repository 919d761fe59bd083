# The default. Recall on the medial surface works from the first step; the two terms that punish
# single wrong voxels join once the network draws something like the structure.
extends: null
loss:
  dice: {0.1: 1, 0.3: 0.5}
  cross_entropy: {0.1: 1, 0.3: 0.5}
  worst_neighbour: {0.1: 0, 0.3: 0.5}
  topology: {0.1: 0, 0.3: 1}
  medial_recall: 1
