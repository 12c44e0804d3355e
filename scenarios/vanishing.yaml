name: vanishing
description: >-
  Fails on purpose: eight sigmoid layers shrink δ to nothing on its way back.
  Cure: --set network.activation=tanh
network:
  hidden: [8, 8, 8, 8, 8, 8, 8, 8]
  activation: sigmoid
  output_activation: sigmoid
data:
  file: example:iris.csv
training:
  rate: 0.02
  epochs: 100
