# The table is E. Alpaydin's handwritten digits (UCI, 1998), as scikit-learn ships it.
description: Handwritten digits of 8×8 pixels (64-32-10, softmax)
network:
  inputs: {shape: [8, 8]}
  hidden: [32]
  activation: tanh
data:
  file: example:digits.csv
  target: digit
  scale: range
  test: 0.25
training:
  loss: softmax
  rate: 0.02
  epochs: 40
