# The full sheet objective, for any network.
extends: null
loss:
  dice: 0.15
  cross_entropy: 0.15
  tversky: {weight: 0.2, alpha: 0.3, beta: 0.7}
  surface: 0.15
  boundary: 0.1
  topology: 0.15
  connectivity: 0.1
