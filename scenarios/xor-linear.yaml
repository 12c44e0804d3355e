name: xor-linear
description: >-
  Fails on purpose: hidden neurons without an activation add nothing, so XOR stays out of reach.
  Cure: --set network.activation=tanh
network:
  layers: [2, 4, 1]
  activation: linear
  output_activation: linear
data:
  samples:
    - {input: [0, 0], target: [0]}
    - {input: [0, 1], target: [1]}
    - {input: [1, 0], target: [1]}
    - {input: [1, 1], target: [0]}
training:
  rate: 0.05
  epochs: 1000
