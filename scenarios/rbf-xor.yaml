# Each radial basis function is exp(−β·‖x − c‖²): d is the squared distance from the centre c,
# and the link from d to r is −β. The centres start near (0, 0) and (1, 1), and learn.
description: A radial basis function network solves XOR with two centres
network:
  inputs: [x1, x2]
  neurons:
    d: {size: 2, aggregation: distance}
    r: {size: 2, activation: exp, threshold: false}
    y: {activation: linear, bias: 0}
  outputs: [y]
  links:
    inputs -> d: [[0.2, 0.9], [0.1, 0.7]]  # a column for each centre
    d1 -> r1: {value: -1, frozen: true}
    d2 -> r2: {value: -1, frozen: true}
    r -> y: [-0.5, -0.5]
data:
  samples:
    - {input: [0, 0], target: [0]}
    - {input: [0, 1], target: [1]}
    - {input: [1, 0], target: [1]}
    - {input: [1, 1], target: [0]}
training:
  rate: 0.1
  epochs: 500
