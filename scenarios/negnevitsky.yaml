# Figures from Michael Negnevitsky, "Artificial Intelligence: A Guide to Intelligent Systems".
description: Negnevitsky's XOR example (2-2-1, subtracted thresholds)
network:
  inputs: [x1, x2]
  neurons:
    n3: {threshold: 0.8}
    n4: {threshold: -0.1}
    n5: {threshold: 0.3}
  outputs: [n5]
  links:
    x1 -> n3: 0.5
    x2 -> n3: 0.4
    x1 -> n4: 0.9
    x2 -> n4: 1.0
    n3 -> n5: -1.2
    n4 -> n5: 1.1
data:
  samples:
    - {input: [1, 1], target: [0]}
    - {input: [0, 1], target: [1]}
    - {input: [1, 0], target: [1]}
    - {input: [0, 0], target: [0]}
training:
  rate: 0.1
  epochs: 100000
  stop: {error: 0.0005}    # his sum of squares, which is 2E, below 0.001
expect:
  o(n3): 0.5250
  o(n4): 0.8808
  o(n5): 0.5097
  delta(n5): -0.1274
  delta(n3): 0.0381
  w(x1, n3): 0.5038
  w(x2, n3): 0.4038
  w(x1, n4): 0.8985
  w(x2, n4): 0.9985
  w(n3, n5): -1.2067
  w(n4, n5): 1.0888
  theta(n3): 0.7962
  theta(n4): -0.0985
  theta(n5): 0.3127
