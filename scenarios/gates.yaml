# By hand: q = x + y = 3 and f = q·z = −12. Then ∂f/∂z = q, ∂f/∂q = z, and the sum passes z on.
description: A circuit of gates, f = (x + y)·z, with the gradient of every node and input
network:
  inputs: [x, y, z]
  neurons:
    q: {activation: linear, threshold: false}
    f: {aggregation: product}
  outputs: [f]
  links:
    x -> q: {value: 1, frozen: true}
    y -> q: {value: 1, frozen: true}
    q -> f:
    z -> f:
data:
  samples:
    - {input: [-2, 5, -4]}
training:
  loss: output  # E = f, so there are no targets
  epochs: 1
expect:
  o(q): 3
  o(f): -12
  delta(f): -1
  delta(q): 4
