name: overfit
description: >-
  Fails on purpose: twenty neurons learn the noise in nine points, and miss the line beneath it.
  Cure: --set training.l2=0.3
network:
  layers: [1, 20, 1]
  activation: tanh
  output_activation: linear
data:
  samples:  # y = 0.6·x, with noise
    - {input: [-2.00], target: [-0.38]}
    - {input: [-1.50], target: [-1.92]}
    - {input: [-1.00], target: [-0.43]}
    - {input: [-0.50], target: [-0.53]}
    - {input: [0.00], target: [-0.18]}
    - {input: [0.50], target: [0.21]}
    - {input: [1.00], target: [-0.21]}
    - {input: [1.50], target: [0.81]}
    - {input: [2.00], target: [0.85]}
  test:  # the line itself
    - {input: [-1.75], target: [-1.05]}
    - {input: [-1.25], target: [-0.75]}
    - {input: [-0.75], target: [-0.45]}
    - {input: [-0.25], target: [-0.15]}
    - {input: [0.25], target: [0.15]}
    - {input: [0.75], target: [0.45]}
    - {input: [1.25], target: [0.75]}
    - {input: [1.75], target: [1.05]}
training:
  optimizer: adam
  batch: all
  rate: 0.02
  epochs: 3000
