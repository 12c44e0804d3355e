description: XOR with one hidden neuron, and links that skip it
network:
  inputs: [x1, x2]
  neurons:
    h:
    y:
  outputs: [y]
  links:
    inputs -> h:
    inputs -> y:
    h -> y:
data:
  samples:
    - {input: [0, 0], target: [0]}
    - {input: [0, 1], target: [1]}
    - {input: [1, 0], target: [1]}
    - {input: [1, 1], target: [0]}
training:
  rate: 0.5
  epochs: 5000
