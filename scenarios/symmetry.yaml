# The trained weights of figure 1 in Rumelhart, Hinton and Williams, "Learning representations by
# back-propagating errors" (1986). Each hidden neuron's weights mirror with opposite signs.
description: Rumelhart, Hinton and Williams' trained detector of mirror symmetry (6-2-1)
network:
  inputs: 6
  neurons:
    h: {size: 2, bias: -1.1}
    y: {bias: 6.4}
  outputs: [y]
  links:
    inputs -> h:
      - [14.2, -14.2]
      - [-3.6, 3.6]
      - [7.2, -7.1]
      - [-7.2, 7.1]
      - [3.6, -3.6]
      - [-14.2, 14.2]
    h -> y: -8.8
training:
  rate: 0.1
  epochs: 100
data:
  samples:
    - {input: [0, 0, 0, 0, 0, 0], target: [1]}
    - {input: [0, 0, 0, 0, 0, 1], target: [0]}
    - {input: [0, 0, 0, 0, 1, 0], target: [0]}
    - {input: [0, 0, 0, 0, 1, 1], target: [0]}
    - {input: [0, 0, 0, 1, 0, 0], target: [0]}
    - {input: [0, 0, 0, 1, 0, 1], target: [0]}
    - {input: [0, 0, 0, 1, 1, 0], target: [0]}
    - {input: [0, 0, 0, 1, 1, 1], target: [0]}
    - {input: [0, 0, 1, 0, 0, 0], target: [0]}
    - {input: [0, 0, 1, 0, 0, 1], target: [0]}
    - {input: [0, 0, 1, 0, 1, 0], target: [0]}
    - {input: [0, 0, 1, 0, 1, 1], target: [0]}
    - {input: [0, 0, 1, 1, 0, 0], target: [1]}
    - {input: [0, 0, 1, 1, 0, 1], target: [0]}
    - {input: [0, 0, 1, 1, 1, 0], target: [0]}
    - {input: [0, 0, 1, 1, 1, 1], target: [0]}
    - {input: [0, 1, 0, 0, 0, 0], target: [0]}
    - {input: [0, 1, 0, 0, 0, 1], target: [0]}
    - {input: [0, 1, 0, 0, 1, 0], target: [1]}
    - {input: [0, 1, 0, 0, 1, 1], target: [0]}
    - {input: [0, 1, 0, 1, 0, 0], target: [0]}
    - {input: [0, 1, 0, 1, 0, 1], target: [0]}
    - {input: [0, 1, 0, 1, 1, 0], target: [0]}
    - {input: [0, 1, 0, 1, 1, 1], target: [0]}
    - {input: [0, 1, 1, 0, 0, 0], target: [0]}
    - {input: [0, 1, 1, 0, 0, 1], target: [0]}
    - {input: [0, 1, 1, 0, 1, 0], target: [0]}
    - {input: [0, 1, 1, 0, 1, 1], target: [0]}
    - {input: [0, 1, 1, 1, 0, 0], target: [0]}
    - {input: [0, 1, 1, 1, 0, 1], target: [0]}
    - {input: [0, 1, 1, 1, 1, 0], target: [1]}
    - {input: [0, 1, 1, 1, 1, 1], target: [0]}
    - {input: [1, 0, 0, 0, 0, 0], target: [0]}
    - {input: [1, 0, 0, 0, 0, 1], target: [1]}
    - {input: [1, 0, 0, 0, 1, 0], target: [0]}
    - {input: [1, 0, 0, 0, 1, 1], target: [0]}
    - {input: [1, 0, 0, 1, 0, 0], target: [0]}
    - {input: [1, 0, 0, 1, 0, 1], target: [0]}
    - {input: [1, 0, 0, 1, 1, 0], target: [0]}
    - {input: [1, 0, 0, 1, 1, 1], target: [0]}
    - {input: [1, 0, 1, 0, 0, 0], target: [0]}
    - {input: [1, 0, 1, 0, 0, 1], target: [0]}
    - {input: [1, 0, 1, 0, 1, 0], target: [0]}
    - {input: [1, 0, 1, 0, 1, 1], target: [0]}
    - {input: [1, 0, 1, 1, 0, 0], target: [0]}
    - {input: [1, 0, 1, 1, 0, 1], target: [1]}
    - {input: [1, 0, 1, 1, 1, 0], target: [0]}
    - {input: [1, 0, 1, 1, 1, 1], target: [0]}
    - {input: [1, 1, 0, 0, 0, 0], target: [0]}
    - {input: [1, 1, 0, 0, 0, 1], target: [0]}
    - {input: [1, 1, 0, 0, 1, 0], target: [0]}
    - {input: [1, 1, 0, 0, 1, 1], target: [1]}
    - {input: [1, 1, 0, 1, 0, 0], target: [0]}
    - {input: [1, 1, 0, 1, 0, 1], target: [0]}
    - {input: [1, 1, 0, 1, 1, 0], target: [0]}
    - {input: [1, 1, 0, 1, 1, 1], target: [0]}
    - {input: [1, 1, 1, 0, 0, 0], target: [0]}
    - {input: [1, 1, 1, 0, 0, 1], target: [0]}
    - {input: [1, 1, 1, 0, 1, 0], target: [0]}
    - {input: [1, 1, 1, 0, 1, 1], target: [0]}
    - {input: [1, 1, 1, 1, 0, 0], target: [0]}
    - {input: [1, 1, 1, 1, 0, 1], target: [0]}
    - {input: [1, 1, 1, 1, 1, 0], target: [0]}
    - {input: [1, 1, 1, 1, 1, 1], target: [1]}
