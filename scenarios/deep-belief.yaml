# The table is E. Alpaydin's handwritten digits (UCI, 1998), as scikit-learn ships it.
description: Five sigmoid layers that learn the digits only after pre-training as Boltzmann machines
network:
  inputs: {shape: [8, 8]}
  hidden: [64, 64, 64, 64, 64]
  pretrain: {epochs: 20}
data:
  file: example:digits.csv
  target: digit
  scale: range
  test: 0.25
training:
  rate: 0.1
  epochs: 30
