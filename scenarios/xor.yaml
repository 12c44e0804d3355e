description: XOR with two hidden neurons (2-2-1), the smallest problem that needs them
network:
  layers: [2, 2, 1]
data:
  samples:
    - {input: [0, 0], target: [0]}
    - {input: [0, 1], target: [1]}
    - {input: [1, 0], target: [1]}
    - {input: [1, 1], target: [0]}
training:
  rate: 0.5
  epochs: 5000
