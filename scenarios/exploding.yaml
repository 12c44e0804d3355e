name: exploding
description: >-
  Fails on purpose: large weights multiply δ in each of eight layers, until the numbers overflow.
  Cure: --set network.init=auto
network:
  hidden: [8, 8, 8, 8, 8, 8, 8, 8]
  activation: leaky_relu
  output_activation: linear
  init: {uniform: [-3, 3]}
data:
  file: example:iris.csv
training:
  rate: 0.002
  epochs: 100
