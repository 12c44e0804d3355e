name: twins
description: >-
  Fails on purpose: hidden neurons that start with equal weights stay equal, and act as one.
  Cure: --set network.init=auto
network:
  layers: [2, 4, 1]
  init: {uniform: [0.5, 0.5]}
data:
  samples:
    - {input: [0, 0], target: [0]}
    - {input: [0, 1], target: [1]}
    - {input: [1, 0], target: [1]}
    - {input: [1, 1], target: [0]}
training:
  rate: 1.0
  epochs: 3000
