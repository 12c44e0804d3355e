name: xor-perceptron
description: >-
  Fails on purpose: one perceptron draws one line, and no line separates XOR.
  Cure: --set network.layers=[2,3,1] --set network.activation=sigmoid
network:
  layers: [2, 1]
  activation: step
data:
  samples:
    - {input: [0, 0], target: [0]}
    - {input: [0, 1], target: [1]}
    - {input: [1, 0], target: [1]}
    - {input: [1, 1], target: [0]}
training:
  rate: 0.5
  epochs: 5000
