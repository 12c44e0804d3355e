# The table is E. Alpaydin's handwritten digits (UCI, 1998), as scikit-learn ships it.
description: A convolutional network for the digits, with 810 parameters
network:
  inputs: {shape: [8, 8]}
  neurons:
    c: {convolution: {from: inputs, channels: 8, kernel: 3}, activation: relu}
    p: {pool: {from: c, kernel: 2}}
    y: {size: 10, activation: linear}
  outputs: [y]
  links:
    p -> y:
data:
  file: example:digits.csv
  target: digit
  scale: range
  test: 0.25
training:
  loss: softmax
  optimizer: adam
  rate: 0.01
  batch: 32
  average: true
  epochs: 40
