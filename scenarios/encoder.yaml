description: An autoencoder (8-3-8) that must invent a three-bit code for eight patterns
network:
  layers: [8, 3, 8]
data:
  target: inputs
  samples:
    - {input: [1, 0, 0, 0, 0, 0, 0, 0]}
    - {input: [0, 1, 0, 0, 0, 0, 0, 0]}
    - {input: [0, 0, 1, 0, 0, 0, 0, 0]}
    - {input: [0, 0, 0, 1, 0, 0, 0, 0]}
    - {input: [0, 0, 0, 0, 1, 0, 0, 0]}
    - {input: [0, 0, 0, 0, 0, 1, 0, 0]}
    - {input: [0, 0, 0, 0, 0, 0, 1, 0]}
    - {input: [0, 0, 0, 0, 0, 0, 0, 1]}
training:
  loss: cross_entropy
  rate: 0.3
  epochs: 2000
