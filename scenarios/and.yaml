description: A single perceptron learns AND by the perceptron rule
network:
  inputs: [x1, x2]
  neurons:
    y: {activation: step, threshold: 0.2}
  outputs: [y]
  links:
    x1 -> y: 0.3
    x2 -> y: -0.1
data:
  samples:
    - {input: [0, 0], target: [0]}
    - {input: [0, 1], target: [0]}
    - {input: [1, 0], target: [0]}
    - {input: [1, 1], target: [1]}
training:
  rate: 0.1
  epochs: 100
  stop: {error: 0.1}    # an epoch without a mistake
