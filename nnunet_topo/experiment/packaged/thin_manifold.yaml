# Three overlap terms; a missed voxel costs more than an extra one.
extends: null
loss:
  dice: 0.2
  cross_entropy: 0.5
  tversky: {weight: 0.3, alpha: 0.4, beta: 0.6}
