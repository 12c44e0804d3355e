name: dead-relu
description: >-
  Fails on purpose: high thresholds keep every ReLU off, so no error gets back through them.
  Cure: --set network.activation=leaky_relu
network:
  hidden: [8]
  activation: relu
  output_activation: linear
  thresholds: [10.0, 0.0]
data:
  file: example:iris.csv
training:
  loss: softmax
  rate: 0.1
  epochs: 300
