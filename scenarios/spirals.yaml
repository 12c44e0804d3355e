# Wieland's two spirals, with the network of Lang and Witbrock (1988). Point i of 97 lies at the
# angle i·π/16 and the radius 6.5·(104 − i)/104; the second spiral is the first one mirrored.
description: Two interlocked spirals (2-5-5-5-1, every layer linked to all later ones)
network:
  inputs: 2
  activation: tanh
  neurons:
    a: {size: 5}
    b: {size: 5}
    c: {size: 5}
    y: {activation: sigmoid}
  outputs: [y]
  links:
    inputs -> a:
    inputs -> b:
    inputs -> c:
    inputs -> y:
    a -> b:
    a -> c:
    a -> y:
    b -> c:
    b -> y:
    c -> y:
data:
  file: example:spirals.csv
training:
  loss: cross_entropy
  optimizer: adam
  rate: 0.01
  batch: all
  epochs: 20000
  stop: {error: 0.5}
